"""A dict that cannot change, so that results are immutable yet compare and serialise as plain dicts."""

from collections.abc import Mapping
from typing import Any, NoReturn


class FrozenDict(dict[str, Any]):
    __slots__ = ()

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError("this mapping is read-only; copy it with dict(...)")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))

    def __reduce__(self) -> tuple[Any, ...]:
        return FrozenDict, (dict(self),)


def freeze(value: Any) -> Any:
    """Nested mappings and lists as their hashable twins."""
    if hasattr(value, "tolist"):  # NumPy's arrays and scalars
        value = value.tolist()
    if isinstance(value, Mapping):
        return FrozenDict({key: freeze(item) for key, item in value.items()})
    return tuple(map(freeze, value)) if isinstance(value, list | tuple | range) else value


def thaw(value: Any) -> Any:
    """The inverse of `freeze`: the plain dicts, lists and strings of JSON."""
    if isinstance(value, dict | Mapping):
        return {key: item if type(item) is int else thaw(item) for key, item in value.items()}
    if isinstance(value, str):
        return str(value)
    return list(map(thaw, value)) if isinstance(value, list | tuple) else value
