"""The two nulls for a ligand and a receptor at the ends of links."""

import functools
import math

import numpy as np

from ...tissue.arrays import Array, Floats, Ints
from ...tissue.compiled import kernel, over_threads
from ..inference.effects import Effect
from ..inference.families import Family, reliability
from ..inference.findings import Assessment, weigh
from ..inference.options import Options
from ..inference.resampling import Evidence
from ..nulls.permutation import draw_seeds, shuffle
from ..nulls.pieces import by_patient, image_counts, patient_sums
from .autocorrelation import Lags, shrink
from .expression import Expression, Links

_SHUFFLES_PER_SEED = 32
_NO_ANSWER = "The ligand or the receptor does not vary over enough linked cells."


def shuffle_cells(
    links: list[Links], data: Expression, pairs: Ints, options: Options
) -> Assessment:
    """The default: keep the links, and shuffle a gene among its own type's cells.

    That is exact for genes that vary from cell to cell, however sparse. Smooth genes vary more.
    Between patients that shows by itself. Within images, each gene is shuffled in turn, and the
    observed score is first shrunk by the variance that its smoothness adds.
    """
    pieces = [each.piece for each in links]
    patients = by_patient(pieces)
    smooth = options.about != "patients"
    measured = np.stack([_measure(each, data, pairs, smooth) for each in links], axis=1)
    covariance, norm, *_ = measured
    variances = measured[2:4]
    inflations = measured[4:]
    usable = variances.min(axis=0) > 0

    def sample(side: int, patient: int, tests: Ints, n: int, seed: int) -> Floats:
        # A patient's pieces share their seeds, so repeating an image adds no evidence.
        seeds = _seeds(n, np.random.default_rng(seed))
        moments = np.zeros((4, len(tests), 1 + n))
        for place in patients[patient]:
            each = links[place]
            for slot in np.flatnonzero(usable[place, tests]):
                test = tests[slot]
                values = [data.residuals(each, end, pairs[test, end]) for end in (0, 1)]
                partners = data.adjust(each, side, each.partner_sums(side, values[1 - side]))
                found = _products(partners, values[side], seeds, n)
                if smooth:
                    sd = math.sqrt(variances[side, place, test])
                    inflation = inflations[side, place, test]
                    found[0] = sd * shrink(found[0] / sd, inflation, each.n_linked(side))
                moments[0, slot] += found
                moments[1, slot] += variances[side, place, test]
        return moments

    n_images = image_counts(pieces, usable)
    typical = patient_sums(pieces, usable * np.array([[float(len(k))] for k in links])) / n_images
    weights = 1 / (n_images * np.sqrt(np.where(typical > 0, typical, np.inf)))
    sides = [functools.partial(sample, side) for side in (0, 1)]
    family = Family(sides[0], sides, weights, reliability(typical))
    covariance, norm, variance = (
        patient_sums(pieces, usable * each)
        for each in (covariance, norm, (variances * inflations).max(axis=0))
    )
    rho = np.clip(covariance / np.maximum(norm, 1e-300), -0.9999, 0.9999)
    variance /= np.maximum(norm, 1e-150) ** 2
    effect = Effect.of_means(np.arctanh(rho), variance, np.sqrt(typical), "correlation")
    n_cells = usable * np.array([[each.n_linked(0) + each.n_linked(1)] for each in links])
    return Assessment(weigh(family, options), effect, pieces, n_cells, _NO_ANSWER)


def _measure(links: Links, data: Expression, pairs: Ints, smooth: bool) -> Floats:
    """For each pair (columns): the covariance over links and what it would be at a correlation of
    1, its variance with each side shuffled, and what that side's smoothness multiplies this by."""
    measured = np.ones((6, len(pairs)))
    places = [(links.piece.x[cells], links.piece.y[cells]) for cells in links.members]
    lags = [Lags.of(x, y, links.radius / 1.5) for x, y in places if smooth]
    for test, pair in enumerate(pairs):
        values = [data.residuals(links, side, pair[side]) for side in (0, 1)]
        squares = [links.partner_sums(1 - side, values[side] ** 2).sum() for side in (0, 1)]
        measured[1, test] = math.sqrt(math.prod(squares))
        for side in (0, 1):
            partners = data.adjust(links, side, links.partner_sums(side, values[1 - side]))
            measured[0, test] = (partners * values[side]).sum()
            measured[2 + side, test] = np.square(values[side]).mean() * np.square(partners).sum()
            if smooth:
                measured[4 + side, test] = lags[side].inflation(values[side], partners)
    return measured


def shuffle_ends(links: list[Links], data: Expression, pairs: Ints, options: Options) -> Assessment:
    """Monkeybread's: shuffle the receptor ends among the links."""
    rng = np.random.default_rng(options.rng)

    def draw(tests: Ints, n: int) -> Floats:
        totals = np.zeros((len(tests), 1 + n))
        for each in links:
            seeds = _seeds(n, rng)
            totals += [_products(*data.roots(each, pair), seeds, n) for pair in pairs[tests]]
        return totals[:, None] / sum(map(len, links))

    draws = draw(np.arange(len(pairs)), options.n_resamples)
    evidence = Evidence.drawn(draws, np.ones(len(pairs), np.bool_), draw)
    ones = np.ones((1, len(pairs)))
    effect = Effect.of_means(draws[:, :, 0].T, draws[..., 1:].var(axis=-1).T, ones, "difference")
    n_cells = np.array([[each.n_linked(0) + each.n_linked(1)] * len(pairs) for each in links])
    return Assessment(evidence, effect, [each.piece for each in links], n_cells, _NO_ANSWER)


def _seeds(n_draws: int, rng: np.random.Generator) -> Array:
    return draw_seeds(-(-n_draws // _SHUFFLES_PER_SEED), rng)


def _products(fixed: Floats, moved: Floats, seeds: Array, n_draws: int) -> Floats:
    """Σ fixed × moved, as given and then with `moved` shuffled."""
    work = functools.partial(_shuffled_products, fixed, moved, seeds)
    shuffled = over_threads(work, len(seeds), 2 * _SHUFFLES_PER_SEED * len(fixed))
    return np.concatenate([[(fixed * moved).sum()], *shuffled])[: 1 + n_draws]


@kernel
def _shuffled_products(fixed: Floats, moved: Floats, seeds: Array, start: int, stop: int) -> Floats:
    totals, state = np.empty((stop - start) * _SHUFFLES_PER_SEED), np.empty(1, np.uint64)
    for block in range(stop - start):
        state[0], values = seeds[start + block], moved.copy()
        for draw in range(_SHUFFLES_PER_SEED):
            shuffle(values, state)
            total = 0.0
            for i in range(len(fixed)):
                total += fixed[i] * values[i]
            totals[block * _SHUFFLES_PER_SEED + draw] = total
    return totals
