"""Time, peak memory and recovery in large jobs. Run one at a time: python scale.py pairs"""

import resource
import sys
import time

from sklearn.metrics import adjusted_rand_score

from ecotone import methods, simulate


def pairs():
    sites = simulate.poisson(0.008, window=(0, 0, 7906, 7906), rng=0)
    cells = simulate.label_randomly(sites, dict.fromkeys(range(80), 1 / 80), rng=1)
    cells = simulate.plant_attraction(cells, 3, 70, strength=0.3, reach=15, rng=2)
    print(cells)
    for test, radius in (
        (methods.colocalisation, 20),
        (methods.fisher_neighbourhoods, 20),
        (methods.overlap_neighbourhoods, 10),
    ):
        start = time.perf_counter()
        table = test(cells, radius=radius, rng=0).set_index(["a", "b"])
        found = (
            f"planted q = {table['qvalue'][3, 70]:.3f}; {(table['qvalue'] <= 0.05).sum()} rows pass"
        )
        print(f"{test.__name__}: {time.perf_counter() - start:.0f} s; {found}", flush=True)


def domains():
    cells = simulate.add_markers(
        simulate.layered_tissue(n_patients=130, rng=0), 40, batch_sd=0.3, rng=0
    )
    print(cells)
    start = time.perf_counter()
    found = methods.utag_domains(cells, cells.truth["markers"], radius=20, n_domains=5, rng=0)
    seconds, agreement = (
        time.perf_counter() - start,
        adjusted_rand_score(cells.marks["domain"], found.labels),
    )
    print(f"utag_domains: {seconds:.0f} s; adjusted Rand index {agreement:.2f}")


def phenotypes():
    for seed, (n_markers, noise) in enumerate([(16, 0.5), (24, 0.5), (36, 0.5), (16, 0.7)], 10):
        anatomy = simulate.layered_tissue(rng=seed)
        cells = simulate.add_markers(anatomy, n_markers, noise=noise, rng=seed)
        frame = cells.to_frame().sample(3000, random_state=seed)
        for merge in (True, False):
            found = methods.braque_phenotypes(frame[cells.truth["markers"]], merge=merge, rng=seed)
            agreement = adjusted_rand_score(frame["cell_type"], found.labels)
            print(f"{n_markers=}, {noise=}, {merge=}: adjusted Rand index {agreement:.2f}")


if __name__ == "__main__":
    {"pairs": pairs, "domains": domains, "phenotypes": phenotypes}[sys.argv[1]]()
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GB")
