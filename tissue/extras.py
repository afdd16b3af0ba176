"""Optional packages."""

import importlib
from types import ModuleType


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a package that an extra provides, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f'This needs {module}. In ecotone\'s folder, run: pip install ".[{extra}]"'
        ) from error
