"""The kernel programs of the random operators, all over a flat split."""

from enum import IntEnum
from typing import NamedTuple

from platform_profiles import Platform
from tiling.core.dtypes import FLOAT16, FLOAT32, UINT8, UINT16, DType
from tiling.core.integers import ceil_div
from tiling.kernel.arithmetic import Arithmetic
from tiling.kernel.builder import Builder
from tiling.kernel.expr import Expr, field
from tiling.kernel.lanes import Temporaries
from tiling.kernel.program import Buffer, Program, Ref
from tiling.lower.walker import passes
from tiling.ops.flat import SPLIT_STRUCT, copy_through
from tiling.ops.random import threefry
from tiling.structs.layout import Field, Struct

TILE = field("tileDataNum")


class Kind(IntEnum):
    """The values are digits of the tiling key."""

    UNIFORM = 1
    INFERENCE = 2
    TRAINING = 3


class Form(NamedTuple):
    """All that a program depends on. `like` is the dtype of an input that only lends its shape."""

    kind: Kind
    dtype: DType
    mask: bool = False
    like: DType | None = None


def program(form: Form, platform: Platform, buffering: int) -> Program:
    write = {Kind.UNIFORM: _uniform, Kind.INFERENCE: _inference, Kind.TRAINING: _training}[form.kind]
    return write(Builder(platform), form, buffering)


def _struct(name: str, floats: str) -> Struct:
    own = (Field(member, "float") for member in floats.split())
    return Struct(name, (*SPLIT_STRUCT.fields, *threefry.FIELDS, *own))


def _store(k: Builder, queue: Buffer, tensor: Ref, count: Expr) -> None:
    local = k.deque(queue, f"{tensor.base.name}Local", tensor.dtype)
    k.copy(tensor, local, count)
    k.free(local)


def _uniform(k: Builder, form: Form, buffering: int) -> Program:
    dtype, code = form.dtype, Arithmetic(k)
    if form.like:
        k.tensor("x", "input", form.like)
    y, out = k.tensor("y", "output", dtype), k.queue("outQueueY", "VECOUT", buffering, TILE * dtype.itemsize)
    with passes(k) as (offset, count):
        with k.stage("Compute"):
            # In halves, since high - low may be beyond float32.
            half = code.binary("Mul", threefry.fractions(k, code, offset, count), field("halfSpan"))
            half = code.binary("Add", half, field("halfLow"))
            value = code.clamp(code.binary("Add", half, half), field("least"), field("greatest"))
            if dtype != FLOAT32:
                # Rounded down, each value is as likely as the gap above it is wide.
                value = code.step("Cast", dtype, value, mode="FLOOR")
            local = k.alloc(out, "yLocal", dtype)
            code.emit(Temporaries(k, TILE), value, local, count, {})
            k.enque(local)
        with k.stage("CopyOut"):
            _store(k, out, y[offset], count)
    name = "RandomUniformLike" if form.like else "RandomUniform"
    return k.program(name, _struct("RandomUniformTilingData", "halfLow halfSpan least greatest"))


def _inference(k: Builder, form: Form, buffering: int) -> Program:
    dtype = form.dtype
    x, y = k.tensor("x", "input", dtype), k.tensor("y", "output", dtype)
    queue = k.queue("ioQueue", "BIND", buffering, TILE * dtype.itemsize)
    with passes(k) as (offset, count):
        copy_through(k, queue, y[offset], x[offset], count, dtype)
        if form.mask:
            mask, masks = (
                k.tensor("mask", "output", UINT8),
                k.queue("outQueueMask", "VECOUT", buffering, TILE),
            )
            with k.stage("KeepAll"):
                local = k.alloc(masks, "maskLocal", UINT8)
                k.call("Duplicate", local.view(UINT16), 0x0101, count=ceil_div(count, 2))
                k.enque(local)
            with k.stage("CopyOutMask"):
                _store(k, masks, mask[offset], count)
    return k.program("Dropout", _DROPOUT_STRUCT)


def _training(k: Builder, form: Form, buffering: int) -> Program:
    dtype, code, temporaries = form.dtype, Arithmetic(k), Temporaries(k, TILE)
    x, source = k.tensor("x", "input", dtype), k.queue("inQueueX", "VECIN", buffering, TILE * dtype.itemsize)
    data, kept = code.given(dtype), code.given(UINT8)
    scaled = code.binary("Mul", code.convert(data, FLOAT32), field("scale"))
    results = {"y": code.convert(code.select(kept, scaled, 0, FLOAT32), dtype)}
    if form.mask:
        results["mask"] = code.convert(code.select(kept, 1, 0, FLOAT16), UINT8)
    outputs = [
        (
            value,
            k.tensor(name, "output", value.dtype),
            k.queue(f"outQueue{name.title()}", "VECOUT", buffering, TILE * value.dtype.itemsize),
        )
        for name, value in results.items()
    ]
    bits = k.buffer("keptBits", TILE // 8, UINT8)
    with passes(k) as (offset, count):
        with k.stage("CopyIn"):
            local = k.alloc(source, "xLocal", dtype)
            k.copy(local, x[offset], count)
            k.enque(local)
        with k.stage("Draw"):
            keeps = code.compare("GE", threefry.fractions(k, code, offset, count), field("threshold"))
            code.emit(temporaries, keeps, bits, count, {})
        with k.stage("Compute"):
            local = k.deque(source, "xLocal", dtype)
            for value, tensor, queue in outputs:
                result = k.alloc(queue, f"{tensor.base.name}Local", value.dtype)
                code.emit(temporaries, value, result, count, {data: local, kept: bits})
                k.enque(result)
            k.free(local)
        with k.stage("CopyOut"):
            for _, tensor, queue in outputs:
                _store(k, queue, tensor[offset], count)
    return k.program("Dropout", _DROPOUT_STRUCT)


_DROPOUT_STRUCT = _struct("DropoutTilingData", "threshold scale")
