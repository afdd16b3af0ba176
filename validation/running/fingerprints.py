"""Digests of a function's code, and of the settings that it carries or reads."""

import dataclasses
import functools
import hashlib
import sys
import sysconfig
import types
from collections.abc import Iterator, Mapping
from typing import Any

import joblib

SOURCE = "its source"
_LIBRARIES = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})
_PLAIN = (type(None), bool, int, float, complex, str, bytes, range)


def fingerprint(function: object) -> dict[str, str]:
    """A digest for the source, and for each default, enclosed or global value that it uses.

    The user's own functions are followed. Installed packages count by name alone. Comments and
    layout do not count.
    """
    return {name: _digest(part, (id(function),)) for name, part in _parts(function)}


def _parts(thing: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(thing, functools.partial):
        yield from _parts(thing.func)
        yield "its fixed arguments", thing.args
        yield from ((f"{name}=", value) for name, value in thing.keywords.items())
    elif isinstance(thing, types.MethodType):
        yield from _parts(thing.__func__)
        yield "its object", thing.__self__
    elif isinstance(thing, types.FunctionType):
        yield from _function_parts(thing)
    else:
        yield SOURCE, (type(thing), getattr(thing, "__wrapped__", None))
        if dataclasses.is_dataclass(thing):
            fields = [item.name for item in dataclasses.fields(thing) if item.compare]
        elif _is_installed(type(thing)) and not type(thing).__module__.startswith("ecotone."):
            fields = []
            yield "its name", getattr(thing, "__name__", None)
        else:
            cached = functools.cached_property
            fields = [
                name
                for name in getattr(thing, "__dict__", ())
                if not isinstance(getattr(type(thing), name, None), cached)
            ]
        yield from ((f"its {name}", getattr(thing, name)) for name in fields)


def _function_parts(function: types.FunctionType) -> Iterator[tuple[str, Any]]:
    code, installed = function.__code__, _is_installed(function)
    yield SOURCE, f"{function.__module__}.{function.__qualname__}" if installed else code
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        if cell != types.CellType():  # which is empty
            yield repr(name), cell.cell_contents
    if installed:
        return
    yield "its defaults", (function.__defaults__, function.__kwdefaults__)
    names = sorted(set(_names(code)))
    for name in (name for name in names if name in function.__globals__):
        value = function.__globals__[name]
        if isinstance(value, types.ModuleType) and not _is_installed(value):
            value = {inner: vars(value)[inner] for inner in names if inner in vars(value)}
        yield repr(name), value


def _names(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            yield from _names(inner)


def _is_installed(thing: Any) -> bool:
    name = thing.__name__ if isinstance(thing, types.ModuleType) else thing.__module__ or ""
    file = getattr(sys.modules.get(name), "__file__", None)
    if name == "__main__" or file is None:
        return name in sys.builtin_module_names or name.partition(".")[0] == "ecotone"
    return name.startswith("ecotone.") or file.startswith(_LIBRARIES) or "site-packages" in file


def _digest(thing: Any, within: tuple[int, ...]) -> str:
    def of(*parts: Any) -> list[str]:
        return [_digest(part, (*within, id(thing))) for part in parts]

    content: Any
    if isinstance(thing, _PLAIN):
        content = thing
    elif id(thing) in within:
        content = "itself"
    elif isinstance(thing, list | tuple):
        content = of(*thing)
    elif isinstance(thing, set | frozenset):
        content = sorted(of(*thing))
    elif isinstance(thing, Mapping):
        content = of(*thing.keys(), *thing.values())
    elif isinstance(thing, types.CodeType):
        content = thing.co_code, thing.co_names, of(*thing.co_consts)
    elif isinstance(thing, types.ModuleType):
        content = thing.__name__
    elif isinstance(thing, type):
        own = [] if _is_installed(thing) else [v for c in thing.__mro__ for v in vars(c).values()]
        content = thing.__name__, of(*(v for v in own if isinstance(v, types.FunctionType)))
    elif callable(thing) or not _is_installed(type(thing)) or "ecotone." in type(thing).__module__:
        content = of(*_parts(thing))
    else:
        try:
            content = joblib.hash(thing)
        except Exception:  # such as an open file or a lock, which is no setting
            content = type(thing).__name__
    return hashlib.sha256(repr(content).encode()).hexdigest()[:16]
