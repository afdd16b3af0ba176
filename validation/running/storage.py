"""A study on disk: a manifest, and Parquet files of results. Each file appears whole or not at all.

Rows reach `parts/` while the study runs, and are gathered into one file when it stops.
"""

import contextlib
import functools
import json
import os
import platform
import socket
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import IO, Any

import filelock
import pandas as pd
import pyarrow.parquet

FORMAT_VERSION = 1
KEYS = ["_condition", "replicate", "_analysis"]
_MANIFEST = "manifest.json"
_RESULTS = "replicates.parquet"
_PARTS = "parts"
_PART_NAME = "[0-9a-f]" * 32 + ".parquet"
_LEASE_SECONDS = 10.0
_PACKAGES = ("ecotone", "numpy", "scipy", "pandas", "numba", "pyarrow", "joblib")


@functools.cache
def package_versions() -> dict[str, str]:
    """The versions that results could depend on."""
    return {"python": platform.python_version()} | {p: metadata.version(p) for p in _PACKAGES}


def holds_study(folder: Path) -> bool:
    """Whether writing a new study here would overwrite something."""
    return any((folder / name).exists() for name in (_MANIFEST, _RESULTS, _PARTS))


@contextlib.contextmanager
def sole_writer(folder: Path) -> Iterator["Writer"]:
    """Claim a folder, with a lease: clusters' file systems often have no locks.

    A killed run's claim ends at once on its own machine, and elsewhere once it is not renewed.
    """
    lease = filelock.SoftFileLease(folder / ".writer", lease_duration=_LEASE_SECONDS)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        elsewhere = lease.owner is None or lease.owner.hostname != socket.gethostname()
        lease.acquire(timeout=1.5 * _LEASE_SECONDS if elsewhere else 0.2)
    except filelock.Timeout:
        raise ValueError(
            f"Another run is writing to {folder}. Wait for it, or choose another folder."
        ) from None
    except OSError as error:
        raise ValueError(f"Cannot write to {folder}: {error.strerror}.") from None
    try:
        yield Writer(folder, lease)
    finally:
        lease.release()


@dataclass(frozen=True)
class Writer:
    """The right to write to a folder."""

    folder: Path
    lease: filelock.SoftFileLease

    def write_manifest(self, manifest: dict[str, Any]) -> None:
        """It must name every condition and analysis before their rows are written."""
        text = json.dumps({"format_version": FORMAT_VERSION, **manifest}, indent=2)
        self._write(self.folder / _MANIFEST, lambda file: file.write(text.encode()))

    def add_part(self, rows: pd.DataFrame) -> None:
        """Store some more rows."""
        path = self.folder / _PARTS / f"{uuid.uuid4().hex}.parquet"
        self._write(path, lambda file: rows.to_parquet(file, index=False))

    def gather(self, table: pd.DataFrame) -> None:
        """Store every row in one file, in place of the parts."""
        self._write(self.folder / _RESULTS, lambda file: table.to_parquet(file, index=False))
        for part in _parts(self.folder):
            part.unlink()
        with contextlib.suppress(OSError):
            (self.folder / _PARTS).rmdir()

    def _write(self, path: Path, write: Callable[[IO[bytes]], object]) -> None:
        if self.lease.compromise is not None:
            raise ValueError(f"Another run has taken over {self.folder}, so this one has stopped.")
        draft = self.folder / ".draft"
        try:
            path.parent.mkdir(exist_ok=True)
            with draft.open("wb") as file:
                write(file)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        except OSError as error:
            draft.unlink(missing_ok=True)
            raise OSError(
                error.errno,
                f"Cannot write to {self.folder}: {error.strerror or error}. What it holds is safe, "
                "and the same call will resume from there",
            ) from None


def has_parts(folder: Path) -> bool:
    """Whether any rows are not yet gathered."""
    return bool(_parts(folder))


def read(folder: Path) -> tuple[dict[str, Any], list[pd.DataFrame]]:
    """The manifest and the rows. After a kill, a row may stand in two of the tables."""
    try:
        _read_manifest(folder)
        tables = []
        # A running study may gather parts meanwhile, or add conditions, so the order matters.
        for part in _parts(folder):
            with contextlib.suppress(FileNotFoundError):
                tables.append(pd.read_parquet(part))
        if (folder / _RESULTS).exists():
            names = pyarrow.parquet.read_schema(folder / _RESULTS).names
            tables.append(pd.read_parquet(folder / _RESULTS, columns=names[names.index(KEYS[0]) :]))
        return _read_manifest(folder), tables
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise ValueError(f"Cannot open the study in {folder}: {error}.") from None


def _read_manifest(folder: Path) -> dict[str, Any]:
    stored = json.loads((folder / _MANIFEST).read_text(encoding="utf-8"))
    if (version := stored["format_version"]) != FORMAT_VERSION:
        raise ValueError(
            f"it has format version {version}, and this ecotone reads {FORMAT_VERSION}. "
            "Upgrade ecotone"
        )
    return {key: stored[key] for key in ("seed", "grid", "methods", "functions", "versions")}


def _parts(folder: Path) -> list[Path]:
    return sorted((folder / _PARTS).glob(_PART_NAME))
