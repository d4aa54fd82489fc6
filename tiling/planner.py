"""`plan` and `plan_many`: resolve a request as users write it, find the operator, and ask it."""

import copyreg
import math
from collections.abc import Mapping, Sequence
from typing import Any

import platform_profiles
from platform_profiles import DEFAULT, PlatformLike
from tiling import ops
from tiling.core import limits
from tiling.core.dtypes import dtype_of
from tiling.core.errors import TilingError, choice, known_keywords, mapping, show, whole
from tiling.core.findings import Finding
from tiling.core.frozen import FrozenDict, thaw
from tiling.core.integers import Math
from tiling.core.shapes import TensorSpec, is_strided, shape_of, tensors_of, usual_elements
from tiling.cost.tuning import as_tuned, tune
from tiling.ops.compiled import Shortcuts, is_alike
from tiling.ops.operator import Operator, Tensors
from tiling.ops.user_struct import respell
from tiling.plans import FORMAT_VERSION, AnySize, Plan, Settings
from tiling.structs.layout import Struct
from tiling.structs.reading import renames_of, struct_of

STRATEGIES = ("exact", "cann", "tuned")

CHUNK = 2**14  # sizes that `plan_many` takes at a time, so that its intermediate arrays stay in the cache

_shortcuts = Shortcuts()


@known_keywords
def plan(
    op: str,
    shape: Any = None,
    dtype: Any = None,
    platform: PlatformLike | None = DEFAULT,
    *,
    inputs: Sequence[Any] | None = None,
    attrs: Mapping[str, Any] | None = None,
    strategy: str | None = "exact",
    cores: int | None = None,
    tile: int | None = None,
    buffering: int | None = None,
    struct: str | Struct | None = None,
    struct_name: str | None = None,
    names: Mapping[str, str] | None = None,
) -> Plan:
    """Split one operator call over a chip's cores.

    Give `shape` and `dtype` if all inputs are alike, else `inputs`. `cores` is a ceiling; `tile` and
    `buffering` are honoured or refused. With `struct`, a header's text, the fields and bytes follow it.
    Bad input raises `TilingError`.
    """
    key: tuple[Any, ...] | None = None
    plain = inputs is None and struct is None and struct_name is None and names is None
    if plain and (attrs is None or type(attrs) is dict):
        key = op, dtype, platform, strategy
        if attrs or not cores is tile is buffering is None:
            # With their types, since True == 1.
            more = cores, tile, buffering, *(attrs or ()), *(attrs or {}).values()
            key += (*more, *map(type, more))
        try:
            resize = _shortcuts.get(key)
        except TypeError:  # an argument has no hash
            key = resize = None
        if resize and shape is not None:
            elements = usual_elements(shape) or math.prod(shape := shape_of(shape))
            if quick := resize(tuple(shape), elements):
                return quick

    operator = ops.get(op)
    attrs = {} if attrs is None else dict(mapping(attrs, "attrs"))
    extra = attrs.pop("extra", None)
    if not operator.inputs[1]:
        attrs, shape, dtype, inputs = _described_output(attrs, shape, dtype), None, None, inputs or ()
    settings = resolve(operator, attrs, platform, strategy, cores, tile, buffering)
    tensors = _inputs(operator, settings.attrs, shape, dtype, inputs)
    tuned = settings.strategy == "tuned"
    planned = tune(operator, settings, tensors) if tuned else operator.plan(settings, tensors)
    if struct is not None:
        planned = respell(
            planned, struct_of(struct, struct_name), renames_of(names), {} if extra is None else extra
        )
    elif extra or names or struct_name:
        given = "attrs.extra" if extra else "names" if names else "struct_name"
        raise TilingError(given, "applies to your own struct, so `struct` is needed too")
    if key:
        _shortcuts.learn(key, planned)
    for given in inputs or ():
        if type(given) is not dict and is_strided(given):
            return planned.with_findings(_ignored_strides(inputs or ()))
    return planned


def _ignored_strides(inputs: Sequence[object]) -> list[Finding]:
    advice = "a kernel reads dense tensors, so copy it first, or plan the transpose or slice that made it"
    return [
        Finding("ambiguous", "warning", f"input {i} is not contiguous, and its strides are ignored\n{advice}")
        for i, given in enumerate(inputs)
        if is_strided(given)
    ]


