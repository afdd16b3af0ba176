"""Self-contained HTML pages."""

import base64
import io
import warnings
from typing import Any

import jinja2
import matplotlib
from matplotlib.figure import Figure

from .text import add_fonts, without_folders


def embedded(figure: Figure, dpi: int = 200) -> str:
    """A figure as the source of an image element."""
    buffer = io.BytesIO()
    if add_fonts(figure):
        kind = "png"
        figure.savefig(buffer, format="png", dpi=dpi, metadata={"Software": None})
    else:  # no font here has its letters, so they stay text, for the reader's browser to draw
        kind = "svg+xml"
        settings: Any = {"svg.fonttype": "none", "svg.hashsalt": "ecotone"}
        with matplotlib.rc_context(settings), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
            figure.savefig(buffer, format="svg", dpi=dpi, metadata={"Date": None})
    return f"data:image/{kind};base64,{base64.b64encode(buffer.getvalue()).decode()}"


def render(template: str, **context: Any) -> str:
    """Fill a page. All text is escaped, and has no absolute paths."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__ or __name__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: without_folders(value) if type(value) is str else value,
    )
    return environment.get_template(template).render(**context)
