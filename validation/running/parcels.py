"""A study's functions on their way to a worker, which must see them as the caller does.

Functions travel by name, and a worker imports their modules. So the values that they read from the
user's modules go with them, and a worker that imported a file before it was edited is not used.
"""

import contextlib
import functools
import sys
import types
from pathlib import Path
from typing import Any

import cloudpickle

from .fingerprints import Digester
from .user_code import is_installed
from .work import Batch, Finished, Work

# In a worker: for each module, its spec, which a reload replaces, and its file's stamp.
_imported: dict[str, tuple[Any, Any]] = {}


def pack(work: Work) -> bytes:
    """The work, with its settings."""
    digester, settings = Digester(), []
    digester.digest([work.generate, work.analyses])
    for owner, name, value in {(id(r.owner), r.name): r for r in digester.reads}.values():
        is_class = isinstance(owner, type)
        path = (owner.__module__, *owner.__qualname__.split(".")) if is_class else None
        path = path or (getattr(owner, "__name__", "__main__"),)
        if path[0] != "__main__" and not (is_class and hasattr(type(value), "__get__")):
            with contextlib.suppress(Exception):  # such as a lock, which a worker makes for itself
                settings.append((path, name, digester.digest(value), cloudpickle.dumps(value)))
    try:
        return bytes(cloudpickle.dumps((work, settings)))
    except Exception as error:
        raise ValueError(
            f"The study's functions cannot be sent to workers ({error}). Use n_jobs=1."
        ) from None


def run_packed(packed: bytes, batch: Batch) -> Finished:
    """In a worker, run a batch."""
    work, n_modules = _unpack(packed), len(sys.modules)
    finished = work.run(batch)
    if len(sys.modules) != n_modules:
        _note_imports()
    return finished


def edited_module() -> str | None:
    """In a worker, one of the user's modules whose file has changed since it was imported."""
    for name, (spec, stamp) in list(_imported.items()):
        if getattr(sys.modules.get(name), "__spec__", None) is spec and stamp != _stamp(spec):
            return name
    return None


@functools.lru_cache(1)
def _unpack(packed: bytes) -> Work:
    if name := edited_module():
        raise ValueError(f"A worker has an old version of {name}. Restart the workers.")
    try:
        work: Work
        work, settings = cloudpickle.loads(packed)
    except Exception as error:
        raise ValueError(
            f"A worker cannot load the study's functions ({error}). Install their modules there."
        ) from None
    digester = Digester()
    for (module, *classes), name, digest, value in settings:
        owner = sys.modules.get(module)
        for inner in classes:
            owner = getattr(owner, inner, None)
        if owner is not None and digester.digest(vars(owner).get(name)) != digest:
            with contextlib.suppress(AttributeError):  # such as an enumeration's member
                setattr(owner, name, cloudpickle.loads(value))
    _note_imports()
    return work


def _note_imports() -> None:
    for name, module in list(sys.modules.items()):
        spec = vars(module).get("__spec__") if type(module) is types.ModuleType else None
        is_new = spec is not None and _imported.get(name, [None])[0] is not spec
        if is_new and not name.endswith("_main__") and not is_installed(module):
            _imported[name] = spec, _stamp(spec)


def _stamp(spec: Any) -> int | None:
    file = Path(spec.origin or "")
    return file.stat().st_mtime_ns if file.is_file() else None
