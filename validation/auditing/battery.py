"""`audit`: is a test valid, and of any use?"""

import functools
import inspect
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from ...simulate.catalogue.real import pilot_tissue
from ...tissue import checks
from ...tissue.convert import CellsLike
from ..engine import replay, run_study
from ..running.pools import in_worker
from ..running.study import Study
from ..running.work import deadline
from . import design_scenarios, patient_scenarios, scenarios, verdicts
from .invariance import CHECKS, LENGTHS, Finding, check_invariance
from .scenarios import Scenario

_DESIGNS = {
    "paired change": design_scenarios.paired_change,
    "several groups": design_scenarios.several_groups,
    "change between arms": design_scenarios.change_between_arms,
    "continuous outcome": design_scenarios.continuous_outcome,
}
KINDS = {
    "colocalisation": scenarios.colocalisation,
    "zones": scenarios.zones,
    "mark association": scenarios.mark_association,
    "ligand-receptor": scenarios.ligand_receptor,
    "niche structure": scenarios.niche_structure,
    "group comparison": patient_scenarios.group_comparison,
    **_DESIGNS,
    "survival": patient_scenarios.survival,
    "independent rows": patient_scenarios.independent_rows,
}
# The question that a pilot's tissue is made for, in each kind that has a use for one.
_PILOT_QUESTIONS: dict[str | None, str] = {
    "colocalisation": "colocalisation",
    "zones": "zones",
    "mark association": "marks",
    "ligand-receptor": "ligand-receptor",
    "niche structure": "niches",
    **dict.fromkeys(["group comparison", *_DESIGNS], "colocalisation"),
}
WITHOUT_PILOT = (None, *(kind for kind in KINDS if kind not in _PILOT_QUESTIONS))


@dataclass(frozen=True, eq=False)
class Audit:
    """One test's audit. `table` has a row for each null, alternative and invariance check.

    On the scoreboard, a published test has the null that it was `designed_for`.
    """

    name: str
    kind: str | None
    alpha: float
    table: pd.DataFrame = field(repr=False)
    study: Study = field(repr=False)
    designed_for: str = ""

    @property
    def passed(self) -> bool:
        """Whether the test holds its level under every null, has power, and is invariant."""
        return bool(self.table["passed"].all())

    def answer(self) -> str:
        """The verdict, with its reasons."""
        return f"{self.name} {verdicts.in_words(self.table, self.alpha)}"

    def __str__(self) -> str:
        shown = self.table.drop(columns=["passed", "description", "note"])
        return f"{shown.to_string(index=False, float_format='%.3f', na_rep='')}\n{self.answer()}"


def audit(
    test: Callable[..., Any],
    *,
    kind: str | None = "colocalisation",
    replicates: int = 1000,
    seed: int = 0,
    **options: Any,
) -> Audit:
    """Measure a test's false-positive rate and power in named scenarios, and check invariance.

    Parameters
    ----------
    test
        `test(cells, rng=…)` returns a p-value or a result. The types are "A" and "B", and lengths
        are µm. Give it its lengths as keywords with defaults, such as `radius=20`, so that a
        change of units can be checked.
    kind
        "colocalisation", "zones", "mark association", "ligand-receptor", "niche structure",
        "group comparison", "paired change", "several groups", "change between arms", "continuous
        outcome", "survival" or "independent rows"; or None for only your own `scenarios`.
    replicates, seed
        For each scenario.
    options
        Those of `audit_together`: `scenarios`, `pilot`, `types`, `alpha`, `lengths` and `skip`;
        and those of `run_study`, such as `n_jobs` and `out`.

    Examples
    --------
    >>> from ecotone.validation import audit
    >>> result = audit(lambda table, rng: 1.0, kind="independent rows", replicates=20)
    >>> print(result.answer())
    The test fails: it has no power.
    """
    name = getattr(test, "__name__", "<").partition("<")[0] or "The test"
    return audit_together({name: test}, kind=kind, replicates=replicates, seed=seed, **options)[0]


def assert_passes_audit(test: Callable[..., Any], *, replicates: int = 200, **options: Any) -> None:
    """For a test suite: raise AssertionError, with the audit's table, unless `test` passes."""
    __tracebackhide__ = True
    result = audit(test, replicates=replicates, **options)
    if not result.passed:
        raise AssertionError(f"\n{result}")


