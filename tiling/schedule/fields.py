"""The tiling struct of a kernel, and the value that the host gives each field."""

from collections.abc import Iterable
from itertools import count

from tiling.core.errors import TilingError, show
from tiling.core.integers import Number
from tiling.kernel.expr import Expr, Scalar, field, substitute
from tiling.structs.layout import Field, Struct


class Fields:
    """The kernel asks for the fields that it needs. The host's values are expressions over the sizes."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        self._types = dict.fromkeys(names, "int64_t")
        self._lengths: dict[str, tuple[int]] = {}  # of arrays
        self._holding: dict[tuple[Scalar, str], Expr] = {}
        self.values: dict[str, Number] = {}

    def later(self, name: str) -> Expr:
        """A field whose value the host works out from the finished program."""
        self._types.setdefault(name, "int64_t")
        return field(name)

    def given(self, name: str, value: Number | tuple[Number, ...], ctype: str = "int64_t") -> None:
        """A field of this name, even for a constant. A tuple makes an array."""
        self._types[name], self.values[name] = ctype, value
        if isinstance(value, tuple):
            self._lengths[name] = (len(value),)

    def holding(self, name: str, value: Scalar, ctype: str = "int64_t") -> Scalar:
        """A value for the kernel: a constant as it is, and else the first field that has it."""
        if not isinstance(value, Expr):
            return value
        if (value, ctype) not in self._holding:
            names = (f"{name}{number if number > 1 else ''}" for number in count(1))
            name = next(each for each in names if each not in self._types)
            self._types[name], self.values[name] = ctype, value
            self._holding[value, ctype] = field(name)
        return self._holding[value, ctype]

    def param(self, name: str, value: int | float) -> None:
        if name in self._types:
            raise TilingError(
                "attrs.params", f"{show(name)} is a field of the kernel's own; choose another name"
            )
        self._types[name], self.values[name] = "float" if isinstance(value, float) else "int32_t", value

    def on_host(self, value: Scalar) -> Number:
        """What an expression of the kernel's, over fields alone, comes to."""
        return substitute(value, lambda part: self.values[part.args[0]] if part.op == "field" else part)

    def struct(self, name: str) -> Struct:
        members = (Field(each, ctype, self._lengths.get(each, ())) for each, ctype in self._types.items())
        return Struct(name, tuple(members))
