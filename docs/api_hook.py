"""Expand `@public package` into its public names, which load lazily and so hide from the docs."""

import importlib
import re


def on_page_markdown(markdown: str, **_: object) -> str:
    """mkdocs calls this for each page."""

    def entries(match: re.Match[str]) -> str:
        package = importlib.import_module(match[1])
        found = (getattr(package, name) for name in package.__all__)
        paths = (f"::: {each.__module__}.{each.__name__}" for each in found if callable(each))
        return "\n\n".join([f"## {match[1]}", *paths])

    return re.sub(r"^@public (\S+)$", entries, markdown, flags=re.MULTILINE)
