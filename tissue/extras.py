"""Optional packages."""

import importlib
from types import ModuleType

_DISTRIBUTIONS = {"umap": "umap-learn"}


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a package that an extra provides, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise ImportError(
            f"This needs {package}, from ecotone's extra {extra!r}. Install it with: "
            f"pip install {_DISTRIBUTIONS.get(package, package)}"
        ) from error
