"""Does the test suite notice deliberate faults in the statistics? Each is planted in a copy.

The suite must pass beforehand.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
FOLDERS = "tissue", "methods", "simulate", "validation", "plot", "cli"
# For each source file and the tests that should catch them: {fault: (right text, wrong text)}.
FAULTS = {
    ("methods/inference/resampling.py", "inference"): {
        "a dropped +1": ("(1 + extremes) / (1 + n_draws)", "extremes / n_draws"),
        "swapped tails": ("greater, less = np.maximum(", "less, greater = np.maximum("),
        "a two-sided p not doubled": ("2 * np.minimum(greater, less)", "np.minimum(greater, less)"),
        "ties not counted": ("_TIE_TOLERANCE = 1e-11", "_TIE_TOLERANCE = 0.0"),
        "either way may reject": (
            "return np.asarray(tails.max(axis=-1))",
            "return np.asarray(tails.min(axis=-1))",
        ),
    },
    ("methods/inference/multiplicity.py", "inference"): {
        "no correction for multiplicity": ("fdrcorrection(pvalues[tested])[1]", "pvalues[tested]"),
    },
    ("methods/nulls/pieces.py", "colocalisation"): {
        "pairs across samples": ("[cells.sample_rows[sample]]", "[np.arange(len(cells))]"),
        "images as patients": (
            "len(cells.types), sample, patient,",
            "len(cells.types), sample, sample,",
        ),
    },
    ("methods/inference/patients.py", "inference"): {
        "no spread between patients": ("_USUAL_VARIANCE = 2.0", "_USUAL_VARIANCE = 1e9"),
        "chance agreement believed": ("_LEAST_VARIANCE = 0.1", "_LEAST_VARIANCE = 0.0"),
    },
    ("methods/inference/effects.py", "inference"): {
        "no design effect": ("self.variance * design_effect", "self.variance"),
    },
    ("methods/colocalisation/contrasts.py", "fold"): {
        "centres among their own reference": ("own * compared[centre, field]", "0"),
    },
    ("methods/cohorts/groups.py", "groups"): {
        "residuals not scaled by leverage": ("** (1 + cautious)", "** cautious"),
        "no degree of freedom given up": ("df[own] - 1, 0.5", "df[own], 0.5"),
    },
    ("methods/inference/ranks.py", "ranks_and_fdr"): {
        "n − 1 degrees of freedom for ρ": ("(n - 2) / 2", "(n - 1) / 2"),
    },
    ("methods/inference/strimmer.py", "ranks_and_fdr"): {
        "q-values without the null share": ("_ratio(share * p,", "_ratio(p,"),
    },
    ("methods/colocalisation/two_by_two.py", "neighbourhoods"): {
        "an inverted odds ratio": (
            "(a * d / n).sum(axis=0) / (b * c / n)",
            "(b * c / n).sum(axis=0) / (a * d / n)",
        ),
        "a 90% interval for 95%": ("ndtri(0.975)", "ndtri(0.95)"),
    },
    ("methods/inference/extreme_ranks.py", "envelopes"): {
        "a two-sided envelope with one side": (
            "alternative, np.abs(ranks))",
            "alternative, ranks)",
        ),
    },
    ("methods/colocalisation/pair_counts.py", "colocalisation"): {
        "a cell as its own neighbour": ("row[codes[i]] -= 1", "row[codes[i]] -= 0"),
        "n² for n(n − 1) in the mean": ("np.maximum(n * (n - 1), 1)", "np.maximum(n * n, 1)"),
    },
    ("methods/signalling/coupling.py", "ligand_receptor"): {
        "no allowance for smooth genes": ("found[0] = sd * shrink", "_ = shrink"),
    },
    ("methods/pair_correlation/k_function.py", "pair_correlation"): {
        "n² for n(n − 1) in K": (" - np.array_equal(centres, neighbours))", ")"),
    },
    ("methods/pair_correlation/pcf.py", "pair_correlation"): {
        "discs for annuli": (
            "discs[:, len(radii) :] - discs[:, : len(radii)]",
            "discs[:, len(radii) :]",
        ),
    },
    ("methods/pair_correlation/rings.py", "pair_correlation"): {
        "annuli closed outside": ("(radii + width) * (1 - TIE", "(radii + width) * (1 + TIE"),
    },
    ("tissue/spatial/densities.py", "niches"): {
        "a kernel over 2πr": ("sums /= 2 * math.pi * radius**2", "sums /= 2 * math.pi * radius"),
    },
    ("methods/niches/structure.py", "niches"): {
        "two tests without Bonferroni": (
            "pvalues * shares.sum() / np.maximum(shares, 1e-9)",
            "pvalues",
        ),
    },
    ("methods/simplex/t_ratio.py", "simplex"): {
        "a volume without its factorial": (" / math.factorial(d)", ""),
        "columns never shuffled": ("pvalue=max(pvalues)", "pvalue=pvalues[0]"),
    },
    ("methods/survival/risk_sets.py", "survival"): {
        "no correction for tied deaths": ("(at_risk - deaths) / (at_risk - 1) * spread", "spread"),
    },
    ("methods/survival/logrank.py", "survival"): {
        "events at the limit censored": ("times <= checks", "times < checks"),
    },
    ("methods/survival/screen.py", "survival"): {
        "a search not allowed for": ("np.array([p for _, p in searches]) if searched else ", ""),
    },
    ("validation/performance.py", "study"): {
        "p equal to α accepted": ("pvalues <= alpha * (1 + 1e-7)", "pvalues < alpha"),
    },
}


def first_failure(source, right, wrong, likeliest):
    """The first test that fails, trying the likeliest file before the whole suite."""
    with tempfile.TemporaryDirectory() as scratch:
        for folder in FOLDERS:
            shutil.copytree(ROOT / folder, Path(scratch, "ecotone", folder))
        path = Path(scratch, "ecotone", source)
        text = path.read_text(encoding="utf-8")
        assert text.count(right) == 1, f"{source} has {right!r} {text.count(right)} times"
        path.write_text(text.replace(right, wrong), encoding="utf-8")
        for tests in (str(next(ROOT.glob(f"tests/**/test_{likeliest}.py"))), "tests"):
            command = [
                sys.executable,
                "-m",
                "pytest",
                "-qx",
                "--tb=no",
                "-pno:cacheprovider",
                tests,
            ]
            settings = {"cwd": ROOT, "env": {**os.environ, "PYTHONPATH": scratch}, "text": True}
            lines = subprocess.run(command, capture_output=True, **settings).stdout.splitlines()
            if failed := [line.split()[1] for line in lines if line.startswith("FAILED")]:
                return failed[0]
    return "NOT CAUGHT"


if __name__ == "__main__":
    for (source, likeliest), faults in FAULTS.items():
        for name, (right, wrong) in faults.items():
            if name in sys.argv[1:] or len(sys.argv) == 1:
                print(f"{name}: {first_failure(source, right, wrong, likeliest)}", flush=True)
