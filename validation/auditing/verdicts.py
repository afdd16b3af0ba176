"""From rates to verdicts."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy import special

from ..performance import highest_valid_rate
from .invariance import Finding
from .scenarios import Scenario

_FALSE_POWER = 0.01  # shared among the alternatives
_USEFUL_POWER = 4  # times alpha


def judge_rates(
    summary: pd.DataFrame, replicates: pd.DataFrame, battery: Mapping[str, Scenario], alpha: float
) -> pd.DataFrame:
    """A row for each scenario, from one test's rows of a study."""
    table = summary[["scenario", "n", "n_failed", "rejection_rate", "ci_low", "ci_high"]]
    null = np.array([battery[name].null for name in table["scenario"]])
    n, rate = table["n"].to_numpy(), table["rejection_rate"].fillna(0).to_numpy()
    liberal = rate > highest_valid_rate(alpha, n)
    # The chance that an exact test rejects this often.
    chance = special.bdtrc(np.rint(rate * n) - 1, n, alpha)
    detects = (chance <= _FALSE_POWER / (~null).sum()) & (rate >= _USEFUL_POWER * alpha)
    silent = table["n_failed"].to_numpy() > n
    verdict = np.select(
        [null & liberal, silent, null, detects],
        ["liberal", "no answer", "holds", "detects"],
        "weak",
    )
    has_power = (verdict == "detects").any()
    errors = replicates.dropna(subset="error").groupby("scenario")["error"]
    return table.assign(
        check=np.where(null, "level", "power"),
        verdict=verdict,
        passed=np.isin(verdict, ["holds", "detects"]) | ((verdict == "weak") & has_power),
        description=[battery[name].description for name in table["scenario"]],
        note=table["scenario"].map(errors.agg(lambda texts: texts.mode()[0]).to_dict()).fillna(""),
    )


def with_findings(rates: pd.DataFrame, findings: Mapping[str, Finding]) -> pd.DataFrame:
    """The whole table."""
    words = {True: "holds", False: "changes", None: "not checked"}
    rows = [
        {"check": "invariance", "scenario": name, "verdict": words[kept]}
        | {"passed": kept is not False, "description": "", "note": note}
        for name, (kept, note) in findings.items()
    ]
    table = pd.concat([rates, pd.DataFrame(rows)], ignore_index=True)
    table = table.astype({"n": "Int64", "n_failed": "Int64", "passed": bool})
    return table[["check", *table.columns.drop("check")]]


def in_words(table: pd.DataFrame, alpha: float) -> str:
    """The end of a sentence that starts with the test's name."""
    rates = {check: table.loc[table["check"] == check] for check in ("level", "power")}
    if table["passed"].all():
        n, highest = int(rates["level"]["n"].min()), rates["level"]["rejection_rate"].max()
        words = (
            f"passes: its highest false-positive rate was {highest:.1%} at a nominal "
            f"{100 * alpha:g}%, and its power {rates['power']['rejection_rate'].min():.0%} to "
            f"{rates['power']['rejection_rate'].max():.0%}."
        )
        least_liberal = highest_valid_rate(alpha, n) + 1 / n
        if least_liberal > 1.5 * alpha:
            words += f" With {n:,} replicates, only {least_liberal:.0%} or more would fail."
        return words
    failed = dict(list(table[~table["passed"]].groupby("verdict")))
    reasons = []
    if "liberal" in failed:
        worst = failed["liberal"].sort_values("rejection_rate", ascending=False)
        places = [f"{row.scenario} ({row.rejection_rate:.0%})" for row in worst.itertuples()]
        reasons.append(f"it gives too many false positives with {', '.join(places)}")
    if "weak" in failed:
        reasons.append("it has no power")
    if "no answer" in failed:
        rows = failed["no answer"]
        places = ["any scenario"] if len(rows) == table["n"].count() else list(rows["scenario"])
        cause = rows["note"].iloc[0].rstrip(".")
        reasons.append(f"it seldom answers with {', '.join(places)} ({cause})")
    if "changes" in failed:
        places = [f"{row.scenario} ({row.note})" for row in failed["changes"].itertuples()]
        reasons.append(f"it is not invariant: {', '.join(places)}")
    return f"fails: {'; '.join(reasons)}."
