import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from ecotone.methods.inference import patients, permutation
from ecotone.methods.inference.multiplicity import benjamini_hochberg
from ecotone.methods.inference.resampling import Draws, pooled_evidence, resampling_pvalue
from ecotone.methods.nulls.pieces import prepare
from ecotone.methods.nulls.shift_frames import ShiftFrame, draw_shifts, shifted_sums
from ecotone.tissue.spatial.mask import Raster
from ecotone.validation.strategies import cell_tables, seeds


@pytest.mark.parametrize(("side", "p"), [("greater", 1), ("less", 0.01), ("two-sided", 0.02)])
def test_a_value_below_every_draw(side, p):
    assert resampling_pvalue(0.0, np.arange(1.0, 100), side) == p


def test_floating_point_ties_count_also_around_zero():
    assert resampling_pvalue((0.1 + 0.2) + 0.3, np.full(9, (0.3 + 0.2) + 0.1), "greater") == 1
    assert resampling_pvalue(0.1 + 0.2 - 0.3, np.array([0.0, 0, 1]), "greater") == 1


def test_missing_pvalues_are_not_tests():
    qvalues = benjamini_hochberg(np.array([0.01, np.nan, 0.04, 0.03]))
    np.testing.assert_allclose(qvalues, [0.03, np.nan, 0.04, 0.04])


@given(cell_tables(max_samples=1), st.sampled_from([1, 3, 9, 31]), st.integers(1, 150), seeds)
def test_shifted_sums_equal_brute_force(frame, n_fields, n_shifts, seed):
    rng, piece = np.random.default_rng(seed), prepare(frame, 15)[1][0]
    shift_frame, shifts = ShiftFrame.around(piece.index, 15.0), draw_shifts(n_shifts, rng)
    height, width = shift_frame.mask.shape
    fields = shift_frame.blank_fields(n_fields)
    fields[:, :width] = rng.integers(256, size=fields[:, :width].shape)
    fields[:, :width] *= shift_frame.mask[..., None]
    sums, squares = shifted_sums(shift_frame, fields, piece.type_codes, 4, shifts)
    members = np.eye(4, dtype=int)[piece.type_codes].T
    for k, (down, across) in enumerate(shift_frame.steps(shifts)):
        rows, columns = shift_frame.rows + down, shift_frame.columns + across
        on = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
        values = fields[rows[on], columns[on]].astype(int)
        assert np.array_equal(sums[k], members[:, on] @ values)
        assert np.array_equal(squares[k], members[:, on] @ values**2)


def test_shifted_sums_do_not_overflow():
    raster = Raster(0, 0, 1, (3, 3))
    frame = ShiftFrame(
        raster, None, None, np.ones((3, 3), bool), *np.ones((2, 100_000), int), 1.0, 0.0, 1.0
    )
    fields = frame.blank_fields(1)
    fields[1, 1] = 255
    _, squares = shifted_sums(frame, fields, np.zeros(100_000, int), 1, np.zeros((1, 2)))
    assert (squares == 255**2 * 100_000).all()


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


def combine(scores, null):
    def patient(score):
        value = np.full((1, 1), float(score))
        return lambda tests, n: Draws(value, value, null((1, 1, n)))

    evidence = patients.across_patients(list(map(patient, scores)), np.ones((len(scores), 1)), 9999)
    return evidence.pvalues("greater")[0]


def test_few_patients_combine_their_nulls():
    p = combine([1, 0.5, 1.5], np.random.default_rng(0).standard_normal)
    assert p == pytest.approx(stats.norm.sf(3 / np.sqrt(3)), abs=0.01)


def test_one_striking_patient_cannot_carry_a_cohort():
    scores = [30, 0.1, -0.4, 0.3, -0.2, 0]
    p = combine(scores, np.random.default_rng(0).standard_normal)
    assert p == pytest.approx(stats.ttest_1samp(scores, 0, alternative="greater").pvalue, abs=0.01)


def test_a_slight_trend_that_all_patients_share_is_no_finding():
    scores = 0.15 + stats.norm.ppf(np.linspace(0.01, 0.99, 400))
    assert stats.ttest_1samp(scores, 0, alternative="greater").pvalue < 0.001
    assert combine(scores, np.random.default_rng(0).standard_normal) > 0.1


def test_a_test_made_two_ways_must_pass_both():
    def draw(tests, n):
        observed = np.array([[1000.0, 49.5]])
        return Draws(observed, observed, np.tile(np.arange(n), (1, 2, 1)))

    assert pooled_evidence(draw, 1, 99).pvalues("greater") == pytest.approx([0.5])


def test_patients_who_agree_by_chance_are_judged_by_their_skewed_nulls():
    p = combine([1.8] * 6, np.random.default_rng(0).standard_exponential)
    excess = 6 * 0.8 / np.sqrt(1 + 6 * patients.SHARED_BIAS**2)
    assert p == pytest.approx(stats.gamma(6).sf(6 + excess), abs=0.005)
