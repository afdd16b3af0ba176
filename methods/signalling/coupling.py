"""The two nulls for a ligand and a receptor at the ends of links."""

import functools

import numpy as np

from ...tissue.arrays import Array, Floats, Ints
from ...tissue.compiled import kernel, over_threads
from ..colocalisation.label_shift import reliability
from ..inference.patients import across_patients
from ..inference.resampling import Draws, Evidence, pooled_evidence
from ..nulls.labels import draw_seeds, shuffle
from ..nulls.pieces import by_patient
from .autocorrelation import Lags
from .expression import Expression, Links

_SHUFFLES_PER_SEED = 32


def shuffle_cells(
    links: list[Links], data: Expression, pairs: Ints, n_draws: int, rng: np.random.Generator
) -> Evidence:
    """The default: keep the links, and shuffle each gene in turn among its own type's cells.

    That is exact for genes that vary from cell to cell, however sparse. For smooth genes the
    observed score is first shrunk by the variance that their smoothness adds.
    """
    patients = [[links[place] for place in own] for own in by_patient([k.piece for k in links])]

    def draw(own: list[Links], tests: Ints, n: int) -> Draws:
        # A patient's pieces share their seeds, so repeating an image adds no evidence.
        seeds, sums = _seeds(n, rng), np.zeros((len(tests), 2, 1 + n))
        for each in own:
            places = [(each.piece.x[cells], each.piece.y[cells]) for cells in each.members]
            lags = [Lags.of(x, y, each.radius / 1.5) for x, y in places]
            for test, pair in enumerate(pairs[tests]):
                values = [data.residuals(each, side, pair[side]) for side in (0, 1)]
                for side in (0, 1):
                    weights = data.adjust(each, side, each.partner_sums(side, values[1 - side]))
                    found = _products(weights, values[side], seeds, n)
                    found[0] = lags[side].shrink(values[side], weights, each.n_linked(side))
                    sums[test, side] += found
        return Draws(sums[..., 0], sums[..., 0], sums[..., 1:])

    typical = np.array([np.mean([len(each) for each in own]) for own in patients])
    weights = np.outer(reliability(typical), np.ones(len(pairs)))
    draws = [functools.partial(draw, own) for own in patients]
    return across_patients(draws, weights, n_draws, ways=2)


def shuffle_ends(
    links: list[Links], data: Expression, pairs: Ints, n_draws: int, rng: np.random.Generator
) -> Evidence:
    """Monkeybread's: shuffle the receptor ends among the links."""

    def draw(tests: Ints, n: int) -> Draws:
        totals = np.zeros((len(tests), 1 + n))
        for each in links:
            seeds = _seeds(n, rng)
            totals += [_products(*data.roots(each, pair), seeds, n) for pair in pairs[tests]]
        return Draws.of(totals / max(sum(map(len, links)), 1))

    evidence = pooled_evidence(draw, len(pairs), n_draws)
    if not links:
        evidence.tails[:] = np.nan
    return evidence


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
