"""A study on disk: Parquet files of results, and a manifest that says what they are."""

import functools
import json
import platform
from importlib import metadata
from pathlib import Path
from typing import Any

import pandas as pd

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
_RESULTS = "replicates.parquet"
_PACKAGES = ("ecotone", "numpy", "scipy", "pandas", "numba", "pyarrow", "joblib")


@functools.cache
def package_versions() -> dict[str, str]:
    """The versions that results could depend on."""
    return {"python": platform.python_version()} | {p: metadata.version(p) for p in _PACKAGES}


def holds_study(folder: Path) -> bool:
    """Whether writing a study here would overwrite one."""
    return (folder / MANIFEST).exists() or (folder / _RESULTS).exists()


def claim_folder(folder: Path) -> None:
    """Fail before a long run, rather than after it, if its results cannot go here."""
    if holds_study(folder):
        raise ValueError(f"{folder} already holds a study. Choose another folder, or delete it.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        _draft(folder / MANIFEST).touch()
        _draft(folder / MANIFEST).unlink()
    except OSError as error:
        raise ValueError(f"Cannot write to {folder}: {error.strerror}.") from None


def write(folder: Path, manifest: dict[str, Any], table: pd.DataFrame) -> None:
    """Each file appears whole or not at all, and the manifest last."""
    claim_folder(folder)
    table.to_parquet(_draft(folder / _RESULTS), index=False)
    _draft(folder / _RESULTS).replace(folder / _RESULTS)
    text = json.dumps({"format_version": FORMAT_VERSION, **manifest}, indent=2)
    _draft(folder / MANIFEST).write_text(text, encoding="utf-8")
    _draft(folder / MANIFEST).replace(folder / MANIFEST)


def read(folder: Path) -> tuple[dict[str, Any], pd.DataFrame]:
    """The manifest and the results."""
    try:
        manifest = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
        version = manifest.pop("format_version")
        if version != FORMAT_VERSION:
            raise ValueError(
                f"it has format version {version}, and this ecotone reads {FORMAT_VERSION}. "
                "Upgrade ecotone"
            )
        return manifest, pd.read_parquet(folder / _RESULTS)
    except (OSError, ValueError, KeyError) as error:
        raise ValueError(f"Cannot open the study in {folder}: {error}.") from None


def _draft(path: Path) -> Path:
    return path.with_name(f".{path.name}.draft")
