"""The level and power tables of docs/neighbourhoods.md."""

import dataclasses
import functools

import calibration as c
import numpy as np

from ecotone import methods, simulate

TAILS = "greater", "less"


def from_table(function, row, **fixed):
    """Both tails of one row. They cost a call each, as tables do not say which tail decided."""

    def analysis(cells, rng):
        within = {"within": "niche"} if c.niche_of(cells) and "radius" in fixed else {}
        pvalues = {}
        for tail in TAILS[:1] if fixed.get("method") == "published" else TAILS:
            table = function(
                cells, alternative=tail, n_resamples=99, fdr=1, rng=rng, **fixed, **within
            )
            pvalues[tail] = table.set_index(list(table.columns[:2]))["pvalue"][row]
        return {"pvalue": pvalues["greater"], **pvalues}

    return analysis


def three_types(make):
    """Real tissue with its other types merged, which leaves the row for A and B as it was."""

    def merged(rng, **options):
        cells = make(rng, **options)
        codes = 2 - 2 * cells.is_type("A") - cells.is_type("B")
        return dataclasses.replace(cells, types=("A", "B", "other"), type_codes=codes)

    return merged


def pairs(options):
    tissues = {name: three_types(make) for name, make in (c.CORE_NULLS | c.ALTERNATIVES).items()}
    tests = {}
    for name, function, radius in (
        ("Fisher", methods.fisher_neighbourhoods, 20),
        ("overlap", methods.overlap_neighbourhoods, 10),
    ):
        tests[name] = from_table(function, ("B", "A"), radius=radius)
        tests[f"{name}, published"] = from_table(
            function, ("B", "A"), radius=radius, method="published"
        )
    c.print_rates(tissues, tests, options, TAILS)


def signalling(options):
    names = "random", "clustered", "outline", "niche", "real, overlay"
    places = {name: c.CORE_NULLS[name] for name in names}
    places["attracted"] = c.named("clustered", strength=0.5)
    places["shared clusters"] = c.ALTERNATIVES["half the clusters shared"]
    kinds = {
        "independent": {},
        "smooth": {"field_sd": 0.7},
        "very smooth": {"field_sd": 1, "scale": 100, "noise": 0.1, "mean_count": 30},
        "sparse": {"mean_count": 0.15, "depth_sd": 0.5},
        "shared depth": {"field_sd": 0.3, "depth_sd": 0.7},
        "independent + 0.3": {"coupling": 0.3},
        "smooth + 0.5": {"field_sd": 0.7, "coupling": 0.5},
    }

    def analysis(cells, rng, method, **expression):
        cells = simulate.add_ligand_receptor(cells, "A", "B", rng=rng, **expression)
        arguments = "A", "B", "ligand", "receptor"
        return methods.ligand_receptor_test(
            cells, *arguments, radius=20, method=method, n_resamples=99, rng=rng
        )

    def both(**expression):
        def run(cells, rng):
            seed = rng.integers(1 << 62)
            found = {
                m: analysis(cells, np.random.default_rng(seed), m, **expression).pvalue
                for m in ("calibrated", "published")
            }
            return {"pvalue": found["calibrated"], "published": found["published"]}

        return run

    tests = {name: both(**expression) for name, expression in kinds.items()}
    c.print_rates(places, tests, options, ("pvalue", "published"))
    few = {name: places[name] for name in ("random",)}
    c.print_rates(few, tests, options, ("pvalue", "published"), n_patients=6)


def zones(options):
    def zoned(make, enrichment=0):
        def with_zones(rng, **cohort):
            cells = make(rng, **cohort)
            core = simulate.add_field_mark(cells, "field", scale=80, rng=rng).marks["field"] > 0.5
            kept = core | ~cells.is_type("A") | (rng.random(len(cells)) < 1 / (1 + enrichment))
            return cells.with_marks(zone=np.where(core, "core", None)).subset(kept)

        return with_zones

    names = "random", "clustered", "packed", "clustered outline", "varying density", "real, paint"
    tissues = {name: zoned(c.CORE_NULLS[name]) for name in names}
    tissues |= {f"{n}, doubled inside": zoned(c.CORE_NULLS[n], 1) for n in names[:2]}
    tests = {
        method: from_table(methods.zone_enrichment, ("core", "A"), zones="zone", method=method)
        for method in ("calibrated", "published")
    }
    c.print_rates(tissues, tests, options, TAILS)


def groups(options):
    def two(first, second, n=8):
        def make(rng):
            settings = {"first": {"make": first}, "second": {"make": second}}
            return simulate.grouped_cohort(
                lambda rng, make: make(rng), settings, n_patients=n, rng=rng
            )

        return make

    def cox(intensity):
        def image(rng):
            types = dict.fromkeys("AB", intensity)
            patches = simulate.log_gaussian_cox(types, scale=30, correlation=0.6, rng=rng)
            return simulate.superpose(patches, simulate.poisson(0.004, rng=rng))

        return image

    random, clustered = c.named("random"), c.named("clustered")
    paint = three_types(c.real("paint", ("CD8-T", "Macrophages")))
    tissues = {
        "alike": two(clustered, clustered),
        "abundance differs": two(c.named("clustered", share=0.2), c.named("clustered", share=0.05)),
        "clustering differs": two(clustered, random),
        "clustering differs, 4 against 16": two(clustered, random, (4, 16)),
        "abundance differs, packed": two(c.named("packed", share=0.25), c.named("packed")),
        "abundance differs, equal attraction": two(cox(1e-3), cox(3e-4)),
        "real, abundance differs": two(
            paint, three_types(c.real("paint", (c.TUMOUR, "Macrophages")))
        ),
        "random + 0.1 in one group": two(c.named("random", strength=0.1), random),
        "clustered + 0.2 in one group": two(c.named("clustered", strength=0.2), clustered),
        "real + 0.3 in one group": two(functools.partial(paint, strength=0.3), paint),
    }

    def default(cells, rng):
        table = methods.compare_colocalisation(cells, cells.truth["groups"], radius=20)
        return table.set_index(["a", "b"])["pvalue"]["A", "B"]

    c.print_rates(tissues, {"compare_colocalisation": default}, options)


if __name__ == "__main__":
    c.main({f.__name__: f for f in (pairs, signalling, zones, groups)})
