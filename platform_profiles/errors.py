"""The errors for bad input. They live in the lowest layer so that every layer raises the same classes."""

import difflib
import operator
import reprlib
from collections.abc import Iterable
from typing import Any


class TilingError(ValueError):
    """Bad input: which `argument` it was in, and a `reason` that says what would be accepted."""

    def __init__(self, argument: str, reason: str) -> None:
        super().__init__(argument, reason)
        self.argument = argument
        self.reason = reason

    def __str__(self) -> str:
        return f"{self.argument}: {self.reason}"


class Unsupported(TilingError):
    """A sound request that cannot be served here, so that a compiler may fall back to something else."""


class _Short(reprlib.Repr):
    def repr_int(self, x: int, level: int) -> str:
        # Python refuses to print an integer of thousands of digits.
        return repr(x) if x.bit_length() <= 128 else f"<a number of {x.bit_length():,} bits>"


_SHORT = _Short()
_SHORT.maxstring = _SHORT.maxother = 80
_SHORT.maxlist = _SHORT.maxtuple = 12


def show(value: object) -> str:
    """A user's value for a message: quoted, escaped and of bounded length."""
    return _SHORT.repr(value)


def nearest(name: object, known: Iterable[str]) -> str:
    """The valid names closest to a mistyped one, as the end of a message."""
    folded = {candidate.lower(): candidate for candidate in known}
    close = difflib.get_close_matches(name[:80].lower(), folded, 4, 0.5) if isinstance(name, str) else []
    if close:
        return "did you mean " + ", ".join(folded[match] for match in close) + "?"
    names = list(folded.values())
    more = f" and {len(names) - 20} more" if len(names) > 20 else ""
    return "accepted: " + (", ".join(names[:20]) or "none") + more


def is_symbolic(value: object) -> bool:
    """Of PyTorch's SymInt, which fixes a traced program to one size as soon as it is used as an integer."""
    return type(value).__name__ == "SymInt"


def integer(value: Any) -> int | None:
    """`value` as an int, or None. NumPy's integers count; floats, booleans and symbols do not."""
    try:
        return (
            None if type(value).__name__ in ("bool", "bool_") or is_symbolic(value) else operator.index(value)
        )
    except TypeError:
        return None


def whole(value: Any, argument: str, low: int, high: int | None = None) -> int:
    """`value` as an int in range."""
    number = integer(value)
    if number is None or number < low or (high is not None and number > high):
        span = f"of {low:,} or more" if high is None else f"from {low:,} to {high:,}"
        raise TilingError(argument, f"must be a whole number {span}, not {show(value)}")
    return number
