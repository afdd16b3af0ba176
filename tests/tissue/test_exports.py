"""Real exports, and small files that each isolate one way to misread them."""

import anndata
import numpy as np
import pandas as pd
import pytest

from ecotone import methods
from ecotone.methods.overview.columns import find_columns
from ecotone.tissue import as_cells, read_cells

pytestmark = pytest.mark.filterwarnings(
    "error::UserWarning", "error::pandas.errors.PerformanceWarning"
)

# Cells, samples, patients, types and unit.
READ = {
    "awkward/01_inform_annotation_id.txt": (90, 3, 1, 2, "px"),
    "awkward/02_cosmx_same_cells.csv": (120, 1, 1, 2, "px"),
    "awkward/02_cosmx_spatialdata.h5ad": (120, 1, 1, 2, "px"),
    "awkward/03_qupath_spots.tsv": (10, 1, 1, 2, "µm"),
    "awkward/04_qupath_tma.tsv": (90, 3, 3, 2, "µm"),
    "awkward/05_sample_id_apart.csv": (90, 3, 3, 2, "unknown"),
    "awkward/08_visium_positions.csv": (5, 1, 1, 1, "px"),
    "awkward/10_celltype.h5ad": (30, 1, 1, 2, "unknown"),
    "awkward/11_scimap.h5ad": (30, 1, 1, 2, "px"),
    "awkward/14_inform_folder": (30, 1, 1, 2, "px"),
    "awkward/15_halo_blank_image.csv": (5, 1, 1, 1, "px"),
    "awkward/16_repeated_xy.csv": (30, 1, 1, 1, "unknown"),
    "awkward/17_cellprofiler.csv": (30, 1, 1, 1, "px"),
    "awkward/17_codex.csv": (30, 1, 1, 1, "px"),
    "exports/ark.csv": (3262, 2, 1, 19, "px"),
    "exports/cellprofiler.csv": (239, 15, 15, 1, "px"),
    "exports/codex": (499, 1, 1, 1, "px"),
    "exports/cosmx_meta.csv": (27, 1, 1, 1, "px"),
    "exports/halo_itime2.csv": (14, 1, 1, 1, "px"),
    "exports/inform_comma.txt": (270, 1, 1, 3, "px"),
    "exports/inform_dir": (619, 4, 1, 6, "px"),
    "exports/inform_merge.txt": (619, 4, 1, 6, "px"),
    "exports/merscope_meta.csv": (1058, 1, 1, 1, "µm"),
    "exports/qupath.txt": (44, 1, 1, 2, "µm"),
    "exports/spacec.h5ad": (896, 2, 2, 4, "unknown"),
    "exports/steinbock_cells.csv": (348, 15, 15, 1, "px"),
    "exports/visium.csv": (12, 1, 1, 1, "px"),
    "exports/xenium": (569, 1, 1, 1, "µm"),
}
REFUSED = {
    "awkward/06_patient_images_overlap.csv": "'acquisition_label' lie over",
    "awkward/09_xenium_transcripts.csv": "transcripts, and not cells",
    "awkward/18_z_planes.h5ad": "third coordinate",
    "exports/xenium_transcripts.parquet": "transcripts, and not cells",
}


def shape(cells):
    return len(cells), len(cells.samples), len(cells.samples_by_patient), len(cells.types)


@pytest.mark.parametrize("name", READ)
def test_files_read_with_no_options(data_folder, name):
    cells = read_cells(data_folder / name)
    assert (*shape(cells), cells.unit) == READ[name]
    if name.endswith("h5ad"):
        assert shape(as_cells(anndata.read_h5ad(data_folder / name))) == shape(cells)


@pytest.mark.parametrize("name", REFUSED)
def test_what_is_no_table_of_cells_is_refused(data_folder, name):
    with pytest.raises(ValueError, match=REFUSED[name]):
        read_cells(data_folder / name)


def markers_of(path, **options):
    return find_columns(read_cells(path, **options), None, None, None).markers


