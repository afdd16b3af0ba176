"""How large a file may be."""

MAX_CELLS = 100_000_000
MAX_VALUES = 2_000_000_000
MAX_BYTES = 16 << 30
# Cell tables shrink under 20 times. Any file may expand to the first size.
_ALWAYS_ALLOWED, _MOST_EXPANSION = 64 << 20, 100


def check_shape(n_rows: int, n_columns: int) -> None:
    """Refuse a table that memory could not hold."""
    if n_rows > MAX_CELLS or n_rows * n_columns > MAX_VALUES:
        raise ValueError(
            f"it has {n_rows:,} rows of {n_columns:,} columns, and the limit is {MAX_CELLS:,} rows "
            f"or {MAX_VALUES:,} values. Split it by sample, or drop some columns."
        )


def check_size(expanded: int, stored: int) -> None:
    """Refuse a file that is too large, or that unpacks as no table of cells would."""
    if expanded > MAX_BYTES:
        raise ValueError(f"it holds over the limit of {MAX_BYTES >> 30} GB. Split it by sample.")
    if expanded > _ALWAYS_ALLOWED + _MOST_EXPANSION * stored:
        raise ValueError(
            f"it unpacks to over {_MOST_EXPANSION} times its size, which is the limit. If it is a "
            "real table, save it without compression."
        )
