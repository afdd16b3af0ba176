import doctest
import importlib
import json
import re
from pathlib import Path

import pytest
from matplotlib import pyplot

from ecotone.validation import load_plan

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SOURCES = [
    path.relative_to(ROOT)
    for folder in ("tissue", "methods", "simulate", "validation", "plot")
    for path in sorted((ROOT / folder).rglob("*.py"))
    if ">>>" in path.read_text(encoding="utf-8")
]


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_a_pages_examples_run_and_print_no_nan(page, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for code in blocks(page, "python"):
        exec(code, {})
    assert not capsys.readouterr().out.startswith("nan")


def test_the_example_study_file_loads(tmp_path):
    (tmp_path / "study.toml").write_text(blocks(ROOT / "docs" / "studies.md", "toml")[0])
    assert list(load_plan(tmp_path / "study.toml").analyses) == ["calibrated", "fisher"]


@pytest.mark.parametrize("path", SOURCES, ids=str)
def test_docstring_examples(path):
    module = importlib.import_module(".".join(["ecotone", *path.with_suffix("").parts]))
    result = doctest.testmod(module)
    assert result.attempted
    assert not result.failed


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_runs_and_draws(path, monkeypatch):
    monkeypatch.setenv("ECOTONE_QUICK", "1")
    pyplot.close("all")
    cells, names = json.loads(path.read_text(encoding="utf-8"))["cells"], {}
    for cell in (cell for cell in cells if cell["cell_type"] == "code"):
        assert not cell["outputs"]
        exec("".join(cell["source"]), names)
    assert len(pyplot.get_fignums()) >= 2
    for number in pyplot.get_fignums():
        pyplot.figure(number).draw_without_rendering()
    pyplot.close("all")
