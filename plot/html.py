"""Self-contained HTML pages."""

import base64
import io
from typing import Any

import jinja2
from matplotlib.figure import Figure


def embedded(figure: Figure, dpi: int = 200) -> str:
    """A figure as the source of an image element."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=dpi, metadata={"Software": None})
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()


def render(template: str, **context: Any) -> str:
    """Fill a page. All text is escaped."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__ or __name__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    return environment.get_template(template).render(**context)
