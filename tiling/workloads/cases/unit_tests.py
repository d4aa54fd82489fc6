"""The tables of the vendor's C++ unit tests. Each has columns of its own, and most name no operator."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from tiling.core.dtypes import dtype_of
from tiling.core.errors import TilingError
from tiling.core.shapes import TensorSpec, shape_of
from tiling.core.tables import Row, Table, column_key
from tiling.workloads.cases import vendor
from tiling.workloads.cases.calls import Call, Recorded
from tiling.workloads.cases.literals import literal

KIND = "unit tests"
_OUTPUTS = ("y", "out", "output")
_ATTRIBUTES = ("transpose_x1", "transpose_x2")


def entries(table: Table, path: str) -> Iterator[tuple[int, str, str, Callable[[], Call]]]:
    """Without a column for it, the operator is in the file's name, as in test_<operator>_tiling.csv."""
    named = re.sub(r"^test_(aclnn_)?|_(tiling|infershape|api)$", "", Path(path).stem)
    for row in table.rows:
        cells = {column_key(name): text for name, text in row.cells.items()}
        op = cells.get("optype") or named
        yield row.line, cells["casename"], op, partial(_call, row, cells, op)


def _call(row: Row, cells: dict[str, str], given: str) -> Call:
    """A tensor has columns such as x1Shape and x1Dtype, or shapeX and dtypeX."""
    if row.fault:
        raise TilingError("row", row.fault)
    name, op = vendor.operator_of(given)
    call = Call(name, op, [], [])
    for column, sizes in cells.items():
        found = re.fullmatch(r"shape(.+)|(.+)shape", column)
        if not sizes or not found or re.search("^expect|storage", tensor := found[1] or found[2]):
            continue
        keys = f"{tensor}dtype", f"{tensor}type", f"dtype{tensor}", "dtype"
        if not (dtype := next(filter(None, map(cells.get, keys)), None)):
            raise TilingError(column, "the row gives this tensor no dtype")
        spec = TensorSpec(shape_of(sizes.replace("_", " "), column), dtype_of(dtype, column))
        if tensor in _OUTPUTS:
            call.outputs.append(Recorded(*spec))
        else:
            call.inputs.append(spec)
    if not call.inputs:
        raise TilingError("inputs", "the row has no shape in a column such as x1Shape or shapeX")
    call.attrs = {key: literal(text, key) for key in _ATTRIBUTES if (text := cells.get(column_key(key)))}
    formats = (text for column, text in cells.items() if column.endswith("format") and text)
    vendor.translate(call, formats)
    return call
