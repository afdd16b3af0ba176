"""Digests of a function's source. They say how closely its stored rows must be checked."""

import ast
import contextlib
import functools
import hashlib
import inspect
import sys
import types
import warnings
from pathlib import Path
from typing import Any

# Each version of Python compiles the same source differently.
OWN_CODE = f"its code, in {sys.implementation.cache_tag}"


def fingerprint(function: Any) -> dict[str, str]:
    """A digest of its own code, and one of the definitions in each module that it names.

    Comments and layout do not count.
    """
    function = inspect.unwrap(function)
    if isinstance(function, functools.partial):
        return fingerprint(function.func)
    if not hasattr(function, "__code__"):
        function = type(function).__call__
    if not hasattr(function, "__code__"):
        return {}
    digests = {OWN_CODE: _digest(_content(function.__code__))}
    for module in _named_modules(function):
        with contextlib.suppress(OSError, SyntaxError, ValueError):  # it has no source
            text = Path(getattr(module, "__file__", None) or "").read_bytes()
            digests[f"the module {module.__name__}"] = _definitions(text)
    return digests


def _content(constant: Any) -> Any:
    if isinstance(constant, types.CodeType):
        return constant.co_code, constant.co_names, [_content(c) for c in constant.co_consts]
    return sorted(map(repr, constant)) if isinstance(constant, frozenset) else constant


def _named_modules(function: Any) -> set[types.ModuleType]:
    names = function.__code__.co_names
    named = [function, *(function.__globals__.get(name) for name in names)]
    with warnings.catch_warnings(action="ignore"):  # of attributes that are deprecated
        for module in list(filter(inspect.ismodule, named)):
            named += [getattr(module, name, None) for name in names]
    homes = {sys.modules.get(getattr(each, "__module__", "")) for each in filter(callable, named)}
    return {module for module in homes if module is not None}


@functools.lru_cache(64)
def _definitions(source: bytes) -> str:
    """Functions and classes alone, so that a script can ask for more replicates."""
    kinds = ast.FunctionDef, ast.ClassDef
    return _digest([ast.dump(node) for node in ast.parse(source).body if isinstance(node, kinds)])


def _digest(content: Any) -> str:
    return hashlib.sha256(repr(content).encode()).hexdigest()[:16]
