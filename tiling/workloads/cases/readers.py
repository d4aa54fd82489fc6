"""The kinds of case file. Each becomes entries, which are parsed only when their turn comes."""

import re
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any, NamedTuple

from tiling import ops
from tiling.core import jsontext
from tiling.core.dtypes import dtype_of
from tiling.core.errors import TilingError, mapping, show
from tiling.core.shapes import TensorSpec, shape_of
from tiling.core.tables import Row, Table, column_key, parse_table
from tiling.workloads.cases import unit_tests, vendor
from tiling.workloads.cases.calls import Call, Recorded
from tiling.workloads.cases.literals import literal
from tiling.workloads.cases.numbers import durations_of, whole_number

Cells = dict[str, str]  # by the first name of each column
Request = dict[str, Any]

_NO_SHAPES = "the profile records no shapes and dtypes for this task"
_PINS = ("cores", "tile", "buffering")


class Entry(NamedTuple):
    line: int
    name: str
    op: str
    read: Callable[[], Call | Request]  # raises TilingError with the reason to skip it
    block_dim: int | None = None
    duration: float | str | None = None  # in microseconds, or why its cell cannot be read


class Kind(NamedTuple):
    name: str
    read: Callable[[Cells], Call | Request]
    required: tuple[str, ...]  # each column's names, joined by |
    optional: tuple[str, ...]


class CaseFile(NamedTuple):
    kind: str
    entries: list[Entry]
    ignored: list[str]  # columns of a file of requests that mean nothing here


def _kit_tensors(cells: Cells, shapes_in: str, dtypes_in: str) -> list[list[tuple[Any, Any]]]:
    """The shape and dtype of each tensor, by parameter: a tensor list has several, an absent one none."""
    shapes, dtypes = literal(cells[shapes_in], shapes_in), literal(cells[dtypes_in], dtypes_in)
    if not isinstance(shapes, list) or (shapes and all(type(size) is int for size in shapes)):
        shapes = [shapes]  # ((8, 3)) lacks the comma that would make it a tuple of shapes

    def spread(value: Any, count: int) -> list[Any]:
        given: list[Any] = value if isinstance(value, list) else [value]
        if count and len(given) not in (1, count):
            raise TilingError(dtypes_in, f"has {len(given):,} dtypes for {count:,} tensors")
        return given * count if len(given) == 1 else given

    groups = []
    for shape, dtype in zip(shapes, spread(dtypes or None, len(shapes)), strict=False):
        listed = isinstance(shape, list) and any(isinstance(part, list) for part in shape)
        parts = shape if listed else [] if shape is None else [shape]
        groups.append(list(zip(parts, spread(dtype, len(parts)), strict=False)))
    return groups


def _inputs(groups: list[list[tuple[Any, Any]]], op: str) -> list[TensorSpec]:
    if op == "clip" and len(groups) == 3 and groups[2] and not groups[1]:
        raise TilingError("inputs", "clip cannot take an upper bound as an input without a lower one")
    pairs = [pair for group in groups for pair in group]
    return [TensorSpec(shape_of(shape, "inputs"), dtype_of(dtype, "inputs")) for shape, dtype in pairs]


def _recorded(shape: Any, dtype: Any) -> Recorded:
    """A word such as ELEWISE, or a negative size, leaves the shape to the operator."""
    known = isinstance(shape, list) and not any(type(size) is int and size < 0 for size in shape)
    return Recorded(
        shape_of(shape, "outputs") if known else None, dtype_of(dtype, "outputs") if dtype else None
    )


def _attributes(text: str, column: str) -> dict[str, Any]:
    return dict(mapping(literal(text, column) or {}, column))


def _kit(cells: Cells) -> Call:
    if cells["is_enabled"].lower() in ("false", "0", "0.0"):
        raise TilingError("is_enabled", "the case is switched off")
    name, op = vendor.operator_of(cells.get("op_name") or cells.get("api_name", ""))
    if "api_name" in cells:
        groups = _kit_tensors(cells, "tensor_view_shapes", "tensor_dtypes")
        inplace = "inplace" in cells["api_name"].lower()
        indexes = literal(cells["output_tensor_indexes"], "output_tensor_indexes")
        if indexes in ([], None):
            indexes = 0 if inplace else [-2, -1] if op == "topk" else [] if name.startswith("torch.") else -1
        indexes = indexes if isinstance(indexes, list) else [indexes]
        if not all(type(index) is int and -len(groups) <= index < len(groups) for index in indexes):
            raise TilingError(
                "output_tensor_indexes", f"{show(indexes)} does not fit {len(groups):,} tensors"
            )
        written = dict.fromkeys(index % len(groups) for index in indexes)
        outputs = [groups[index] for index in written]
        inputs = [
            group for index, group in enumerate(groups) if index not in written or (inplace and not index)
        ]
    else:
        inputs = _kit_tensors(cells, "input_shapes", "input_dtypes")
        unshaped = (
            {"output_shapes": "unknown"} if cells["output_dtypes"] and not cells["output_shapes"] else {}
        )
        outputs = _kit_tensors(cells | unshaped, "output_shapes", "output_dtypes")
    recorded = [_recorded(*pair) for group in outputs for pair in group]
    call = Call(name, op, _inputs(inputs, op), recorded, _attributes(cells["attributes"], "attributes"))
    if re.search("[0-9]", cells.get("tensor_view_strides", "")):
        call.notes.append("planned for contiguous tensors, without tensor_view_strides")
    formats = " ".join(text for column, text in cells.items() if column.endswith("formats"))
    vendor.translate(call, re.findall(r"\w+", formats))
    return call


