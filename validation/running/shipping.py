"""A function on its way to a worker, which must see it as the caller does.

The user's own code travels by value, with the settings that it reads. Installed code travels by
name, so a worker that imported a file before it was replaced is not used.
"""

import contextlib
import functools
import io
import os
import pkgutil
import sys
import sysconfig
import types
from collections.abc import Callable
from typing import Any

import cloudpickle

_LIBRARIES = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})
_CACHED_FUNCTION = type(functools.cache(len))
# In a worker: for each module, its file and when that was written.
_imported: dict[str, tuple[str, int | None]] = {}


def pack(function: Callable[[Any], Any]) -> bytes:
    """The function as bytes."""
    registered = cloudpickle.list_registry_pickle_by_value()
    modules = [
        sys.modules[name]
        for name, file in _module_files().items()
        if name not in registered and _is_users(name, file)
    ]
    packed = io.BytesIO()
    with contextlib.ExitStack() as stack:
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
            stack.callback(cloudpickle.unregister_pickle_by_value, module)
        try:
            _Pickler(packed, modules).dump(function)
        except Exception as error:
            raise ValueError(
                f"The study's functions cannot be sent to workers ({error}). Use n_jobs=1."
            ) from None
    return packed.getvalue()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO, modules: list[types.ModuleType]) -> None:
        super().__init__(file)
        self._modules = {module.__name__ for module in modules}
        self._globals = {
            id(value): f"{module.__name__}:{name}"
            for module in modules
            for name, value in vars(module).items()
            if not isinstance(value, types.FunctionType | type | types.ModuleType)
        }

    def reducer_override(self, thing: Any) -> Any:
        if isinstance(thing, _CACHED_FUNCTION) and thing.__module__ in {*self._modules, "__main__"}:
            return _cached, (thing.__wrapped__, thing.cache_parameters())
        if id(thing) in self._globals:
            try:
                cloudpickle.dumps(thing)
            except Exception:  # such as a lock or a connection, which a worker makes for itself
                return pkgutil.resolve_name, (self._globals[id(thing)],)
        return super().reducer_override(thing)


def _cached(function: Callable[..., Any], parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def _is_users(name: str, file: str) -> bool:
    installed = file.startswith(_LIBRARIES) or "site-packages" in file or "dist-packages" in file
    ours = name.startswith("ecotone.") or name.endswith("_main__")
    return file.endswith(".py") and not installed and not ours


def run_packed(packed: bytes, argument: Any) -> Any:
    """In a worker, call the function."""
    function = _unpack(packed)
    n_modules = len(sys.modules)
    result = function(argument)
    if len(sys.modules) != n_modules:
        _note_imports()
    return result


def replaced_module() -> str | None:
    """In a worker, a module whose file has changed since it was imported."""
    changed = (name for name, (file, time) in list(_imported.items()) if time != _written(file))
    return next(changed, None)


@functools.lru_cache(1)
def _unpack(packed: bytes) -> Any:
    if name := replaced_module():
        raise ValueError(f"A worker has an old version of {name}. Restart the workers.")
    try:
        function = cloudpickle.loads(packed)
    except Exception as error:
        raise ValueError(
            f"A worker cannot load the study's functions ({error}). Install their modules there."
        ) from None
    _note_imports()
    return function


def _note_imports() -> None:
    for name, file in _module_files().items():
        if name not in _imported and not name.endswith("_main__"):
            _imported[name] = file, _written(file)


def _module_files() -> dict[str, str]:
    # Asking a lazy module for an attribute would load it.
    plain = [(n, vars(m)) for n, m in list(sys.modules.items()) if type(m) is types.ModuleType]
    return {n: own["__file__"] for n, own in plain if own.get("__file__") and own["__name__"] == n}


def _written(file: str) -> int | None:
    try:
        return os.stat(file).st_mtime_ns  # noqa: PTH116 (there are thousands)
    except OSError:
        return None
