"""Each default test, as an analysis that gives both tails and its interval."""

import functools
import inspect

import numpy as np

from ecotone import methods
from ecotone.validation.auditing.own_tests import reach_contrast
from ecotone.validation.outcomes import read_outcome, table_row

PAIR = {"a": "A", "b": "B"}


def draws(cells):
    """A cohort's draws are cheap, and it needs 199 for a p-value of 0.005."""
    return {"n_resamples": 99 if len(cells.samples_by_patient) == 1 else 199}


def pair(cells, radius=20, **options):
    return methods.colocalisation_test(cells, "A", "B", radius=radius, **draws(cells), **options)


def fisher(cells, within=None, **options):
    table = methods.fisher_neighbourhoods(
        cells, radius=20, within=within, fdr=1, **draws(cells), **options
    )
    return table_row(table, {"a": "B", "b": "A"})


def overlap(cells, within=None, **options):
    table = methods.overlap_neighbourhoods(
        cells, radius=10, within=within, fdr=1, **draws(cells), **options
    )
    return table_row(table, PAIR)


def envelope(cells, within=None, reference=None, **options):
    options |= {"within": within, "reference": reference}
    return methods.envelope_test(cells, "A", "B", radii=[10, 20, 35], **draws(cells), **options)


def own_statistic(cells, **options):
    statistic = functools.partial(reach_contrast, radius=20)
    return methods.spatial_test(cells, statistic, **draws(cells), **options)


def zones(cells, **options):
    table = methods.zone_enrichment(cells, "zone", fdr=1, **draws(cells), **options)
    return table_row(table, {"zone": "core", "cell_type": "A"})


def surface(cells, **options):
    options |= {"statistic": "wpcf", "mark": "mark", "targets": [0.2, 0.5, 0.8]}
    return methods.envelope_test(cells, "A", "B", radii=[0, 15], **draws(cells), **options)


def phenotypes(cells, rng, alternative):
    """The niche's weight is the density of A, scaled so that B cells reach 1."""
    density = methods.cell_density(cells, "A", bandwidth=15, exact=True, rescale=False)
    weight = density / (density[cells.is_type("B")].max() or 1)
    table = methods.niche_phenotypes(
        cells, weight, "mark", cell_types=["B"], fdr=1, rng=rng, **draws(cells)
    )
    row = table_row(table, {})
    if alternative == "greater":
        row["pvalue"] = row["pvalue"] / 2 if row["estimate"] > 0 else 1.0
    return row


def signalling(cells, **options):
    genes = "ligand", "receptor"
    return methods.ligand_receptor_test(
        cells, "A", "B", *genes, radius=20, **draws(cells), **options
    )


def niches(cells, rng, alternative):
    return methods.niche_test(cells, 2, n_resamples=2 * draws(cells)["n_resamples"] + 1, rng=rng)


DEFAULTS = {
    "colocalisation": {
        "fold": pair,
        "Fisher": fisher,
        "overlap": overlap,
        "envelope": envelope,
        "spatial_test": own_statistic,
    },
    "zones": {"zones": zones},
    "marks": {"wPCF envelope": surface, "phenotypes": phenotypes},
    "ligand-receptor": {"ligand–receptor": signalling},
    "niches": {"niche_test": niches},
}


def takes(test, keywords):
    """Whether a test has the keywords that make a tissue a null."""
    return test is pair or set(keywords) <= set(inspect.signature(test).parameters)


def both_tails(test, cells, rng, **keywords):
    """A row with `greater` and `less`, which are right wherever they are at most 0.05."""
    seed = rng.integers(1 << 62)

    def run(alternative):
        return read_outcome(test(cells, rng=seed, alternative=alternative, **keywords))

    if test is niches:
        row = run("greater")
        row["greater"] = row["pvalue"]
    elif test in (envelope, surface):  # their two-sided p is only about twice a tail's
        row = run("two-sided")
        for tail in ("greater", "less"):
            row[tail] = run(tail)["pvalue"] if row["pvalue"] <= 0.2 else 1.0
    else:
        row = run("two-sided")
        half = row["pvalue"] / 2
        above = half <= 0.0501 and run("greater")["pvalue"] <= 0.0501
        row["greater"], row["less"] = (half, 1.0) if above else (1.0, half)
    names = "pvalue", "greater", "less", "estimate", "ci_low", "ci_high"
    return {name: row.get(name, np.nan) for name in names}
