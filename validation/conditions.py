"""A study's grid of conditions, and the random streams that belong to each."""

import hashlib
import itertools
import json
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

Condition: TypeAlias = dict[str, Any]
# {name: values} for every combination, or the conditions one by one as mappings or table rows.
Grid: TypeAlias = Mapping[str, Any] | Iterable[Mapping[str, Any]] | pd.DataFrame | None


def expand_grid(grid: Grid) -> list[Condition]:
    """Every condition, with plain Python values."""
    rows: list[Mapping[str, Any]]
    if grid is None:
        rows = [{}]
    elif isinstance(grid, pd.DataFrame):
        rows = grid.to_dict("records")
    elif isinstance(grid, Mapping):
        levels = [_levels(name, values) for name, values in grid.items()]
        rows = [dict(zip(grid, values, strict=True)) for values in itertools.product(*levels)]
    else:
        rows = list(grid)
    if not rows or not all(isinstance(row, Mapping) and set(row) == set(rows[0]) for row in rows):
        raise ValueError(
            "grid must map names to lists of values, or be a list of conditions that all have the "
            f"same names, not {grid!r}."
        )
    for name in rows[0]:
        if not isinstance(name, str) or name == "rng":
            raise ValueError(f"grid cannot use the name {name!r} as generate's keyword. Rename it.")
    conditions = [{name: _plain(name, row[name]) for name in rows[0]} for row in rows]
    seen = set()
    for condition in conditions:
        if (key := condition_key(condition)) in seen:
            raise ValueError(f"grid has {condition} twice. Raise replicates= instead.")
        seen.add(key)
    return conditions


def condition_key(condition: Mapping[str, Any]) -> int:
    """A number that depends on a condition's values alone: not their order, nor 1 against 1.0."""
    values = {name: _whole_floats_as_ints(_plain(name, v)) for name, v in condition.items()}
    text = json.dumps(values, sort_keys=True)
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:16])


def stream(seed: int, key: int, replicate: int, for_analysis: bool) -> np.random.Generator:
    """A replicate's generator for its data, or a new copy of the one that each analysis gets."""
    sequence = np.random.SeedSequence(seed, spawn_key=(key, replicate, int(for_analysis)))
    return np.random.Generator(np.random.PCG64(sequence))


def condition_table(conditions: list[Condition]) -> pd.DataFrame:
    """A row for each condition. Columns of mixed kinds keep their values as they are."""
    columns = {}
    for name in conditions[0]:
        values = [condition[name] for condition in conditions]
        columns[name] = pd.Series(values, dtype=object if None in values else None)
    return pd.DataFrame(columns, index=range(len(conditions)))


def _levels(name: str, values: Any) -> list[Any]:
    levels = list(values) if np.iterable(values) and not isinstance(values, str) else [values]
    if not levels:
        raise ValueError(f"grid[{name!r}] is empty. Give it at least one value.")
    return levels


def _plain(name: str, value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return tuple(_plain(name, item) for item in value)
    if value is None or isinstance(value, str | int | float):
        return value
    raise ValueError(
        f"grid[{name!r}] holds {value!r}, which can neither seed a replicate nor be stored. Use "
        "numbers, text or tuples of them, and look other objects up by name inside generate."
    )


def _whole_floats_as_ints(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_whole_floats_as_ints(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