def _slots(cell: str) -> list[str]:
    text = cell.strip('" ')
    return [] if text.upper() == "N/A" else [slot.strip('" ') for slot in text.split(";")]


def _profile_tensors(cells: Cells, side: str) -> list[list[tuple[Any, Any]]]:
    """An empty slot is a scalar if it has a dtype, and an absent tensor if that is DT_UNDEFINED."""
    shapes, dtypes = _slots(cells[f"{side} Shapes"]), _slots(cells[f"{side} Data Types"])
    if side == "Output" and any(shapes) and not any(dtypes):
        dtypes = [""] * len(shapes)  # the shapes alone can still contradict a plan
    elif not shapes or not any(dtypes):
        return []
    if len(shapes) != len(dtypes):
        raise TilingError(f"{side} Shapes", f"has {len(shapes):,} shapes for {len(dtypes):,} dtypes")
    return [
        []
        if dtype.upper() in ("DT_UNDEFINED", "UNDEFINED") or not (shape or dtype)
        else [(list(shape_of(shape or [], f"{side} Shapes")), dtype)]
        for shape, dtype in zip(shapes, dtypes, strict=True)
    ]


def _profiled_operator(cells: Cells) -> tuple[str, str]:
    """The row of a user's own kernel often lacks its tensors too, and then no operator could help."""
    try:
        return vendor.operator_of(cells["OP Type"])
    except TilingError as unknown:
        try:
            if cells["OP Type"] and not _inputs(_profile_tensors(cells, "Input"), ""):
                raise TilingError("Input Shapes", _NO_SHAPES)
        except TilingError as error:
            reason = f"{show(cells['OP Type'])} is no operator here, and {error.reason}"
            raise TilingError(error.argument, reason) from None
        raise unknown


def _profile(cells: Cells) -> Call:
    # A chip without separate vector cores reports its vector kernels as AI_CORE.
    core = cells["Task Type"]
    if column_key(core) not in ("aivectorcore", "aiv", "aicore", "mixaiv", "mixaic", "n/a", ""):
        raise TilingError("core type", f"ran on {show(core)}, not on an AI Core, so it has no tiling")
    name, op = _profiled_operator(cells)
    inputs = _inputs(_profile_tensors(cells, "Input"), op)
    outputs = [_recorded(*pair) for group in _profile_tensors(cells, "Output") for pair in group]
    if not inputs and ops.get(op).inputs[0]:
        raise TilingError("Input Shapes", _NO_SHAPES)
    call = Call(name, op, inputs, outputs, profiled=True)
    if column_key(core) == "mixaic" and op != "matmul":
        call.notes.append("ran as MIX_AIC, so the recorded blocks are cube cores")
    vendor.translate(call, filter(None, _slots(cells["Input Formats"]) + _slots(cells["Output Formats"])))
    return call


def _with_pins(request: Request) -> Request:
    """A table's column of whole numbers is often exported as text or as floats."""
    counts = {name: whole_number(str(request.get(name))) for name in _PINS}
    return request | {name: count for name, count in counts.items() if count is not None}


@cache
def _attribute_kinds() -> dict[str, str]:
    return {attr.name: attr.kind for name in ops.names() for attr in ops.get(name).attrs}


def _plain_number(text: str, column: str) -> str:
    """One number without what a spreadsheet adds: 1.0 for a whole number, or a decimal comma.

    In a list a comma separates, so only 8,00 is one number there. 1,000 may be either, and is left alone.
    """
    kind = _attribute_kinds().get(column)
    if kind == "number" and re.fullmatch(r"-?(0,\d+|\d+,(?!\d{3}$)\d+)([eE][+-]?\d+)?", text):
        return text.replace(",", ".")
    if kind in ("integer", "0 | 1"):
        return re.sub(r"^(-?\d+)[.,]00?$", r"\1", text)
    if kind in ("integers", "shape"):
        return re.sub(r"^(-?\d+)(\.00?|,00)$", r"\1", text)
    return text


def _request(cells: Cells) -> Request:
    given = {
        column: _plain_number(text, column) for column, text in cells.items() if text and column != "name"
    }
    request: Request = {}
    attrs = _attributes(given.pop("attrs", ""), "attrs")
    for column, text in given.items():
        if column == "inputs" or (column == "platform" and text.startswith("{")):
            request[column] = literal(text, column)
        elif column in ("op", "shape", "dtype", "platform", "strategy", *_PINS):
            request[column] = text
        elif column in attrs:
            raise TilingError("attrs", f"{column} is given twice, in `attrs` and in a column of its own")
        else:
            attrs[column] = text if column == "expr" else literal(text, column)
    return _with_pins(request) | {"attrs": attrs}


