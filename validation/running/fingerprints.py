"""Digests of a function's code, and of the settings that it carries or reads."""

import contextlib
import dataclasses
import functools
import hashlib
import pickle
import types
from collections.abc import Iterator, Mapping
from typing import Any

import joblib
import numpy as np
import pandas as pd

from .user_code import Read, class_reads, function_reads, is_installed

_PLAIN = (type(None), bool, int, float, complex, str, bytes, range)
_TABLES = (np.ndarray, np.generic, pd.DataFrame, pd.Series, pd.Index)
_CONTAINERS = (list, tuple, set, frozenset, Mapping)
_WRAPPERS = (functools.partial, types.MethodType, staticmethod, classmethod, property)
# SciPy's distributions hold NumPy's global generator, which differs in every process.
_GLOBAL_GENERATOR = np.random.random.__self__  # type: ignore[attr-defined]


def fingerprint(function: object) -> dict[str, str]:
    """A digest for the source, and for each default, enclosed or global value that it uses.

    The user's own functions and objects are followed, and each of their values has a digest of its
    own. Installed code counts by name alone. Comments and layout do not count.
    """
    return dict(Digester().leaves(function))


class Digester:
    """Digests values, and keeps what it saw their code read from modules and classes."""

    def __init__(self) -> None:
        self.reads: list[Read] = []
        # Each object is kept with its digest, so that no other can take its id.
        self._known: dict[int, tuple[Any, str]] = {}
        self._opened: dict[int, Any] = {}

    def leaves(self, thing: Any, place: str = "") -> Iterator[tuple[str, str]]:
        """A name and a digest for each of its parts, and for theirs where they are the user's."""
        self._opened[id(thing)] = thing
        for own_name, part in self._parts(thing):
            name = f"{own_name} of {place}" if place else own_name
            if not _is_users(part):
                yield name, self.digest(part)
            elif id(part) not in self._opened:
                yield from self.leaves(part, name)

    def digest(self, thing: Any) -> str:
        """The same text for an equal value in any process."""
        if isinstance(thing, _PLAIN):
            return _hashed(thing)
        if id(thing) not in self._known:
            self._known[id(thing)] = thing, "itself"
            with contextlib.suppress(pickle.PicklingError, RecursionError):  # then it is no setting
                self._known[id(thing)] = thing, _hashed(self._content(thing))
        return self._known[id(thing)][1]

    def _content(self, thing: Any) -> Any:
        if isinstance(thing, Mapping):
            return self._content([*thing.keys(), *thing.values()])
        if isinstance(thing, _CONTAINERS):
            digests = [self.digest(each) for each in thing]
            return sorted(digests) if isinstance(thing, set | frozenset) else digests
        if isinstance(thing, types.CodeType):
            return thing.co_code, thing.co_names, self._content(thing.co_consts)
        if isinstance(thing, types.ModuleType):
            return thing.__name__
        if isinstance(thing, pd.DataFrame):  # whose inner layout can change when it is only read
            return self._content([thing.index, *thing.items()])
        if isinstance(thing, _TABLES):
            return joblib.hash(thing)
        return [(name, self.digest(part)) for name, part in self._parts(thing)]

    def _parts(self, thing: Any) -> Iterator[tuple[str, Any]]:
        if isinstance(thing, functools.partial):
            yield from self._parts(thing.func)
            yield "the fixed arguments", thing.args
            yield from ((f"{name}=", value) for name, value in thing.keywords.items())
        elif isinstance(thing, types.MethodType):
            yield from self._parts(thing.__func__)
            yield "the object", thing.__self__
        elif isinstance(thing, property):
            yield "the getter", thing.fget
        elif isinstance(thing, functools.cached_property):
            yield "the getter", thing.func
        elif isinstance(thing, types.FunctionType):
            yield from _carried_by(thing)
            yield from self._noted([] if is_installed(thing) else list(function_reads(thing)))
        elif isinstance(thing, type):
            yield "the name", thing.__name__
            yield from self._noted(list(class_reads(thing)))
        else:
            yield "the class", type(thing)
            yield from _state(thing)

    def _noted(self, reads: list[Read]) -> Iterator[tuple[str, Any]]:
        self.reads += reads
        names = [read.name for read in reads]
        for place, read in enumerate(reads):  # two owners can have the same name
            yield repr(read.name) + " (another)" * names[:place].count(read.name), read.value


def _is_users(thing: Any) -> bool:
    if isinstance(thing, (*_PLAIN, *_CONTAINERS, *_TABLES, types.ModuleType)):
        return False
    if isinstance(thing, types.FunctionType | type):
        return not is_installed(thing)
    wraps = isinstance(thing, _WRAPPERS) or "__wrapped__" in getattr(thing, "__dict__", ())
    return wraps or not is_installed(type(thing))


def _carried_by(function: types.FunctionType) -> Iterator[tuple[str, Any]]:
    code, installed = function.__code__, is_installed(function)
    yield "the source", f"{function.__module__}.{function.__qualname__}" if installed else code
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        if cell != types.CellType():  # which is empty
            yield f"the enclosed {name!r}", cell.cell_contents
    if not installed:
        yield "the defaults", (function.__defaults__, function.__kwdefaults__)


def _state(thing: Any) -> Iterator[tuple[str, Any]]:
    kind = type(thing)
    if dataclasses.is_dataclass(thing) and is_installed(kind):
        names = [field.name for field in dataclasses.fields(thing) if field.compare]
        yield from ((f".{name}", getattr(thing, name)) for name in names)
    elif not is_installed(kind) or kind.__module__.startswith("ecotone."):
        state: Any = object.__getstate__(thing)  # with slots, it is a pair
        for values in state if isinstance(state, tuple) else [state]:
            for name, value in (values or {}).items():
                if not isinstance(getattr(kind, name, None), functools.cached_property):
                    yield f".{name}", value
    elif callable(thing) and hasattr(thing, "__name__"):  # compiled, cached or built in
        yield "the name", thing.__name__
        yield "the function", getattr(thing, "__wrapped__", None)
        yield "the object", getattr(thing, "__self__", None)
    elif thing is not _GLOBAL_GENERATOR:
        try:
            recipe = thing.__reduce_ex__(4)
        except Exception:  # such as an open file or a lock, which is no setting
            return
        items = [list(each or ()) for each in recipe[3:5]]  # which come as iterators
        yield "the contents", recipe if isinstance(recipe, str) else [recipe[:3], items]


def _hashed(content: Any) -> str:
    return hashlib.sha256(repr(content).encode()).hexdigest()[:16]
