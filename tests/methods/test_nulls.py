import itertools

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import cdist

from ecotone import methods, simulate
from ecotone.methods.nulls import permutation
from ecotone.methods.nulls.byte_fields import as_bytes
from ecotone.methods.nulls.fragments import split_fragments
from ecotone.methods.nulls.mirrors import mirrored
from ecotone.methods.nulls.pieces import prepare
from ecotone.methods.nulls.shift_frames import Moves, ShiftFrame
from ecotone.methods.nulls.shifted_groups import add_group_moments, shifted_sums
from ecotone.methods.nulls.shifted_marks import mark_moments
from ecotone.tissue.spatial.windows import Rectangle
from ecotone.validation.strategies import cell_tables, seeds


def landings(frame, moves):
    """By plain loops: for no shift and then each, the cell that each cell reads, or −1."""
    n = len(frame.rows)
    owners = frame.owners[:-1].reshape(frame.mask.shape)
    yield np.arange(n)
    for step in frame.steps(moves):
        read = np.full(n, -1)
        for cell, place in enumerate(np.column_stack([frame.rows, frame.columns]) + step):
            while moves.wrapped and owners[*(place % owners.shape)] == n:
                place += step
            if moves.wrapped or ((place >= 0).all() and (place < owners.shape).all()):
                read[cell] = owners[*(place % owners.shape)]
        yield np.where(read == n, -1, read) if step.any() else np.arange(n)


def framed(table):
    piece = prepare(table, 15)[1][0]
    return piece, ShiftFrame.around(piece, 15.0)


@given(cell_tables(max_samples=1), st.sampled_from([1, 3, 9, 31]), st.booleans(), seeds)
def test_shifted_sums_equal_brute_force(table, n_fields, wrapped, seed):
    piece, frame = framed(table)
    moves = Moves.draw(seed % 70 + 1, seed, wrapped)
    fields = np.random.default_rng(seed).random((len(table), n_fields))
    records, steps = as_bytes(frame, fields, moves)
    values = records.view(np.uint8).reshape(len(records), -1).astype(int)
    np.testing.assert_allclose(
        values[:-1, 1 : 1 + n_fields] * steps, fields, atol=steps.max() / 1.9
    )
    sums, squares = shifted_sums(frame, records, piece.type_codes, np.ones(4, bool), moves)
    members = np.eye(4, dtype=int)[piece.type_codes].T
    for k, read in enumerate(landings(frame, moves)):
        assert np.array_equal(sums[k], members @ values[read])
        assert np.array_equal(squares[k], members @ values[read] ** 2)
        assert not wrapped or (read >= 0).all()


def test_shifted_sums_do_not_overflow():
    zeros = np.zeros(100_000, int)
    frame = ShiftFrame(np.array([0, 100_000], np.int32), np.ones((1, 1), bool), zeros, zeros, 1.0)
    moves = Moves.draw(1, 0, True)
    records, _ = as_bytes(frame, np.ones((100_000, 1)), moves)
    squares = shifted_sums(frame, records, zeros, np.ones(1, bool), moves)[1]
    assert (squares[..., 1] == int(records[0][0][1]) ** 2 * 100_000).all()
    assert squares[..., 1].min() > 2**32


@given(cell_tables(min_cells=100, max_samples=1), st.booleans(), seeds)
def test_both_engines_give_scaled_correlations(table, wrapped, seed):
    piece, frame = framed(table)
    moves = Moves.draw(5, seed, wrapped)
    field = np.random.default_rng(seed).integers(2, size=(len(table), 1)).astype(np.float32)
    members = np.flatnonzero(piece.type_codes != 0)
    labels = 1.0 * (piece.type_codes[members] == 1)
    by_marks = mark_moments(frame, field, members, labels[:, None], moves)[:, 0, 0]
    by_groups = np.zeros((4, 1, 6))
    first = np.zeros(1, int)
    labelled = (field, first, piece.type_codes, np.ones(4, bool), (first, first + 1))
    add_group_moments(by_groups, first, frame, *labelled, moves)
    for k, read in enumerate(landings(frame, moves)):
        kept = read[members] >= 0
        seen = field[read[members][kept], 0]
        if labels[kept].std() * seen.std():
            expected = stats.pearsonr(labels[kept], seen)[0] * np.sqrt(kept.sum() - 1)
            for excess, variance, *_ in (by_marks[:, k], by_groups[:, 0, k]):
                assert excess / np.sqrt(variance) == pytest.approx(expected, abs=1e-5)


def test_detrending_removes_a_plane():
    piece, frame = framed(simulate.scenario("random", side=300, rng=0))
    plane = (3.0 * frame.rows - frame.columns)[:, None]
    records, steps = as_bytes(frame, plane, Moves.draw(1, 0, False, detrended=True))
    assert np.ptp(records["lanes"][: len(piece.x), 1]) * steps[0] <= 1


