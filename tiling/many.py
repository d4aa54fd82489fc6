"""`plan_many`: the tilings of many sizes at once, as arrays."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from platform_profiles import DEFAULT, PlatformLike
from tiling.alike import is_alike
from tiling.core import limits
from tiling.core.errors import TilingError, show
from tiling.core.partition import Math
from tiling.planner import plan, refuse_unknown
from tiling.plans import AnySize

ARRAYS = Math(np.minimum, np.maximum, np.where)
CHUNK = 2**14  # sizes at a time, so that the intermediate arrays stay in the cache


def plan_many(
    op: str,
    sizes: Any,
    dtype: Any = None,
    platform: PlatformLike | None = DEFAULT,
    strategy: str | None = "exact",
    *,
    attrs: Mapping[str, Any] | None = None,
    cores: int | None = None,
    tile: int | None = None,
    buffering: int | None = None,
    **unknown: Any,
) -> dict[str, Any]:
    """`block_dim` and each tiling field as an int64 array: for every element count, what `plan` gives.

    It serves `real`, `custom`, and elementwise operators whose inputs all have one shape.
    """
    if unknown:
        refuse_unknown(unknown, plan_many)
    counts = _counts(sizes)
    flat = counts.reshape(-1)
    pins: dict[str, Any] = {"cores": cores, "tile": tile, "buffering": buffering}

    def planned(size: int, strategy: str | None) -> Any:
        return plan(op, [size], dtype, platform, strategy=strategy, attrs=attrs, **pins)

    tuned = isinstance(strategy, str) and strategy.strip().lower() == "tuned"
    model = planned(int(flat[0]) if len(flat) else 1, "exact" if tuned else strategy)
    if not is_alike(model):
        raise TilingError(
            "op", f"{model.op} does not follow from one element count; call `plan` for each shape"
        )
    columns = {name: np.empty(len(flat), np.int64) for name in ("block_dim", *model.fields)}

    def store(where: Any, block_dim: Any, fields: Mapping[str, Any]) -> None:
        for column, values in zip(columns.values(), (block_dim, *fields.values()), strict=True):
            column[where] = values

    if tuned:  # each size has a search of its own
        for index, size in enumerate(flat.tolist()):
            each = planned(size, "tuned")
            store(index, each.block_dim, each.fields)
    for start in () if tuned else range(0, len(flat), CHUNK):
        left: Any = slice(start, start + CHUNK)
        while len(part := flat[left]):
            variant = planned(int(part[0]), strategy).variant
            assert isinstance(variant, AnySize)
            split, fields = variant.solve(ARRAYS, part, model.settings.core_limit)
            store(left, split.block_dim, fields)
            # Sizes that this variant does not serve are done again, by the one that does.
            others = np.flatnonzero(~np.broadcast_to(variant.serves(part), part.shape))
            left = start + others if isinstance(left, slice) else left[others]
    return {name: column.reshape(counts.shape) for name, column in columns.items()}


def _counts(sizes: Any) -> Any:
    try:
        counts = (
            np.arange(sizes.start, sizes.stop, sizes.step) if isinstance(sizes, range) else np.asarray(sizes)
        )
    except (ValueError, OverflowError, MemoryError):
        counts = np.array(None)
    has_bool = isinstance(sizes, list | tuple) and bool in set(map(type, sizes))
    if has_bool or not counts.ndim or (counts.size and counts.dtype.kind not in "iu"):
        raise TilingError("sizes", f"must be a list or an array of whole numbers, not {show(sizes)}")
    if counts.size and not 0 <= counts.min() <= counts.max() <= limits.ELEMENTS:
        wrong = counts.min() if counts.min() < 0 else counts.max()
        raise TilingError("sizes", f"{wrong:,} is outside 0 to the limit of 2^48 elements")
    return counts.astype(np.int64, copy=False)