def audit_together(
    tests: Mapping[str, Callable[..., Any]],
    *,
    kind: str | None = "colocalisation",
    replicates: int = 1000,
    seed: int = 0,
    scenarios: Iterable[Scenario] = (),
    pilot: CellsLike | None = None,
    types: Sequence[Hashable] | None = None,
    alpha: float = 0.05,
    lengths: Collection[str] = LENGTHS,
    skip: Collection[str] = (),
    **running: Any,
) -> list[Audit]:
    """`audit` for several named tests of one kind, on the same data.

    `scenarios` are added to the kind's own. So are a null and an alternative made from `pilot`
    images, in which `types` names the two to call A and B; without it, each replicate draws two
    common types. `lengths` names the tests' keywords that a change of units should scale, and
    `skip` any invariance checks that do not apply.
    """
    checks.number("alpha", alpha, 1e-4, 0.2)
    checks.whole("replicates", replicates, 5)
    for name, test in tests.items():
        try:
            inspect.signature(test).bind(None, rng=None)
        except TypeError as error:
            raise ValueError(f"{name} must be a function of (cells, rng=…): {error}.") from None
    for check in skip:
        checks.one_of("Each of skip", check, CHECKS)
    kind = None if kind is None else known_kind(kind)
    battery = _battery(kind, scenarios, pilot, types)

    def generate(rng: Any, scenario: str) -> Any:
        return battery[scenario].generate(rng=rng)

    grid = {"scenario": list(battery)}
    study = run_study(generate, tests, grid=grid, replicates=replicates, seed=seed, **running)
    summary, audits = study.summary(alpha), []
    for name, test in tests.items():
        rows = study.replicates[study.replicates["method"] == name]
        rates = verdicts.judge_rates(summary[summary["method"] == name], rows, battery, alpha)
        # These avoid any dataset on which a worker crashed or timed out.
        usable = rows[rows["error"].isna()].groupby("scenario").head(2)
        datasets = [
            replay(generate, {"scenario": scenario}, number, seed=seed)
            for scenario, number in zip(usable["scenario"], usable["replicate"], strict=True)
        ]
        findings = _invariance(test, datasets, running.get("timeout"), lengths, seed, skip)
        audits.append(Audit(name, kind, alpha, verdicts.with_findings(rates, findings), study))
    return audits


def _invariance(
    test: Callable[..., Any], datasets: list[Any], timeout: float | None, *options: Any
) -> dict[str, Finding]:
    if timeout is None:
        return check_invariance(test, datasets, *options)

    @functools.wraps(test)
    def timed(*arguments: Any, **keywords: Any) -> Any:
        with deadline(timeout):
            return test(*arguments, **keywords)

    found = in_worker(lambda own: check_invariance(timed, own, *options), datasets)
    return found or {"invariance": (False, "the test timed out or crashed on changed data")}


def known_kind(kind: str) -> str:
    """A kind's name, however its words are joined."""
    spelt = {" ".join(name.split("-")): name for name in KINDS}
    words = " ".join(str(kind).translate(str.maketrans("-–_", "   ")).split())
    checks.one_of("kind", spelt.get(words, kind), KINDS)
    return spelt[words]


def _battery(
    kind: str | None, added: Iterable[Scenario], pilot: Any, types: Sequence[Hashable] | None
) -> dict[str, Scenario]:
    if pilot is None and types is not None:
        raise ValueError("types names two types of a pilot. Add pilot=.")
    if pilot is not None and kind in WITHOUT_PILOT:
        raise ValueError(f"kind={kind!r} has no use for a pilot. Add scenarios= instead.")
    tissue = None if pilot is None else pilot_tissue(pilot, types, question=_PILOT_QUESTIONS[kind])
    found = [*(KINDS[kind](tissue) if kind else ()), *added]
    if not all(isinstance(each, Scenario) for each in found):
        raise ValueError("scenarios must be a list of Scenario(name, generate, null=…).")
    battery = {each.name: each for each in sorted(found, key=lambda each: not each.null)}
    if len(battery) < len(found):
        raise ValueError(f"Each scenario needs a name of its own: {[e.name for e in found]}.")
    if len({each.null for each in found}) < 2:
        raise ValueError("An audit needs a null scenario, and one with null=False.")
    return battery
