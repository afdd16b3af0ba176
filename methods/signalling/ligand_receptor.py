"""Is a ligand in one type's cells high where a receptor is high in their neighbours?"""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...tissue import checks
from ...tissue.arrays import Floats, Ints, Seed
from ...tissue.convert import CellsLike, aligned
from ..colocalisation.wording import length_in_words
from ..inference.findings import ESTIMATE, INTERVAL, Assessment, Findings, result_fields
from ..inference.options import About, Alternative, Method, Options, as_setting
from ..inference.resampling import choose_tail
from ..inference.results import TestResult
from ..nulls.fragments import split_fragments
from ..nulls.pieces import Piece, Within, prepare, region_labels
from .coupling import shuffle_cells, shuffle_ends
from .expression import Expression, Links

_NO_LINKS = "No cells of the two types are within the radius."
_NO_SCORE = "Expression is negative, so only the score, which takes its root, is missing."
_SENTENCES = {
    "calibrated": f"{{ligand}} in {{a}} cells has a rank correlation of {ESTIMATE} {INTERVAL} with "
    "{receptor} in the {b} cells within {radius}",
    "published": "{ligand} in {a} cells and {receptor} in the {b} cells within {radius} have a "
    f"score of {ESTIMATE} {INTERVAL}",
}
_NULLS = {
    "calibrated": "Given {given}, {ligand} in {a} and "
    "{receptor} in {b} are independent. Each may vary smoothly.",
    "published": "Every pairing of the linked {a} and {b} cells is equally likely.",
}


def ligand_receptor_test(
    cells: CellsLike,
    a: Hashable,
    b: Hashable,
    ligand: Any,
    receptor: Any,
    *,
    radius: float,
    method: Method = "calibrated",
    alternative: Alternative = "greater",
    depth: Any = "auto",
    covariates: Any = None,
    within: Within = None,
    about: About = None,
    n_resamples: int = 999,
    rng: Seed = None,
) -> TestResult:
    """Test whether `ligand` in `a` cells goes with `receptor` in the `b` cells within `radius`.

    Parameters
    ----------
    a, b
        The types that send and receive.
    ligand, receptor
        Names of columns or of an AnnData's variables, or a value for each cell.
    method
        The default keeps the links, shuffles each gene in turn among its own type's cells, and
        allows for how smooth it is. "published" is Monkeybread's shuffle of the links' ends.
    depth
        Each cell's total counts, which the default adjusts for: a name, values or None. "auto"
        takes a column such as `total_counts` or `nCount_RNA`, or else an AnnData's row sums, less
        the genes tested. ``settings["depth"]`` records what was used.
    covariates
        Names, or a table, of any other factors that both genes may share. A smooth shared factor
        that is left out looks just like signalling.
    cells, radius, alternative, within, about, n_resamples, rng
        As in `colocalisation_test`.

    Returns
    -------
    TestResult
        `estimate` is the correlation over links of the genes' adjusted ranks. For "published" it
        is Monkeybread's score: the mean over links of √(ligand × receptor).

    Examples
    --------
    >>> from ecotone import methods, simulate
    >>> cells = simulate.scenario("random", rng=0)
    >>> cells = simulate.add_ligand_receptor(cells, "A", "B", coupling=1, rng=0)
    >>> result = methods.ligand_receptor_test(cells, "A", "B", "ligand", "receptor", radius=20)
    >>> result.ci_low > 0
    True
    """
    options = Options(method, alternative, n_resamples, rng, about)
    radius = checks.positive("radius", radius)
    data = Expression.read(cells, [ligand, receptor], depth, covariates, method)
    cells, pieces = prepare(cells, radius, within)
    options = options.settled(cells)
    links = _links(pieces, cells.type_code(a, "a"), cells.type_code(b, "b"), radius, method)
    names = {"ligand": ligand, "receptor": receptor}
    names = {role: gene if np.ndim(gene) == 0 else f"the {role}" for role, gene in names.items()}
    names = {"a": a, "b": b} | names
    given = ["the cells' places"]
    given += [] if data.depth is None else ["their depth"]
    given += ["the covariates"] if data.covariates.size else []
    null = _NULLS[method].format(**names, given=" and ".join(given))
    sentence = _SENTENCES[method].format(**names, radius=length_in_words(cells, radius))
    settings = names | {"radius": radius, "within": as_setting(within)}
    settings |= {"depth": data.depth_source, "covariates": as_setting(covariates)}
    if not links:
        described = ((set[int](), 0), null, sentence, options.settings(**settings))
        return TestResult(
            **result_fields(Findings.blank(1, _NO_LINKS), np.empty(0), cells, *described)
        )
    assessed = _assess(links, data, np.array([[0, 1]]), options)
    return assessed.result(cells, options, null, sentence, **settings)


