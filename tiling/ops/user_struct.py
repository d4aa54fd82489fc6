"""A flat plan's fields in the user's own struct."""

from collections.abc import Mapping, Sequence
from typing import Any

from tiling.core.errors import TilingError, nearest, show
from tiling.core.frozen import FrozenDict, freeze
from tiling.core.integers import INTS, Math, Number
from tiling.flat.partition import Partition, roles
from tiling.ops.flat import FlatVariant
from tiling.plans import Plan, Spelling
from tiling.structs.layout import Struct, scalars
from tiling.structs.reading import pairs_of, tiling_of
from tiling.structs.user_fields import KINDS, fold, recognise


def _fill(struct: Struct, known: Mapping[str, Any], extra: Any, path: str = "") -> dict[str, Any]:
    argument = f"attrs.extra.{path}".rstrip(".")
    if not isinstance(extra, Mapping):
        raise TilingError(argument, f"must map fields of {struct.name} to values, not {show(extra)}")
    for name in extra:
        if name not in struct.offsets:
            raise TilingError(
                argument, f"{struct.name} has no field {show(name)}; {nearest(name, struct.offsets)}"
            )
        if path + name in known:
            raise TilingError(argument, f"{name} is part of the split, so the plan sets it")
    values = {}
    for field in struct.fields:
        name = field.name
        if path + name in known:
            values[name] = known[path + name]
        elif isinstance(field.type, Struct) and not field.dims:
            values[name] = _fill(field.type, known, extra.get(name, {}), f"{path}{name}.")
        elif name in extra:
            values[name] = extra[name]
        elif field.default is None and isinstance(field.type, str):
            raise TilingError(
                argument, f"{name} is no part of the split and has no default; give its value here"
            )
    return values


def planned_fields(
    m: Math,
    struct: Struct,
    renames: tuple[tuple[str, str], ...],
    partition: Partition,
    values: Mapping[str, Number],
) -> tuple[Mapping[str, Sequence[str]], dict[str, Number]]:
    """The fields of the user's struct that play each role, and the value of each field that the plan sets."""
    paths = tuple(path for path, _ in scalars(struct))
    found, guide = recognise(paths, renames, "struct")
    own = {fold(name): value for name, value in values.items()}
    split = roles(partition, guide, m)
    known = {path: own[fold(path)] for path in paths if fold(path) in own}
    return found, known | {path: split[role] for role, spellings in found.items() for path in spellings}


def respell(plan: Plan, struct: Struct, renames: tuple[tuple[str, str], ...], extra: Any) -> Plan:
    if not isinstance(plan.variant, FlatVariant):
        raise TilingError(
            "struct", f"this {plan.op} is split by {plan.variant.unit}, not flat, so it keeps its own struct"
        )
    found, known = planned_fields(INTS, struct, renames, plan.split, plan.values)
    # `extra` may set a field that has the name of a float attribute, since that is no part of the split.
    overridden = extra if isinstance(extra, Mapping) else ()
    known = {path: x for path, x in known.items() if not (isinstance(x, float) and path in overridden)}
    values = _fill(struct, known, extra)
    try:
        fields = struct.unpack(struct.pack(values))
    except TilingError as error:
        raise TilingError("struct", error.reason) from None
    by_role = FrozenDict({role: spellings[0] for role, spellings in found.items()})
    spelling = Spelling(struct, renames, freeze(extra), by_role)
    inputs, outputs = tuple(plan.inputs), tuple(plan.outputs)
    return Plan(
        plan.settings, inputs, outputs, plan.variant, plan.split, plan.values, spelling, freeze(fields)
    )


def own_fields(plan: Plan, fields: Mapping[str, Any]) -> dict[str, Any]:
    """The program's own struct for values given in the plan's, which may be the user's."""
    if plan.spelling is None or not isinstance(plan.variant, FlatVariant):
        return dict(fields)
    pairs = pairs_of(fields, None)
    given = {fold(name): value for name, value in pairs}
    tiling = tiling_of(pairs, plan.block_dim, plan.spelling.names)
    split = dict(tiling.values)
    if tiling.guide:
        # The program has one tile, and counts the last pass among its loops.
        tiles = {split[f"{kind}_tile"] for kind in KINDS if split[f"{kind}_loops"]} or {plan.split.tile}
        if len(tiles) > 1:
            raise TilingError("fields", "the built-in kernel has one tile length for all cores; use `check`")
        split["tile"] = tiles.pop()
        for kind in KINDS:
            if split[f"{kind}_tail"]:
                split[f"{kind}_loops"] += 1
            elif split[f"{kind}_loops"]:
                split[f"{kind}_tail"] = split["tile"]
    values = {name: given.get(fold(name), value) for name, value in plan.values.items()}
    return values | {name: split[role] for role, name in plan.variant.names.items()}
