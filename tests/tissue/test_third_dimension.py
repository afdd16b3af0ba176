"""Cells in 3-D are counted in 3-D, or refused. They are never flattened."""

import numpy as np
import pandas as pd
import pytest
from calls import CALLS, Kit, assert_alike, with_columns
from scipy.spatial import KDTree

from ecotone import methods, tissue
from ecotone.tissue import Cells, read_cells

RNG = np.random.default_rng(0)
BLOCK = pd.DataFrame(RNG.uniform(0, 100, (1200, 3)), columns=list("xyz")).assign(
    cell_type=RNG.choice(list("ABCD"), 1200), sample=RNG.choice(list("stuv"), 1200)
)


def pairs_within(frame, a, b, radius):
    total = 0
    for _, image in frame.groupby("sample", observed=True):
        one, other = (image.loc[image["cell_type"] == name, list("xyz")] for name in (a, b))
        total += KDTree(one).count_neighbors(KDTree(other), radius) - len(one) * (a == b)
    return total


def check_counts(frame, cells, a, b):
    expected = pairs_within(frame, a, b, 20)
    table = methods.colocalisation(cells, radius=20, method="labels").set_index(["a", "b"])
    links = methods.contacts(cells, radius=20).set_index(["a", "b"])
    profiles = methods.neighbourhood_profiles(cells, radius=20, scale="counts")
    assert table["observed"][a, b] == links["observed"][a, b] == expected
    assert table["observed"][a, a] == pairs_within(frame, a, a, 20)
    assert methods.neighbour_counts(cells, a, b, radius=20).sum() == expected
    assert profiles.loc[cells.is_type(a), b].sum() == expected


def test_counts_equal_a_trees():
    cells = Cells.from_frame(BLOCK, z="z")
    check_counts(BLOCK, cells, "A", "B")
    adata = tissue.to_anndata(cells)
    tissue.annotate_neighbours(adata, 20, z=True)
    every = sum(pairs_within(BLOCK, a, b, 20) for a in "ABCD" for b in "ABCD")
    assert adata.obsp["spatial_connectivities"].sum() == every
    assert (
        cells.subset(cells.x < 50)
        .to_frame()["z"]
        .equals(BLOCK["z"][BLOCK["x"] < 50].reset_index(drop=True))
    )


def test_islets(data_folder):
    folder = data_folder / "cohorts" / "islets3d"
    cells = read_cells(folder / "cells.parquet", z="z", clinical=folder / "patients.csv")
    check_counts(pd.read_parquet(folder / "cells.parquet"), cells, "alpha", "beta")
    species = pd.read_csv(folder / "patients.csv", index_col=0)["species"]
    table = methods.compare_contacts(cells, species, radius=20).set_index(["a", "b"])
    # Human islets mix their cells, where those of mice have a mantle of alpha cells.
    assert table.loc[("alpha", "beta"), "ci_low"] > 0


@pytest.mark.parametrize(
    "name", sorted(set(CALLS) - {"braque_phenotypes", "true_weights", "tumour_outcome"})
)
def test_every_function_is_blind_to_direction_or_refuses(name):
    frame = with_columns(BLOCK, np.random.default_rng(0))
    turned = frame.assign(y=frame["z"], z=frame["y"])
    try:
        found = [
            CALLS[name](Kit(each, lambda f: Cells.from_frame(f, z="z"))) for each in (frame, turned)
        ]
    except ValueError as error:
        assert "third coordinate" in str(error)  # noqa: PT017
    else:
        if name not in ("as_cells", "to_anndata"):
            assert_alike(*found)


@pytest.mark.parametrize("name", ["z", "Z", "z_centroid", "Position Z (µm)"])
def test_an_unexplained_z_gets_its_three_choices(tmp_path, name):
    frame = BLOCK.assign(z=100.0 * (BLOCK["cell_type"] == "B")).rename(columns={"z": name})
    frame.to_csv(tmp_path / "cells.csv", index=False)
    for read, source in ((Cells.from_frame, frame), (read_cells, tmp_path / "cells.csv")):
        with pytest.raises(ValueError, match=r"For 3-D.*separate sections.*To ignore it"):
            read(source)
        solid, sections, flat = (
            read(source, **way) for way in ({"z": name}, {"sample": ["sample", name]}, {"z": False})
        )
        assert methods.neighbour_counts(solid, "A", "B", radius=20).sum() == 0
        assert (len(sections.samples), len(flat.samples), flat.z) == (8, 4, None)


def test_a_plane_of_focus_needs_no_message(tmp_path):
    assert Cells.from_frame(BLOCK.assign(z=BLOCK["z"] / 20)).z is None
    names = {"x": "x:x", "y": "y:y", "z": "z:z"}
    BLOCK.rename(columns=names).to_csv(tmp_path / "cells.csv", index=False)
    assert "z:z" in read_cells(tmp_path / "cells.csv").marks
