"""Property tests of your own tiling function, with Hypothesis.

@given(cases(my_tiling, dtype=["float16", "float32"]))
def test_tiling(case):
    assert_sound(my_tiling, *case, ub_bytes_per_element=6 * case.dtype.itemsize)
"""

import math
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict

import platform_profiles
from platform_profiles import DEFAULT, Platform, PlatformLike
from tiling.checker.checking import Report, check
from tiling.checker.sweeping import TilingFunction, dtypes_of, platforms_of, size_range, sweep_sizes
from tiling.core.dtypes import BFLOAT16, FLOAT16, FLOAT32, INT8, INT32, INT64, DType, dtype_of
from tiling.core.shapes import Shape, shape_of
from tiling.structs.layout import Struct
from tiling.structs.reading import pairs_of, tiling_of

try:
    from hypothesis import strategies as st
except ImportError as error:
    raise ImportError('tiling.testing needs Hypothesis: pip install "ascend-tiling[testing]"') from error

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["Case", "assert_sound", "cases", "dtypes", "platforms", "shapes"]

_DTYPES = (FLOAT16, FLOAT32, BFLOAT16, INT8, INT32, INT64)


class Case(NamedTuple):
    shape: Shape
    dtype: DType
    platform: Platform

    def __repr__(self) -> str:
        return f"Case({self.shape}, {str(self.dtype)!r}, {self.platform.summary()})"


class CheckOptions(TypedDict, total=False):
    """The keywords of `check` that describe a flat kernel and its launch."""

    block_dim: int | None
    ub_bytes_per_element: float | None
    ub_fixed_bytes: int | None
    copy: str | None
    op: str | None
    struct: str | Struct | None
    struct_name: str | None
    names: Mapping[str, str] | None
    buffering: int | None


def dtypes(*names: Any) -> st.SearchStrategy[DType]:
    """These dtypes, or by default some of each size from 1 to 8 bytes."""
    return st.sampled_from(dtypes_of(names or _DTYPES))


def platforms(*chips: PlatformLike) -> st.SearchStrategy[Platform]:
    """These chips, or by default one for each core count, UB size and architecture that has DataCopyPad."""
    if chips:
        return st.sampled_from(platforms_of(chips))
    distinct: dict[tuple[int, int, int], Platform] = {}
    for chip in platforms_of([DEFAULT, *platform_profiles.names()]):
        if chip.has_datacopypad:
            distinct.setdefault((chip.cores, chip.ub_bytes, chip.arch), chip)
    return st.sampled_from(list(distinct.values()))


def shapes(
    dtype: Any = _DTYPES,
    platform: Any = DEFAULT,
    *,
    tile: int | None = None,
    min_size: int | None = None,
    max_size: int | None = None,
) -> st.SearchStrategy[Shape]:
    """Shapes whose sizes lean on blocks, the core count, powers of two and, if given, whole tiles."""
    allowed = size_range(min_size, max_size)
    edges = sweep_sizes(dtype, platform, min_size=min_size, max_size=max_size)
    sizes = [st.integers(allowed[0], allowed[-1]), st.sampled_from(edges)]
    if tile is not None:
        tiled = sweep_sizes(dtype, platform, tile=tile, min_size=min_size, max_size=max_size)
        sizes.append(st.sampled_from(sorted({*tiled} - {*edges}) or tiled))
    return st.builds(_factored, st.one_of(sizes), st.lists(st.sampled_from([2, 3, 8, 16, 48]), max_size=3))


def _factored(elements: int, factors: list[int]) -> Shape:
    outer = []
    for factor in factors:
        if elements % factor == 0:
            outer.append(factor)
            elements //= factor
    return (*outer, elements)


def cases(
    fn: TilingFunction | None = None,
    dtype: Any = None,
    platform: Any = None,
    *,
    min_size: int | None = None,
    max_size: int | None = None,
) -> st.SearchStrategy[Case]:
    """A shape, a dtype and a chip that belong together. With `fn`, shapes also lean on its tile."""
    largest = size_range(min_size, max_size)[-1]

    @cache
    def of(pair: tuple[DType, Platform]) -> st.SearchStrategy[Case]:
        tile = None
        # If the function fails here, the test will show it with a smaller shape.
        with suppress(Exception):
            if fn is not None:
                split = tiling_of(pairs_of(fn(min(2**26, largest), *pair), None), block_dim=1)
                tile = max(
                    (max(n, 1) for role, n in split.values.items() if role.endswith("tile")), default=None
                )
        sized = shapes(*pair, tile=tile, min_size=min_size, max_size=max_size)
        return sized.map(lambda shape: Case(shape, *pair))

    types = dtypes() if dtype is None else dtypes(*dtypes_of(dtype))
    return st.tuples(types, platforms() if platform is None else platforms(*platforms_of(platform))).flatmap(
        of
    )


def assert_sound(
    fields: Any,
    shape: Any,
    dtype: Any,
    platform: PlatformLike = DEFAULT,
    *,
    strict: bool = False,
    **options: "Unpack[CheckOptions]",
) -> Report:
    """Fails with the findings if `check` finds an error, or with `strict` a warning.

    `fields` is what `check` takes, or a tiling function as `sweep` takes it. `options` go to `check`.
    """
    __tracebackhide__ = True  # pytest then shows the caller's line
    if callable(fields):
        fields = fields(math.prod(shape_of(shape)), dtype_of(dtype), platform_profiles.get(platform))
    report = check(fields, shape, dtype, platform, **options)
    if not report.ok or (strict and report.findings):
        title = f"the tiling of {report.tensor} on {report.platform.name} is not sound"
        raise AssertionError("\n".join([title, *map(str, report.findings)]))
    return report
