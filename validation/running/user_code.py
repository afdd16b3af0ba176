"""What the user's own functions read. Installed packages are not looked into."""

import dis
import importlib
import sys
import sysconfig
import types
from collections.abc import Iterator
from typing import Any, NamedTuple

_LIBRARIES = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})


class Read(NamedTuple):
    """A value that code finds by `name` in a module or a class, its `owner`."""

    owner: Any
    name: str
    value: Any


def is_installed(thing: Any) -> bool:
    """Whether a module, class or function comes from Python, ecotone or an installed package."""
    name = thing.__name__ if isinstance(thing, types.ModuleType) else thing.__module__ or ""
    file = getattr(sys.modules.get(name), "__file__", None)
    if name == "__main__" or file is None:
        return name in sys.builtin_module_names or name.partition(".")[0] == "ecotone"
    return name.startswith("ecotone.") or file.startswith(_LIBRARIES) or "site-packages" in file


def function_reads(function: types.FunctionType) -> Iterator[Read]:
    """The globals that it names, and what it names in the user's other modules."""
    space, steps = function.__globals__, list(_instructions(function.__code__))
    names = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
    attributes = sorted({step.argval for step in steps if step.opcode in dis.hasname})
    found = [space[name] for name in sorted(names) if name in space]
    home = sys.modules.get(space.get("__name__", ""))
    yield from (Read(home, name, space[name]) for name in sorted(names) if name in space)
    for place, step in enumerate(steps):
        if step.opname == "IMPORT_NAME":
            found += _imported("." * steps[place - 2].argval + step.argval, space)
    modules: list[types.ModuleType] = []
    for each in found:  # which grows by the submodules
        if isinstance(each, types.ModuleType) and not is_installed(each) and each not in modules:
            modules.append(each)
            for name in (name for name in attributes if name in vars(each)):
                found.append(vars(each)[name])
                yield Read(each, name, found[-1])


def class_reads(kind: type) -> Iterator[Read]:
    """Its methods and class attributes, with those of the user's other classes above it."""
    for owner in (owner for owner in kind.__mro__ if not is_installed(owner)):
        for name, value in sorted(vars(owner).items()):
            bookkeeping = (name.startswith("_") and name.endswith("_")) or name == "_abc_impl"
            if isinstance(value, types.FunctionType) or not bookkeeping:
                yield Read(owner, name, value)


def _instructions(code: types.CodeType) -> Iterator[dis.Instruction]:
    yield from (step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG")
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            yield from _instructions(inner)


def _imported(name: str, space: dict[str, Any]) -> list[types.ModuleType]:
    try:
        return [importlib.import_module(name, space.get("__package__"))]
    except Exception:  # the function will meet it too, if it gets there
        return []
