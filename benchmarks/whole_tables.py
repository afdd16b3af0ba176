"""The share of null tables with any discovery. Types around themselves are no nulls."""

import calibration as c
import numpy as np
import pandas as pd

from ecotone import methods, simulate
from ecotone.validation import run_study

TISSUES = ["niches: random", "niches: clustered", "niches: varying density"]
GENES = [f"gene {number}" for number in range(6)]


def with_marks(cells, rng):
    """Smooth genes, zones and niche weights, all unrelated to one another and to the types."""
    for name in (*GENES, "field"):
        cells = simulate.add_field_mark(cells, name, scale=50, noise=float(name in GENES), rng=rng)
    return cells.with_marks(zone=np.digitize(cells.marks["field"], [-0.5, 0.5]))


def least_q(table):
    return (table[table["a"] != table["b"]] if "a" in table else table)["qvalue"].min()


def pairs(function, radius):
    return lambda cells, rng: least_q(function(cells, radius=radius, **options(rng)))


def options(rng):
    return {"alternative": "two-sided", "n_resamples": 99, "rng": rng}


def phenotypes(cells, rng):
    weights = {"niche": (1 + np.tanh(cells.marks["field"])) / 2}
    settings = {"cell_types": cells.types[:3], "n_resamples": 99, "fdr": 0.05, "rng": rng}
    return least_q(methods.niche_phenotypes(cells, weights, GENES, **settings))


def signalling(cells, rng):
    cells = cells.with_marks(**{name: np.exp(cells.marks[name]) for name in GENES})
    genes = [(ligand, receptor) for ligand in GENES[:3] for receptor in GENES[3:]]
    return least_q(methods.ligand_receptor(cells, "A", "B", genes, radius=20, **options(rng)))


TABLES = {
    "fold": pairs(methods.colocalisation, 20),
    "Fisher": pairs(methods.fisher_neighbourhoods, 20),
    "overlap": pairs(methods.overlap_neighbourhoods, 10),
    "zones": lambda cells, rng: least_q(methods.zone_enrichment(cells, "zone", **options(rng))),
    "phenotypes": phenotypes,
    "ligand–receptor": signalling,
}


def simulated(rng, case, n_patients):
    side = 400 if n_patients == 1 else 250
    return with_marks(simulate.scenario(case, side=side, n_patients=n_patients, rng=rng), rng)


def stained(rng, case, n_patients):
    """One real image and its real niche weights, with markers that follow staining gradients."""
    cells = c.keren_with_weight()
    image = cells.image(rng.choice(cells.samples))
    image = image.with_marks(**{name: rng.lognormal(size=len(image)) for name in GENES})
    return simulate.add_staining_gradient(image, GENES, rng=rng)


def real_phenotypes(cells, rng):
    weights = {"inflammatory": cells.marks["weight"]}
    settings = {"cell_types": ["Macrophages", "CD8-T"], "n_resamples": 99, "fdr": 0.05, "rng": rng}
    return least_q(methods.niche_phenotypes(cells, weights, GENES, **settings))


def layered(rng, case, n_patients):
    """Eleven independent genes on one layered sheet, which make 30 pairs."""
    images = [simulate.scenario("layered genes", rng=rng) for _ in range(11)]
    # The sheets differ only by jitter, so each one's layers carry over to the first.
    return images[0].with_marks(**{f"g{i}": each.marks["ligand"] for i, each in enumerate(images)})


def layered_signalling(cells, rng):
    genes = [(f"g{i}", f"g{j}") for i in range(5) for j in range(5, 11)]
    return least_q(
        methods.ligand_receptor(cells, "A", "B", genes, radius=20, n_resamples=99, rng=rng)
    )


def measure(settings, n_patients):
    runs = [(simulated, TISSUES, TABLES, 1)]
    if n_patients == 1:
        runs.append((stained, ["real, staining gradient"], {"phenotypes": real_phenotypes}, 1))
        runs.append((layered, ["layered genes"], {"ligand–receptor": layered_signalling}, 0.3))
    summaries = [
        run_study(
            generate,
            analyses,
            grid={"case": cases, "n_patients": [n_patients]},
            replicates=round(scale * settings.replicates),
            seed=settings.seed,
            n_jobs=settings.jobs,
        ).summary()
        for generate, cases, analyses, scale in runs
    ]
    table = pd.concat(summaries).rename(columns={"method": "test", "rejection_rate": "greater"})
    return table[["case", "test", "n_patients", "n", "greater"]].assign(seed=settings.seed)
