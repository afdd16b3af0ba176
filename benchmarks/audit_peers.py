"""The scoreboard's rows for the real squidpy and monkeybread, from their own functions."""

import argparse
import logging
import random
import warnings

import numpy as np
import pandas as pd
from peers import load_monkeybread
from scipy import special

from ecotone.plot.audits import scores_tables
from ecotone.tissue import to_anndata
from ecotone.validation import audit_together

DRAWS = 99


def squidpy_z(cells, rng, radius=20.0):
    """Its z-score as a one-sided p-value, with labels shuffled within each image."""
    import squidpy

    logging.disable(logging.WARNING)
    adata = to_anndata(cells)
    with warnings.catch_warnings(action="ignore"):
        squidpy.gr.spatial_neighbors(
            adata, coord_type="generic", radius=radius, library_key="sample"
        )
        z = squidpy.gr.nhood_enrichment(
            adata,
            "cell_type",
            library_key="sample",
            n_perms=DRAWS,
            seed=int(rng.integers(1 << 31)),
            show_progress_bar=False,
            copy=True,
        )[0]
    place = adata.obs["cell_type"].cat.categories.get_loc
    return special.ndtr(-z[place("A"), place("B")])


def for_monkeybread(cells, rng, markers=None):
    """It knows of one image only, so a cohort's are laid side by side, out of each other's reach.
    It draws from the global generators of Python and NumPy."""
    np.random.seed(rng.integers(1 << 31))  # noqa: NPY002
    random.seed(np.random.randint(1 << 30))  # noqa: NPY002
    adata, positions = to_anndata(cells, markers), pd.DataFrame({"x": cells.x, "y": cells.y})
    positions -= positions.groupby(cells.sample_codes).transform("min")
    positions["x"] += 2 * positions["x"].max() * cells.sample_codes
    adata.obsm["X_spatial"] = positions.to_numpy()
    return load_monkeybread(), adata


def monkeybread_distances(cells, rng, radius=20.0):
    monkeybread, adata = for_monkeybread(cells, rng)
    observed = monkeybread.calc.shortest_distances(adata, "cell_type", "A", "B")
    return monkeybread.stat.shortest_distances(
        adata, "cell_type", "A", "B", n_perms=DRAWS, observed=observed, threshold=radius
    )[1]


def monkeybread_signalling(cells, rng, radius=20.0):
    genes = "ligand", "receptor"
    monkeybread, adata = for_monkeybread(cells, rng, list(genes))
    links = monkeybread.calc.cell_neighbors(adata, "cell_type", "A", "B", radius=radius)
    scores = monkeybread.calc.ligand_receptor_score(adata, links, genes)
    return monkeybread.stat.ligand_receptor_score(adata, links, scores, DRAWS)[genes][1]


PEERS = {
    "colocalisation": {"squidpy": squidpy_z, "monkeybread, distances": monkeybread_distances},
    "ligand-receptor": {"monkeybread, ligand–receptor": monkeybread_signalling},
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--replicates", type=int, default=200)
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    settings = {"replicates": options.replicates, "seed": options.seed, "n_jobs": options.jobs}
    for kind, tests in PEERS.items():
        audits = audit_together(tests, kind=kind, **settings)
        for table in scores_tables(audits):
            for row in (table.headers, ["---"] * len(table.headers), *table.rows):
                print(f"| {' | '.join(row)} |")
        print(*(each.answer() for each in audits), sep="\n", end="\n\n", flush=True)
