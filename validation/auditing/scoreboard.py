"""The audit of every test in `methods`."""

import dataclasses
from collections.abc import Collection, Hashable, Sequence
from pathlib import Path
from typing import Any

from ...tissue.convert import CellsLike
from .battery import KINDS, WITHOUT_PILOT, Audit, audit_together, known_kind
from .own_tests import ENTRIES


def scoreboard(
    kinds: Collection[str] | None = None,
    *,
    published: bool = True,
    pilot: CellsLike | None = None,
    types: Sequence[Hashable] | None = None,
    out: str | Path | None = None,
    **options: Any,
) -> list[Audit]:
    """Audit each default, and with `published` each other method, of these kinds or of all.

    The options are those of `audit`. Each kind's study is stored in a folder of its own in `out`.
    """
    audits = []
    for kind in KINDS if kinds is None else map(known_kind, kinds):
        entries = [e for e in ENTRIES if e.kind == kind and (published or not e.designed_for)]
        found = audit_together(
            {entry.name: entry.test for entry in entries},
            kind=kind,
            pilot=None if kind in WITHOUT_PILOT else pilot,
            types=None if kind in WITHOUT_PILOT else types,
            out=None if out is None else Path(out) / kind.replace(" ", "-"),
            **options,
        )
        audits += [
            dataclasses.replace(each, designed_for=entry.designed_for)
            for each, entry in zip(found, entries, strict=True)
        ]
    return audits
