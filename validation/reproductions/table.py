"""`reproduce`."""

import math
import os
from pathlib import Path
from typing import Any

import pandas as pd

from . import neighbourhoods, nipmap, wpcf
from .figures import Figure

AGREES, EXPLAINED, DIFFERS = "agrees", "differs, as documented", "DIFFERS"
NEEDS_DATA = "needs data"
SOURCES = {
    "keren": "github.com/jhausserlab/NIPMAP",
    "wagner": "github.com/jhausserlab/NIPMAP",
    "bull": "github.com/JABull1066/MacrophageSensitivityABM",
}
_PAPERS = {
    "NIPMAP": nipmap.figures,
    "wPCF": wpcf.figures,
    "Lymph-node atlas": neighbourhoods.atlas,
    "Monkeybread": neighbourhoods.monkeybread,
    "UTAG": neighbourhoods.utag,
}


def reproduce(data: str | Path | None = None) -> pd.DataFrame:
    """Each paper's checkable figures beside ours, with a tolerance, a verdict and any reason.

    `data` is the folder of the papers' data; by default, the one that `ECOTONE_DATA` names.
    """
    given = data or os.environ.get("ECOTONE_DATA")
    if given and not Path(given).is_dir():
        raise ValueError(f"The folder of the papers' data, {given}, does not exist.")
    folder = Path(given) if given else None
    return pd.DataFrame(
        {"paper": paper, **_row(figure, folder)}
        for paper, figures in _PAPERS.items()
        for figure in figures(folder or Path())
    )


def _row(figure: Figure, folder: Path | None) -> dict[str, Any]:
    ours, verdict, reason = math.nan, "not checked", figure.reason
    wanted = f"It needs the folder {figure.needs!r}, from {SOURCES.get(figure.needs)}."
    if figure.needs and not (folder and (folder / figure.needs).is_dir()):
        verdict, reason = NEEDS_DATA, wanted
    elif figure.ours is not None:
        try:
            ours = float(figure.ours())
        except FileNotFoundError as error:
            verdict, reason = NEEDS_DATA, f"{wanted} {error}"
        else:
            agrees = abs(ours - figure.published) <= figure.tolerance
            verdict = AGREES if agrees else EXPLAINED if reason else DIFFERS
            reason = "" if agrees else reason
    values = {"published": figure.published, "ours": ours, "tolerance": figure.tolerance}
    return {"figure": figure.name, **values, "verdict": verdict, "reason": reason}
