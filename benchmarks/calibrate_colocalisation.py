"""The level and power tables of docs/colocalisation.md."""

import functools

import calibration as c

from ecotone.methods import colocalisation_test

TAILS = "greater", "less", "pvalue"


def analysis_at(radius=20, method="calibrated", b="B", n_resamples=199):
    def analysis(cells, rng):
        result = colocalisation_test(
            cells,
            "A",
            b,
            radius=radius,
            method=method,
            alternative="two-sided",
            within=c.niche_of(cells),
            n_resamples=n_resamples,
            rng=rng,
        )
        null = result.null_distribution
        return c.both_tails(result.pvalue, result.statistic > (null.mean() if len(null) else 0))

    return analysis


def level(options):
    tissues = c.CORE_NULLS | c.HARD_NULLS | c.HELD_OUT_NULLS
    c.print_rates(tissues, {f"{r} µm": analysis_at(r) for r in (10, 20, 35, 50)}, options, TAILS)


def methods(options):
    tests = {
        name: analysis_at(method=name) for name in ("calibrated", "published", "labels", "torus")
    }
    names = "random", "clustered", "outline", "real, overlay", "real, paint"
    tissues = {name: c.CORE_NULLS[name] for name in names} | c.ALTERNATIVES
    c.print_rates(tissues, tests, options, ("greater", "pvalue"))


def cohorts(options):
    names = "random", "clustered", "packed", "clustered niche"
    tissues = {k: v for k, v in c.CORE_NULLS.items() if k in names or "real" in k}
    tissues["clustered + 0.05"] = c.named("clustered", strength=0.05)
    tissues["real, paint + 0.05"] = functools.partial(c.real("paint"), strength=0.05)
    for n in (3, 10):
        c.print_rates(tissues, {"20 µm": analysis_at()}, options, TAILS, n_patients=n)


def large_cohorts(options):
    tissues = {k: v for k, v in c.HARD_NULLS.items() if "real" in k}
    tests = {f"{r} µm": analysis_at(r, n_resamples=49) for r in (20, 50)}
    c.print_rates(tissues, tests, options, TAILS, n_patients=30)


def self_clustering(options):
    tissues = {f"{3000 * s:g} cells": c.named("random", share=s) for s in (0.003, 0.01, 0.1)}
    tissues["clustered (power)"] = c.named("clustered", share=0.02)
    c.print_rates(tissues, {f"{r} µm": analysis_at(r, b="A") for r in (10, 50)}, options, TAILS)


if __name__ == "__main__":
    c.main({f.__name__: f for f in (level, methods, cohorts, large_cohorts, self_clustering)})
