"""The level and power tables of docs/niches.md."""

import argparse
import functools

import calibration as c
import numpy as np
import pandas as pd

from ecotone import methods, simulate

SIX = dict.fromkeys("ABCDEF", 1 / 6)
DENSITY = 0.0075


def labelled(shares, side=800):
    def image(rng):
        sites = simulate.poisson(DENSITY, window=(0, 0, side, side), rng=rng)
        return simulate.label_randomly(sites, shares() if callable(shares) else shares, rng=rng)

    return image


def keren_shares():
    cells = c.keren()[0]
    return dict(zip(cells.types, np.bincount(cells.type_codes) / len(cells), strict=True))


def with_rare(share):
    return dict.fromkeys("ABC", 1 / 3 - share) | dict.fromkeys("DEF", share)


def clustered(rng, window=(0, 0, 800, 800), density=DENSITY):
    shape = {"cluster_size": 30, "scale": 25, "window": window, "rng": rng}
    return simulate.superpose(*(simulate.thomas(density / 6, cell_type=t, **shape) for t in SIX))


def varying(image):
    def thinned(rng):
        field = simulate.gaussian_field(80, rng=rng)
        return simulate.thin(image(rng), lambda x, y: 1 / (1 + np.exp(-2 * field(x, y))), rng=rng)

    return thinned


def pure_regions(rng):
    return simulate.niche_tissue(DENSITY * np.eye(3), rng=rng)


NO_NICHES = {
    "six equal types": labelled(SIX),
    "Keren's frequencies": labelled(keren_shares),
    "three types at 1%": labelled(with_rare(0.01)),
    "three types at 0.2%": labelled(with_rare(0.002)),
    "300 µm window": labelled(SIX, 300),
    "varying density": varying(labelled(SIX)),
    "independent clusters": clustered,
}
HARDER = {
    "clusters and varying density": varying(functools.partial(clustered, density=2 * DENSITY)),
    "clusters in an outline": lambda rng: clustered(rng, simulate.ragged_window(rng=rng)),
    "independent Cox patches": functools.partial(
        simulate.log_gaussian_cox, dict.fromkeys(SIX, DENSITY / 6), scale=60
    ),
    "lattice, random labels": lambda rng: simulate.label_randomly(
        simulate.lattice(DENSITY, rng=rng), SIX, rng=rng
    ),
}
NICHES = {
    "four tumour niches (power)": simulate.niche_tissue,
    "at half the contrast (power)": functools.partial(simulate.niche_tissue, contrast=0.5),
    "three single-type niches (power)": pure_regions,
}


def niche_test(options, nulls, n_patients, n_resamples=199):
    def analysis(cells, rng):
        return methods.niche_test(cells, 3, n_resamples=n_resamples, rng=rng)

    fewer = argparse.Namespace(**vars(options) | {"replicates": options.replicates // 10})
    for tissues, settings in ((nulls, options), (NICHES, fewer)):
        cohorts = {name: c.images(image) for name, image in tissues.items()}
        c.print_rates(cohorts, {"niche_test": analysis}, settings, n_patients=n_patients)


def few_patients(options):
    for n in (1, 3):
        niche_test(options, NO_NICHES | HARDER, n)


def many_patients(options):
    niche_test(options, NO_NICHES, 40, n_resamples=50)


def marked(**options):
    def make(rng, n_patients):
        cells = c.keren_with_weight()
        macrophages = cells.is_type("Macrophages")
        if n_patients < 40:
            enough = np.flatnonzero(np.bincount(cells.sample_codes[macrophages]) >= 20)
            cells = cells.subset(np.isin(cells.sample_codes, rng.choice(enough, n_patients, False)))
        else:
            cells = cells.subset(macrophages)  # the t-test needs no other cells
        settings = {"effect": 0, "cell_type": "Macrophages", **options}
        weights = pd.DataFrame({"niche": cells.marks["weight"]})
        return simulate.add_niche_marker(
            cells, "m", niche="niche", weights=weights, rng=rng, **settings
        )

    return make


def phenotypes(options, sizes=(1, 3)):
    both = {"field_sd": 1, "patient_sd": 1}
    markers = {
        "noise only": marked(),
        "field of 25 µm": marked(field_sd=1, field_scale=25),
        "field of 100 µm": marked(field_sd=1),
        "patient offsets": marked(patient_sd=1),
        "field of 100 µm and offsets": marked(**both),
    } | {f"those + {e} × weight (power)": marked(effect=e, **both) for e in (0.1, 0.2, 0.4)}

    def analysis(cells, rng, method):
        # Scaling leaves the ranks alone, and makes every set of patients eligible.
        weight = cells.marks["weight"] / cells.marks["weight"][cells.is_type("Macrophages")].max()
        table = methods.niche_phenotypes(
            cells,
            weight,
            "m",
            method=method,
            cell_types=["Macrophages"],
            n_resamples=199,
            fdr=1,
            rng=rng,
        )
        return table["pvalue"][0]

    tests = {name: functools.partial(analysis, method=name) for name in ("calibrated", "published")}
    for n in sizes:
        c.print_rates(markers, tests, options, n_patients=n)


def cohort_phenotypes(options):
    phenotypes(options, (6, 40))


if __name__ == "__main__":
    c.main({f.__name__: f for f in (few_patients, many_patients, phenotypes, cohort_phenotypes)})