def test_pixels_belong_to_their_nearest_cells():
    piece, frame = framed(simulate.scenario("outline", side=400, rng=0))
    pixels = np.argwhere(frame.mask)
    distances = cdist(pixels, np.column_stack([frame.rows, frame.columns]))
    owners = frame.owners[:-1].reshape(frame.mask.shape)
    # Cells' places are known here only to the pixel.
    assert (distances[np.arange(len(pixels)), owners[frame.mask]] < distances.min(1) + 1.7).all()
    assert (owners[~frame.mask] == len(piece.x)).all()


@pytest.mark.parametrize(
    ("name", "n_fragments"),
    [("hot and cold cores", 4), ("clustered outline", 1), ("deconvolved spots", 1)],
)
def test_only_tissue_that_does_not_touch_is_split(name, n_fragments):
    frame = simulate.scenario(name, rng=0).to_frame()
    frame.loc[0, ["x", "y"]] = 1e6
    pieces = split_fragments(prepare(frame, 20)[1], 20)
    assert len(pieces) == n_fragments
    assert sorted(np.concatenate([piece.rows for piece in pieces])) == list(frame.index)


def test_sparse_tissue_between_dense_clusters_is_not_split():
    dense = simulate.thomas(2e-3, cluster_size=100, scale=12, cell_type="A", rng=0)
    cells = simulate.superpose(dense, simulate.poisson(3e-4, rng=1))
    assert len(split_fragments(prepare(cells, 20)[1], 20)) == 1


@pytest.mark.parametrize("name", ["outline", "hot and cold cores"])
def test_shifts_keep_every_cell_in_its_own_part_of_the_window(name):
    image = simulate.scenario(name, rng=0)
    for draw in itertools.islice(methods.Shifts().draws(image, np.random.default_rng(0)), 5):
        assert image.window.contains(draw.x, draw.y).all()
        moving = ~image.is_type("other") & image.window.interior.contains(image.x, image.y)
        assert np.array_equal(draw.x != image.x, moving)
        assert name == "outline" or np.array_equal(draw.x > 500, image.x > 500)


def test_a_torus_keeps_distances_round_it():
    image = simulate.scenario("clustered", rng=0)
    draw = next(methods.Torus("A").draws(image, np.random.default_rng(0)))
    steps = (draw.x - image.x) % 800
    assert np.ptp(steps[image.is_type("A")]) < 1e-9 < steps.max()
    assert not steps[~image.is_type("A")].any()


def test_marks_can_move_instead_of_cells():
    image = simulate.add_field_mark(simulate.scenario("random", rng=0), "m", scale=60, rng=0)
    neighbour = np.argsort(cdist(*[np.column_stack([image.x, image.y])] * 2))[:, 1]
    for null, smooth in ((methods.Shifts(marks="m"), True), (methods.Labels(marks="m"), False)):
        marks = next(null.draws(image, np.random.default_rng(0))).marks["m"]
        assert (np.corrcoef(marks, marks[neighbour])[0, 1] > 0.8) == smooth
        assert np.mean(marks == image.marks["m"]) < 0.05


def test_random_subsets_are_uniform():
    draw = numba.njit(lambda bits, state: permutation.random_subsets(bits, 3, state))
    bits, state, subsets = np.empty(6, np.uint64), np.array([7], np.uint64), []
    with np.errstate(over="ignore"):  # wraps on purpose; NumPy warns when the JIT is off
        for _ in range(200):
            draw(bits, state)
            members = (bits[:, None] >> np.arange(64, dtype=np.uint64)) & np.uint64(1)
            assert (members.sum(axis=0) == 3).all()
            subsets += list(2 ** np.arange(6) @ members)
    counts = np.unique(subsets, return_counts=True)[1]
    assert len(counts) == 20
    assert stats.chisquare(counts).pvalue > 0.001


def test_mirrored_shifts_fill_the_strip_that_they_open():
    points = np.array([[1.0, 5], [6, 5], [9, 5]])
    sources, moved = mirrored(Rectangle(0, 0, 10, 10), points, np.tile([3.0, -1], (3, 1)))
    assert sorted(zip(sources, *moved.T, strict=True)) == [(0, 2, 4), (0, 4, 4), (1, 9, 4)]


@given(seeds)
def test_mirrored_shifts_keep_a_ragged_outline_evenly_filled(seed):
    rng = np.random.default_rng(seed)
    cells = simulate.poisson(0.05, window=simulate.ragged_window(rng=rng), rng=rng)
    points = np.column_stack([cells.x, cells.y])
    steps = np.tile(rng.uniform(-200, 200, 2), (len(points), 1))
    moved = mirrored(cells.window, points, steps)[1]
    assert cells.window.contains(*moved.T).all()
    before, after = (np.histogram2d(*each.T, 4, [(0, 1000)] * 2)[0] for each in (points, moved))
    assert (np.abs(after - before) < 12 * np.sqrt(before + 1)).all()
