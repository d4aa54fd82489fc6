"""The kernel programs of the random operators, all over a flat split."""

from enum import IntEnum
from functools import lru_cache, partial
from typing import NamedTuple

from platform_profiles import Platform
from tiling.core.dtypes import FLOAT16, FLOAT32, UINT8, UINT16, DType
from tiling.core.integers import ceil_div
from tiling.kernel.arithmetic import Arithmetic
from tiling.kernel.builder import Builder
from tiling.kernel.expr import field
from tiling.kernel.lanes import Temporaries
from tiling.kernel.program import Position, Program, Ref
from tiling.lower.queues import Queue
from tiling.lower.walker import passes
from tiling.ops.flat import SPLIT_STRUCT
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


@lru_cache(maxsize=64)
def program(form: Form, platform: Platform, buffering: int) -> Program:
    write = {Kind.UNIFORM: _uniform, Kind.INFERENCE: _inference, Kind.TRAINING: _training}[form.kind]
    return write(Builder(platform), form, buffering)


def _struct(name: str, floats: str) -> Struct:
    own = (Field(member, "float") for member in floats.split())
    return Struct(name, (*SPLIT_STRUCT.fields, *threefry.FIELDS, *own))


def _queue(k: Builder, tensor: Ref, position: Position, buffering: int) -> Queue:
    name, dtype = tensor.base.name, tensor.dtype
    stem = {"VECIN": "inQueue", "VECOUT": "outQueue", "BIND": "ioQueue"}[position]
    buffer = k.queue(stem + name.title() * (position != "BIND"), position, buffering, TILE * dtype.itemsize)
    return Queue(k, buffer, f"{name}Local", dtype)


def _uniform(k: Builder, form: Form, buffering: int) -> Program:
    dtype, code = form.dtype, Arithmetic(k)
    if form.like:
        k.tensor("x", "input", form.like)
    y = k.tensor("y", "output", dtype)
    out = _queue(k, y, "VECOUT", buffering)
    with passes(k) as (offset, count):
        with k.stage("Compute"):
            # In halves, since high - low may be beyond float32.
            half = code.binary("Mul", threefry.fractions(k, code, offset, count), field("halfSpan"))
            half = code.binary("Add", half, field("halfLow"))
            value = code.clamp(code.binary("Add", half, half), field("least"), field("greatest"))
            if dtype != FLOAT32:
                # Rounded down, each value is as likely as the gap above it is wide.
                value = code.step("Cast", dtype, value, mode="FLOOR")
            with out.filled() as local:
                code.emit(Temporaries(k, TILE), value, local, count, {})
        with k.stage("CopyOut"):
            out.store(partial(k.copy, y[offset], count=count))
    name = "RandomUniformLike" if form.like else "RandomUniform"
    return k.program(name, _struct("RandomUniformTilingData", "halfLow halfSpan least greatest"))


def _inference(k: Builder, form: Form, buffering: int) -> Program:
    dtype = form.dtype
    x, y = k.tensor("x", "input", dtype), k.tensor("y", "output", dtype)
    queue = _queue(k, x, "BIND", buffering)
    with passes(k) as (offset, count):
        queue.copy_through(
            partial(k.copy, src=x[offset], count=count), partial(k.copy, y[offset], count=count)
        )
        if form.mask:
            mask = k.tensor("mask", "output", UINT8)
            masks = _queue(k, mask, "VECOUT", buffering)
            with k.stage("KeepAll"), masks.filled() as local:
                k.call("Duplicate", local.view(UINT16), 0x0101, count=ceil_div(count, 2))
            with k.stage("CopyOutMask"):
                masks.store(partial(k.copy, mask[offset], count=count))
    return k.program("Dropout", _DROPOUT_STRUCT)


def _training(k: Builder, form: Form, buffering: int) -> Program:
    dtype, code, temporaries = form.dtype, Arithmetic(k), Temporaries(k, TILE)
    x = k.tensor("x", "input", dtype)
    source = _queue(k, x, "VECIN", buffering)
    data, kept = code.given(dtype), code.given(UINT8)
    scaled = code.binary("Mul", code.convert(data, FLOAT32), field("scale"))
    results = {"y": code.convert(code.select(kept, scaled, 0, FLOAT32), dtype)}
    if form.mask:
        results["mask"] = code.convert(code.select(kept, 1, 0, FLOAT16), UINT8)
    tensors = [k.tensor(name, "output", value.dtype) for name, value in results.items()]
    queues = [_queue(k, tensor, "VECOUT", buffering) for tensor in tensors]
    bits = k.buffer("keptBits", TILE // 8, UINT8)
    with passes(k) as (offset, count):
        with k.stage("CopyIn"):
            source.load(partial(k.copy, src=x[offset], count=count))
        with k.stage("Draw"):
            keeps = code.compare("GE", threefry.fractions(k, code, offset, count), field("threshold"))
            code.emit(temporaries, keeps, bits, count, {})
        with k.stage("Compute"), source.taken() as local:
            for value, queue in zip(results.values(), queues, strict=True):
                with queue.filled() as result:
                    code.emit(temporaries, value, result, count, {data: local, kept: bits})
        with k.stage("CopyOut"):
            for tensor, queue in zip(tensors, queues, strict=True):
                queue.store(partial(k.copy, tensor[offset], count=count))
    return k.program("Dropout", _DROPOUT_STRUCT)


_DROPOUT_STRUCT = _struct("DropoutTilingData", "threshold scale")