_DURATION = "Task Duration(us)|Duration(us)|Task Duration|Duration"
_KIT_COLUMNS = ("testcase_name", "attributes", "is_enabled")
_KINDS = (
    Kind(
        "ops-test-kit aclnn",
        _kit,
        ("api_name", "tensor_view_shapes", "tensor_dtypes"),
        (*_KIT_COLUMNS, "output_tensor_indexes", "tensor_formats", "tensor_view_strides"),
    ),
    Kind(
        "profile",
        _profile,
        ("OP Type|Type", "Input Shapes", "Input Data Types"),
        (
            *("Op Name|Name", "Task Type|Accelerator Core", "Block Dim|Block Num", _DURATION),
            *("Input Formats", "Output Shapes", "Output Data Types", "Output Formats"),
        ),
    ),
    Kind(
        "ops-test-kit kernel",
        _kit,
        ("op_name", "input_shapes|stc_inputs", "input_dtypes|stc_input_dtypes"),
        (*_KIT_COLUMNS, "output_shapes|stc_outputs", "output_dtypes", "input_formats", "output_formats"),
    ),
    Kind(
        "requests",
        _request,
        ("op|operator",),
        ("name", "shape", "dtype", "inputs", "attrs|attributes", "platform", "strategy", *_PINS),
    ),
)
_HEADER_MARKS = (
    *("op", "operator", "shape", "dtype", "inputs", "op_name", "input_shapes", "input_dtypes"),
    *("api_name", "tensor_view_shapes", "OP Type", "Accelerator Core", "case_name"),
)


def _lacking(table: Table, kind: Kind) -> list[str]:
    return [names.split("|")[0] for names in kind.required if not table.column(*names.split("|"))]


def _kind_of(table: Table, path: object) -> Kind:
    lacking = partial(_lacking, table)

    def likeness(kind: Kind) -> tuple[bool, int, int]:
        optional = sum(bool(table.column(*names.split("|"))) for names in kind.optional)
        return not lacking(kind), len(kind.required) - len(lacking(kind)), optional * bool(lacking(kind))

    kind = max(_KINDS, key=likeness)
    if lacking(kind):
        hint = "; profile at level 1 or above to record shapes" * (kind.name == "profile")
        reason = f"{path} looks like a file of the kind {show(kind.name)}, but has no column"
        raise TilingError("path", f"{reason} {' or '.join(lacking(kind))}{hint}")
    return kind


def _read_row(kind: Kind, row: Row, cells: Cells) -> Call | Request:
    if row.fault:
        raise TilingError("row", row.fault)
    return kind.read(cells)


def read_csv(text: str, path: object) -> CaseFile:
    table = parse_table(text, path, "path", _HEADER_MARKS)
    if table.column("case_name") and all(_lacking(table, kind) for kind in _KINDS):
        return CaseFile(unit_tests.KIND, [Entry(*each) for each in unit_tests.entries(table, str(path))], [])
    kind = _kind_of(table, path)
    wanted = [*kind.required, *kind.optional]
    if kind.name == "requests":  # an attribute may have a column of its own
        wanted += _attribute_kinds()
    columns = {names.split("|")[0]: table.column(*names.split("|")) for names in wanted}

    timed = columns.get("Task Duration(us)")
    durations = durations_of([row.cells[timed] if timed else "" for row in table.rows])

    def entry(row: Row, duration: float | str | None) -> Entry:
        cells = {name: row.cells[column] if column else "" for name, column in columns.items()}
        name = cells.get("testcase_name") or cells.get("Op Name") or cells.get("name", "")
        op, blocks = cells[kind.required[0].split("|")[0]], whole_number(cells.get("Block Dim", ""))
        return Entry(row.line, name, op, partial(_read_row, kind, row, cells), blocks, duration)

    ignored = [name for name in table.header if kind.name == "requests" and name not in columns.values()]
    return CaseFile(kind.name, list(map(entry, table.rows, durations)), ignored)


def _refuse(error: TilingError) -> Request:
    raise error


def read_json_lines(text: str, path: object) -> CaseFile:
    if re.match(r'\s*(\[\s*\{|\{\s*\n|\{\s*"requests")', text):
        raise TilingError("path", f"{path} is one JSON document; write JSON Lines, one request on each line")

    def entries() -> Iterator[Entry]:
        for line, source in enumerate(text.split("\n"), 1):
            if source := source.removeprefix("\ufeff").strip():
                try:
                    request = dict(mapping(jsontext.loads(source, "row"), "row"))
                except TilingError as error:
                    yield Entry(
                        line,
                        "",
                        "",
                        partial(_refuse, TilingError("row", error.reason.replace("line 1, ", ""))),
                    )
                else:
                    name, op = request.pop("name", ""), request.get("op", "")
                    yield Entry(line, _text(name), _text(op), partial(_with_pins, request))

    return CaseFile("requests", list(entries()), [])


def _text(value: object) -> str:
    return value if isinstance(value, str) else show(value)
