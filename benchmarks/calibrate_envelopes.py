"""The level and power tables of docs/pair-correlation.md."""

import calibration as c
import numpy as np

from ecotone import methods, simulate

RADII = np.array([10, 20, 35, 50])


def envelope(method="calibrated", **fixed):
    def analysis(cells, rng):
        within = {"within": "niche"} if c.niche_of(cells) else {}
        return methods.envelope_test(
            cells, "A", "B", method=method, n_resamples=199, rng=rng, **fixed, **within
        )

    return analysis


def types(options):
    names = "random + 0.1", "clustered + 0.15", "real, paint + 0.2", "half the clusters shared"
    tissues = c.CORE_NULLS | {name: c.ALTERNATIVES[name] for name in names}
    tests = {
        "K": envelope(radii=RADII),
        "g": envelope(statistic="pcf", radii=[0, 15, 30], width=15),
    }
    c.print_rates(tissues, tests, options)


def marks(options):
    def marked(make, **mark):
        settings = {"near": "A", "strength": 0, "reach": 15, "noise": 0.3, "field_sd": 1, **mark}
        return lambda rng: simulate.add_distance_mark(make(rng), "m", rng=rng, **settings)

    places = {name: c.CORE_NULLS[name] for name in ("random", "clustered", "real, paint")}
    places["attracted"] = c.named("clustered", strength=0.5)
    tissues = {f"{name}, 50 µm field": marked(make) for name, make in places.items()}
    tissues["clustered, 150 µm field"] = marked(places["clustered"], field_scale=150)
    tissues["clustered, white noise"] = marked(places["clustered"], field_sd=0)
    tissues |= {
        f"{n} + 1.5 (power)": marked(places[n], strength=1.5) for n in ("random", "real, paint")
    }
    surface = {
        "statistic": "wpcf",
        "mark": "m",
        "targets": np.linspace(0.1, 0.9, 5),
        "radii": [0, 15, 30],
    }
    c.print_rates(tissues, {m: envelope(m, **surface) for m in ("calibrated", "labels")}, options)


if __name__ == "__main__":
    c.main({f.__name__: f for f in (types, marks)})