def test_markers_are_told_from_other_numbers(data_folder):
    awkward, exports = data_folder / "awkward", data_folder / "exports"
    assert ", ".join(markers_of(awkward / "07_markers.csv")) == (
        "CD3, PCNA, ID1, ID2, ID3, H2A.X, gH2AX, Bcl-X, Collagen X, Sialyl Lewis X, CD3 counts"
    )
    assert markers_of(awkward / "13_qupath_204_columns.tsv") == [f"M{i}: Mean" for i in range(34)]
    for path in (awkward / "08_visium_positions.csv", exports / "xenium"):
        assert markers_of(path) == []
    assert len(markers_of(exports / "merscope_meta.csv", join=exports / "merscope_genes.csv")) == 49
    assert len(markers_of(exports / "inform_merge.txt")) == 5
    assert len(markers_of(exports / "codex")) == 59
    assert all("_MeanIntensity_" in name for name in markers_of(exports / "cellprofiler.csv"))


def test_joins_and_odd_columns(data_folder):
    awkward = data_folder / "awkward"
    cells = read_cells(awkward / "12_atomx_metadata.csv", join=awkward / "12_atomx_exprMat.csv")
    assert cells.marks["GENE1"].tolist() == [0, 1, 2, 3, 4]
    stem = f"{awkward}/22_join_150_genes"
    assert len(read_cells(f"{stem}_cells.csv", join=f"{stem}_counts.csv").marks) == 151
    marks = read_cells(awkward / "23_pyarrow_inference.csv").marks
    assert (marks["well"].tolist(), marks["visit"][0]) == (["1E5", "2E3"], "2020-01-02")
    assert len(set(read_cells(awkward / "24_late_long_ids.csv").marks["cell_id"])) == 203


def test_anndata_files(data_folder):
    awkward = data_folder / "awkward"
    both = awkward / "19_obs_xy_and_obsm.h5ad"
    assert (read_cells(both).x[0], read_cells(both, x="x", y="y").x[0]) == (67.1, 33.55)
    assert as_cells(anndata.read_h5ad(both), x="x", y="y").x[0] == 33.55
    assert len(methods.analyse(anndata.read_h5ad(awkward / "20_layers_only.h5ad")).cells.marks) == 3
    many = awkward / "21_201_genes.h5ad"
    assert "Left out the 201 variables" in read_cells(many).source
    assert [len(names) for names in methods.analyse(anndata.read_h5ad(many)).left_out.values()] == [
        201
    ]


def test_visium_positions_without_a_header(tmp_path):
    (tmp_path / "tissue_positions_list.csv").write_text("A-1,1,0,0,10,20\nC-1,0,0,2,10,90\n")
    cells = read_cells(tmp_path)
    assert (cells.x.tolist(), cells.y.tolist()) == ([20], [10])


@pytest.mark.parametrize("word", ["ND", "n.d.", "<LOD", "-"])
@pytest.mark.parametrize("marks", [",.", ";,"])
def test_a_word_among_measurements_is_a_missing_value(tmp_path, word, marks):
    frame = pd.DataFrame({"x": np.arange(20), "y": 0, "CD8": np.arange(20) + 0.5})
    frame["cluster"] = ["unclear", *range(19)]
    frame.loc[3, "CD8"] = np.nan
    frame.to_csv(tmp_path / "cells.csv", sep=marks[0], decimal=marks[1], na_rep=word, index=False)
    with pytest.warns(UserWarning, match="'CD8' holds numbers, but"):
        cells = read_cells(tmp_path / "cells.csv")
    np.testing.assert_array_equal(cells.marks["CD8"], frame["CD8"])
    assert cells.marks["cluster"][0] == "unclear"


def test_ids_keep_zeros_that_come_late(tmp_path):
    ids = [*map(str, range(300)), "007"]
    pd.DataFrame({"x": range(301), "y": 0, "cell_id": ids}).to_csv(tmp_path / "cells.csv")
    assert read_cells(tmp_path / "cells.csv").marks["cell_id"].tolist() == ids