def ligand_receptor(
    cells: CellsLike,
    a: Hashable,
    b: Hashable,
    pairs: Sequence[tuple[Hashable, Hashable]] | pd.DataFrame,
    *,
    radius: float,
    by: Within = None,
    method: Method = "calibrated",
    alternative: Alternative = "greater",
    depth: Any = "auto",
    covariates: Any = None,
    about: About = None,
    n_resamples: int = 999,
    fdr: float = 0.05,
    rng: Seed = None,
) -> pd.DataFrame:
    """`ligand_receptor_test` for many (ligand, receptor) pairs, with q-values.

    Parameters
    ----------
    pairs
        The names of each ligand and its receptor.
    by
        Niches, as `within` takes them, each of which gets rows of its own.
    fdr
        As in `colocalisation`.
    cells, a, b, radius, method, alternative, depth, covariates, about, n_resamples, rng
        As in `ligand_receptor_test`.

    Returns
    -------
    DataFrame
        `score` is Monkeybread's, over `n_links`. `estimate` is that of `ligand_receptor_test`, and
        the rest is as in `colocalisation`.
    """
    options = Options(method, alternative, n_resamples, rng, about, fdr)
    radius = checks.positive("radius", radius)
    named = np.asarray(pairs, object)
    if named.ndim != 2 or named.shape[1] != 2 or len(named) == 0:
        raise ValueError(f"pairs must hold (ligand, receptor) pairs, not shape {named.shape}.")
    codes, genes = pd.factorize(named.ravel())
    codes = codes.reshape(-1, 2)
    data = Expression.read(cells, list(genes), depth, covariates, method)
    tissue, pieces = prepare(cells, radius, by)
    options = options.settled(tissue)
    types = tissue.type_code(a, "a"), tissue.type_code(b, "b")
    niches, names = np.zeros(len(tissue), np.int64), list[Hashable]([None])
    if by is not None:
        niches, names = region_labels(tissue, aligned(cells, by, "by"), "by")
    found = Findings.blank(len(names) * len(named), _NO_LINKS)
    n_links = np.zeros(len(found.pvalue), np.int64)
    scores = np.full(len(found.pvalue), np.nan)
    parts = []
    for niche, rows in enumerate(np.arange(len(scores)).reshape(len(names), -1)):
        own = [piece for piece in pieces if niches[piece.rows[0]] == niche]
        if links := _links(own, *types, radius, method):
            n_links[rows] = sum(map(len, links))
            scores[rows] = _score_sums(links, data, codes) / n_links[rows]
            parts.append((rows, assessed := _assess(links, data, codes, options)))
            found.pvalue[rows] = choose_tail(assessed.evidence.tails.max(axis=-1), alternative)
    for rows, assessed in parts:
        found.fill(rows, assessed.findings(options, found.pvalue, rows))
    found.reason[np.isnan(scores) & (found.reason == "")] = _NO_SCORE
    columns: dict[str, Any] = {}
    if by is not None:
        columns["niche"] = [name for name in names for _ in named]
    columns["ligand"], columns["receptor"] = np.tile(named, (len(names), 1)).T
    columns |= {"n_links": n_links, "score": scores}
    settings = options.settings(a=a, b=b, radius=radius, by=as_setting(by), fdr=fdr)
    settings |= {"depth": data.depth_source, "covariates": as_setting(covariates)}
    table = found.table(columns, settings, ("positive", "negative"))
    # A score is never negative, so it has no direction.
    return table.drop(columns="direction") if method == "published" else table


def _links(pieces: list[Piece], a: int, b: int, radius: float, method: str) -> list[Links]:
    pieces = pieces if method == "published" else split_fragments(pieces, radius)
    return [each for piece in pieces if len(each := Links.between(piece, a, b, radius))]


def _assess(links: list[Links], data: Expression, pairs: Ints, options: Options) -> Assessment:
    test = shuffle_ends if options.method == "published" else shuffle_cells
    return test(links, data, pairs, options)


def _score_sums(links: list[Links], data: Expression, pairs: Ints) -> Floats:
    sums = [[np.multiply(*data.roots(each, pair)).sum() for each in links] for pair in pairs]
    return np.asarray(np.sum(sums, axis=1))
