"""Who is a sample and who a patient: taken from usual names, or refused where in doubt."""

import numpy as np
import pandas as pd
import pytest

from ecotone import methods
from ecotone.tissue import Cells, read_cells

pytestmark = pytest.mark.filterwarnings("error:.*lie over")


def images(name, n=4, offset=0, values=None, **columns):
    """Images of 300 µm, each `offset` further along x."""
    rng = np.random.default_rng(0)
    x, y = rng.uniform(0, 300, (2, n, 200))
    frame = {"x": (x + offset * np.arange(n)[:, None]).ravel(), "y": y.ravel()}
    frame["cell_type"] = rng.choice(list("ABC"), 200 * n)
    frame[name] = np.repeat(np.arange(1, n + 1) if values is None else values, 200)
    return pd.DataFrame(
        frame | {key: np.repeat(own, 200 * n // len(own)) for key, own in columns.items()}
    )


@pytest.fixture(params=["frame", "file"])
def read(request, tmp_path):
    def from_file(table, **options):
        table.to_csv(tmp_path / "cells.csv", index=False)
        return read_cells(tmp_path / "cells.csv", **options)

    return Cells.from_frame if request.param == "frame" else from_file


USUAL = "sample_id", "imageid", "core", "TMA Core", "ImageNumber", "Specimen", "library_id", "slide"


@pytest.mark.parametrize("offset", [0, 300, 1000])
@pytest.mark.parametrize("name", USUAL)
def test_usual_names_are_samples_however_they_lie(read, name, offset):
    frame = images(name, offset=offset).sample(frac=1, random_state=0)
    assert len(read(frame).samples) == 4
    assert len(read(frame, sample=False).samples) == 1


def test_regions_of_interest_are_samples_unless_they_touch(read):
    assert [len(read(images("ROI", offset=gap)).samples) for gap in (0, 300, 1000)] == [4, 1, 4]
    assert len(read(images("fov", offset=300)).samples) == 1


@pytest.mark.parametrize("offset", [0, 1000])
@pytest.mark.parametrize("name", ["fov", "region", "batch", "piece", "acquisition_label"])
def test_a_column_that_plainly_parts_specimens_is_named(read, name, offset):
    frame = images(name, offset=offset, sample=["s"])
    with pytest.raises(ValueError, match=rf"Pass sample=\['sample', '{name}'\]"):
        read(frame)
    assert len(read(frame, sample=["sample", name]).samples) == 4
    if offset:
        assert len(read(frame, sample="sample").samples) == 1


def test_values_can_show_images_in_shuffled_rows(read):
    frame = images("what", values=[f"img_{n}" for n in range(4)]).sample(frac=1, random_state=0)
    with pytest.raises(ValueError, match="'what' lie over one another"):
        read(frame)


def test_labels_of_cells_are_no_images(read):
    frame = images("sample", 1)
    frame["branch"] = frame["cell_type"].replace({"B": "A"})
    frame["leiden"] = np.arange(200) % 4
    frame["core"] = frame["x"] < 150
    for order in (["branch"], ["leiden"], ["cell_type", "y"]):
        assert len(read(frame.sort_values(order)).samples) == 1


def test_images_within_specimens_need_their_patients(read):
    frame = images("image", values=[1, 2, 1, 2], specimen=["p", "q"])
    with pytest.raises(ValueError, match=r"sample=\['specimen', 'image'\].*patient="):
        read(frame)
    cells = read(frame.rename(columns={"specimen": "Mouse ID"}))
    assert cells.samples_by_patient == {"p": [0, 1], "q": [2, 3]}
    with pytest.warns(UserWarning, match="'specimen' lie over one another"):
        read(frame, sample="image")


def test_images_filed_together_are_not_patients(tmp_path):
    for name in "pq":
        images("roi", 3).to_csv(tmp_path / f"{name}.csv", index=False)
    assert read_cells(tmp_path).samples_by_patient == {"p": [0, 1, 2], "q": [3, 4, 5]}


@pytest.mark.parametrize("name", ["y", "label"])
def test_a_sweep_that_starts_again_shows_unnamed_images(tmp_path, name):
    frame = images("image", label=np.tile(np.arange(200), 4), sample=["s"])
    frame = frame.sort_values(["image", name]).drop(columns="image")
    frame.to_csv(tmp_path / "cells.csv", index=False)
    with pytest.raises(ValueError, match=f"{name!r} starting again"):
        read_cells(tmp_path / "cells.csv")


@pytest.mark.parametrize("ids", [{}, {"cell_id": np.arange(800)}])
def test_a_sample_listed_twice_is_refused(read, ids):
    frame = images("sample", **ids)
    with pytest.raises(ValueError, match=r"200 of the 400 rows of sample '?3'? repeat"):
        read(pd.concat([frame, frame[frame["sample"] == 3]], ignore_index=True))


@pytest.mark.filterwarnings("ignore:.*repeat another's position")
@pytest.mark.parametrize("types", ["A", "ABC"])
def test_cells_on_spots_keep_their_density(read, types):
    x, y = np.repeat(100.0 * np.indices((20, 20)).reshape(2, -1), 20, axis=1)
    labels = np.random.default_rng(0).choice(list(types), len(x))
    cells = read(pd.DataFrame({"x": x, "y": y, "cell_type": labels}))
    assert 1e6 * methods.patient_densities(cells).to_numpy().sum() == pytest.approx(2000, rel=0.05)