def resolve(
    operator: Operator,
    attrs: Mapping[str, Any],
    platform: PlatformLike | None,
    strategy: str | None = None,
    cores: int | None = None,
    tile: int | None = None,
    buffering: int | None = None,
) -> Settings:
    if not isinstance(strategy, str) or strategy not in operator.strategies:
        strategy = "exact" if strategy is None else choice(strategy, "strategy", STRATEGIES)
        if strategy not in operator.strategies:
            takes = f'{operator.name} takes "exact" or "tuned"'
            raise TilingError("strategy", f"{show(strategy)} is for real and custom; {takes}")
    return Settings(
        operator.name,
        operator.resolve_attrs(attrs),
        platform_profiles.get(DEFAULT if platform is None else platform),
        strategy,
        None if cores is None else whole(cores, "cores", 1),
        None if tile is None else whole(tile, "tile", 1),
        None if buffering is None else whole(buffering, "buffering", 1, 2),
    )


def _described_output(attrs: dict[str, Any], shape: Any, dtype: Any) -> dict[str, Any]:
    """For an operator without inputs, `shape` and `dtype` are its attributes of those names."""
    for name, value in (("shape", shape), ("dtype", dtype)):
        if value is not None and attrs.setdefault(name, value) is not value:
            raise TilingError(name, "is given twice, as an argument and in `attrs`")
    return attrs


def _inputs(operator: Operator, attrs: FrozenDict, shape: Any, dtype: Any, inputs: Any) -> Tensors:
    if inputs is not None:
        if shape is not None or dtype is not None:
            raise TilingError("inputs", "give either `inputs`, or `shape` and `dtype`, not both")
        tensors = tensors_of(inputs, "inputs")
        operator.check_count(len(tensors))
        return tensors
    if shape is None or dtype is None:
        raise TilingError(
            "shape" if shape is None else "dtype", "missing; give `shape` and `dtype`, or `inputs`"
        )
    tensor = TensorSpec(shape_of(shape), dtype_of(dtype))
    return operator.shorthand(tensor, attrs) if operator.shorthand else (tensor,) * operator.inputs[0]


@known_keywords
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
) -> dict[str, Any]:
    """`block_dim` and each tiling field as an array: for every element count, what `plan` gives.

    The arrays are int64, except that of a float attribute such as `alpha`.
    It serves `real`, `custom`, and elementwise operators whose inputs all have one shape.
    """
    import numpy as np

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
    samples = {"block_dim": model.block_dim, **model.fields}
    columns = {
        name: np.empty(len(flat), np.float32 if isinstance(x, float) else np.int64)
        for name, x in samples.items()
    }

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
            split, fields = variant.solve(
                Math(np.minimum, np.maximum, np.where), part, model.settings.core_limit
            )
            store(left, split.block_dim, fields)
            # Sizes that this variant does not serve are done again, by the one that does.
            others = np.flatnonzero(~np.broadcast_to(variant.serves(part), part.shape))
            left = start + others if isinstance(left, slice) else left[others]
    return {name: column.reshape(counts.shape) for name, column in columns.items()}


def _counts(sizes: Any) -> Any:
    import numpy as np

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


def restore(version: int, request: dict[str, Any]) -> Plan:
    """Opens a pickled plan. Stored pickles name this function, so it keeps its name and its place."""
    if version > FORMAT_VERSION:
        raise TilingError("plan", f"was saved in format {version}; this release reads up to {FORMAT_VERSION}")
    if request["strategy"] == "tuned":  # its pins are those that won, so there is nothing to search
        return as_tuned(restore(version, request | {"strategy": "exact"}))
    return plan(**request)


def _reduce(saved: Plan) -> tuple[Any, ...]:
    """A plan is pickled as its request, which outlives any change to the classes behind it."""
    request = saved.settings._asdict() | {"attrs": thaw(saved.attrs)}
    request["inputs"] = [tensor.to_dict() for tensor in saved.inputs]
    if spelling := saved.spelling:
        request |= {"struct": spelling.struct, "names": dict(spelling.names)}
        request["attrs"]["extra"] = thaw(spelling.extra)
    return restore, (FORMAT_VERSION, request)


copyreg.pickle(Plan, _reduce)
