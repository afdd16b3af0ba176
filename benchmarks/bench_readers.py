"""`read_cells` beside pyarrow alone, on two million rows. Twice its time is a ratio of 0.5."""

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest

from ecotone.tissue import read_cells

N = 2_000_000


def columns(shape):
    rng = np.random.default_rng(0)
    x, y = rng.uniform(0, 16_000, (2, N))
    if shape == "xenium":
        ids = np.char.add(rng.integers(97, 113, (N, 8), np.uint8).view("S8").ravel(), b"-1")
        counts = {f"{name}_counts": rng.poisson(50, N) for name in ("transcript", "total", "probe")}
        areas = {f"{name}_area": rng.gamma(9, 9, N).round(4) for name in ("cell", "nucleus")}
        positions = {"x_centroid": x.round(4), "y_centroid": y.round(4)}
        return {"cell_id": ids.astype(str), **positions, **counts, **areas}
    plain = {"x": x, "y": y, "cell_type": rng.choice([f"type {i}" for i in range(30)], N)}
    samples = np.repeat([f"slide {i}" for i in range(40)], N // 40)
    return plain | ({"sample": samples} if shape == "cohort" else {})


@pytest.mark.parametrize("ending", ["csv", "parquet"])
@pytest.mark.parametrize("shape", ["plain", "cohort", "xenium"])
def test_reading(race, tmp_path, shape, ending):
    path = tmp_path / f"cells.{ending}"
    write, read = {
        "csv": (pyarrow.csv.write_csv, pyarrow.csv.read_csv),
        "parquet": (pyarrow.parquet.write_table, pyarrow.parquet.read_table),
    }[ending]
    write(pa.table(columns(shape)), path)
    cells, table = race(lambda: read_cells(path), lambda: read(path), 0.5, peer_rounds=5)
    assert np.array_equal(cells.x, table[int(shape == "xenium")])
