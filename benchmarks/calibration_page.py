"""Write the rates that calibrate.py stored into docs/calibration.md."""

import re
import sys
from pathlib import Path

import pandas as pd

from ecotone.validation.performance import highest_valid_rate

PAGE = Path(__file__).parents[1] / "docs" / "calibration.md"


def rate(row, tails=("greater", "less"), alpha=0.05, digits=1):
    values = [row[tail] for tail in tails if pd.notna(row[tail])]
    text = " / ".join(f"{100 * value:.{digits}f}" for value in values)
    return text + (" !" if max(values) > highest_valid_rate(alpha, row["n"]) else "")


def strict(row):
    return f"{rate(row, ('greater_strict', 'less_strict'), 0.005, 2)} ({rate(row)})"


def power(row):
    return f"{100 * row['greater']:.1f}"


def coverage(row):
    return f"{100 * row['coverage']:.1f} ({100 * max(row['greater'], row['less']):.0f})"


def grid(rows, cell, columns="n_patients", corner=""):
    """A Markdown table with a row for each case, in the order in which they were run."""
    rows = rows.assign(cell=rows.apply(cell, axis=1), case=rows["case"].str.split(": ").str[-1])
    wide = rows.pivot(index="case", columns=columns, values="cell").fillna("")
    wide = wide.loc[rows.sort_values("n_patients", ascending=False, kind="stable")["case"].unique()]
    names = [f"{n} patient{'s' if n != 1 else ''}" if columns == "n_patients" else n for n in wide]
    lines = [[corner, *names], ["---"] * (1 + len(names))]
    lines += [[case, *cells] for case, cells in zip(wide.index, wide.to_numpy(), strict=True)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def by_test(rows, cell):
    return "\n\n".join(
        grid(own, cell, corner=f"**{t}**") for t, own in rows.groupby("test", sort=False)
    )


def in_one(rows):
    return rows.assign(case=rows["test"] + ", " + rows["case"].str.split(": ").str[-1])


def sensitivity(rows):
    setting = (
        rows["part"]
        .str.removeprefix("sensitivity: ")
        .str.replace(r"^.*\._?(?=[A-Z])", "", regex=True)
    )
    planted = rows["case"].str.contains("+", regex=False)
    column = rows["n_patients"].map({1: "one image", 8: "8 patients"}) + planted.map(
        {True: ", power", False: ", level"}
    )
    rows = rows.assign(case=setting, column=column, planted=planted)
    return grid(rows, lambda row: power(row) if row["planted"] else rate(row), "column")


def null_coverage(rows):
    least = rows.loc[rows.groupby(["test", "n_patients"])["coverage"].idxmin()]
    least = least[least["test"] != "niche_test"]  # its effect is that of the strongest part
    return grid(least.assign(case=least["test"]), lambda row: f"{100 * row['coverage']:.1f}")


def tables(rates):
    """Each of the page's tables that has been measured."""
    rates = rates[
        ~rates.assign(part=rates["part"].str.removesuffix(": full size")).duplicated(
            ["part", "case", "test", "n_patients"], keep="last"
        )
    ]
    own = rates["test"] == "spatial_test"
    makers = {
        "level": ("level", lambda rows: by_test(rows[~own[rows.index]], rate)),
        "own_statistic": ("level", lambda rows: grid(rows[own[rows.index]], rate)),
        "null_coverage": ("level", null_coverage),
        "sizes": ("sizes", lambda rows: grid(in_one(rows), rate)),
        "harder": ("harder", lambda rows: grid(rows, rate)),
        "strict": ("strict", lambda rows: grid(in_one(rows), strict)),
        "tables": ("tables", lambda rows: grid(in_one(rows), rate)),
        "power": ("power", lambda rows: grid(rows, power)),
        "weak": ("weak", lambda rows: grid(rows, power)),
        "coverage": ("coverage", lambda rows: grid(rows, coverage)),
        "cell_size": ("cell size", lambda rows: grid(rows, lambda r: f"{r['fold']:.2f}", "test")),
        "sensitivity": ("sensitivity", sensitivity),
    }
    for name, (part, make) in makers.items():
        rows = rates[rates["part"].str.startswith(part)]
        if len(rows) and (name != "own_statistic" or own.any()):
            yield name, make(rows)


if __name__ == "__main__":
    files = sorted(Path(sys.argv[1]).glob("*.csv"))
    page = PAGE.read_text(encoding="utf-8")
    for name, table in tables(pd.concat(map(pd.read_csv, files), ignore_index=True)):
        block = re.search(f"<!-- {name} -->\n(.*?)<!-- end -->", page, re.DOTALL)
        page = f"{page[: block.start(1)]}\n{table}\n\n{page[block.end(1) :]}"
    PAGE.write_text(page, encoding="utf-8")
