"""Is a ligand in one type's cells high where a receptor is high in their neighbours?"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ...tissue import checks
from ...tissue.arrays import Array, Floats, Ints, Seed
from ...tissue.convert import CellsLike, aligned
from ..inference.multiplicity import benjamini_hochberg
from ..inference.resampling import (
    Alternative,
    Evidence,
    Method,
    TableOptions,
)
from ..inference.results import TestResult
from ..nulls.pieces import Within, prepare, region_labels
from .coupling import shuffle_cells, shuffle_ends
from .expression import Expression, Links

_NULLS = {
    "calibrated": "Given the cells' places, the depth and any covariates, {ligand} in {a} and "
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
    n_resamples: int = 999,
    rng: Seed = None,
) -> TestResult:
    """Test whether `ligand` in `a` cells goes with `receptor` in the `b` cells within `radius`.

    Parameters
    ----------
    ligand, receptor
        Names of columns or of an AnnData's variables, or a value for each cell.
    method
        The default keeps the links, shuffles each gene in turn among its own type's cells, and
        allows for how smooth it is. "published" is Monkeybread's shuffle of the links' ends.
    depth
        Each cell's total counts, which the default adjusts for: a name, values or None. "auto"
        takes a column `total_counts`, or else an AnnData's row sums, less the genes tested.
    covariates
        Names, or a table, of any other factors that both genes may share. A smooth shared factor
        that is left out looks just like signalling.

    Returns
    -------
    TestResult
        `estimate` is Monkeybread's score: the mean over links of √(ligand × receptor).
    """
    options = TableOptions(method, alternative, n_resamples, 1, rng)
    data = Expression.read(cells, [ligand, receptor], depth, covariates, method)
    names = {"ligand": ligand, "receptor": receptor}
    names = {role: gene if np.ndim(gene) == 0 else f"the {role}" for role, gene in names.items()}
    tests = _Tests.run(cells, a, b, data, np.array([[0, 1]]), radius, within, None, options)
    pvalue, way = (
        tests.evidence.pvalues(alternative)[0],
        tests.evidence.deciding_way(alternative)[0],
    )
    answered = not np.isnan(pvalue)
    return TestResult(
        statistic=float(tests.evidence.first.upper[0, way]) if answered else np.nan,
        pvalue=float(pvalue),
        estimate=float(tests.scores[0]),
        null_distribution=tests.evidence.first.null[0, way] if answered else np.empty(0),
        method=method,
        null=_NULLS[method].format(a=a, b=b, **names),
        alternative=alternative,
        reason="" if answered else tests.reason,
        left_out=tests.left_out,
    )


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
    n_resamples: int = 999,
    fdr: float = 0.05,
    rng: Seed = None,
) -> pd.DataFrame:
    """`ligand_receptor_test` for many (ligand, receptor) pairs, with q-values.

    `by` gives niches, as `within` does, each of which gets rows of its own.
    """
    options = TableOptions(method, alternative, n_resamples, fdr, np.random.default_rng(rng))
    named = np.asarray(pairs, object)
    if named.ndim != 2 or named.shape[1] != 2 or len(named) == 0:
        raise ValueError(f"pairs must hold (ligand, receptor) pairs, not shape {named.shape}.")
    codes, genes = pd.factorize(named.ravel())
    data = Expression.read(cells, list(genes), depth, covariates, method)
    tissue = prepare(cells, None, marks=[by] if isinstance(by, str) else ())[0]
    niches, names = (
        (None, [None]) if by is None else region_labels(tissue, aligned(cells, by, "by"), "by")
    )
    pvalues, parts = np.full(len(names) * len(named), np.nan), []
    for code, name in enumerate(names):
        only = None if niches is None else niches == code
        tests = _Tests.run(tissue, a, b, data, codes.reshape(-1, 2), radius, only, only, options)
        rows = code * len(named) + np.arange(len(named))
        pvalues[rows] = tests.evidence.pvalues(alternative)
        parts.append((name, tests, rows))
    for _, tests, rows in parts:
        pvalues = tests.evidence.table_pvalues(pvalues, rows, rows, alternative, fdr)
    qvalues = benjamini_hochberg(pvalues)
    tables = [
        pd.DataFrame(
            ({} if by is None else {"niche": [name] * len(named)})
            | {"ligand": named[:, 0], "receptor": named[:, 1], "n_links": tests.n_links}
            | {"estimate": tests.scores, "pvalue": pvalues[rows], "qvalue": qvalues[rows]}
            | {"reason": np.where(np.isnan(pvalues[rows]), tests.reason, "")}
        )
        for name, tests, rows in parts
    ]
    return pd.concat(tables, ignore_index=True)


@dataclass(frozen=True)
class _Tests:
    evidence: Evidence
    scores: Floats
    n_links: int
    left_out: tuple[Hashable, ...]

    @property
    def reason(self) -> str:
        if self.n_links == 0:
            return "No cells of the two types are within the radius."
        return "The ligand or the receptor does not vary over enough linked cells."

    @classmethod
    def run(
        cls,
        cells: CellsLike,
        a: Hashable,
        b: Hashable,
        data: Expression,
        pairs: Ints,
        radius: float,
        within: Within,
        only: Array | None,
        options: TableOptions,
    ) -> "_Tests":
        radius, rng = checks.positive("radius", radius), np.random.default_rng(options.rng)
        cells, pieces = prepare(cells, radius, within)
        codes = cells.type_code(a, "a"), cells.type_code(b, "b")
        found = [
            Links.between(p, *codes, radius) for p in pieces if only is None or only[p.rows[0]]
        ]
        links = [each for each in found if len(each)]
        n_links = sum(len(each) for each in links)
        totals = [
            sum(np.multiply(*data.roots(each, pair)).sum() for each in links) for pair in pairs
        ]
        test = shuffle_ends if options.method == "published" else shuffle_cells
        used = {each.piece.sample for each in links}
        return cls(
            test(links, data, pairs, options.n_resamples, rng),
            np.array(totals, float) / (n_links or np.nan),
            n_links,
            tuple(name for code, name in enumerate(cells.samples) if code not in used),
        )
