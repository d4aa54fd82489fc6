"""The verifier refuses each kind of invalid program, and names the fault."""

from dataclasses import replace

import pytest

import platform_profiles
from tiling.core.dtypes import FLOAT16, FLOAT32
from tiling.kernel.builder import Builder
from tiling.kernel.expr import CORE, Expr, field, var
from tiling.kernel.program import Buffer, Copy, Local, Ref
from tiling.kernel.verifier import InvalidProgram
from tiling.structs.layout import Field, Struct

STRUCT = Struct("T", (Field("n", "int64_t"), Field("sizes", "int64_t", (4,))))


def build(write):
    k = Builder(platform_profiles.get("Ascend910B2"))
    x, y = k.tensor("x", "input", FLOAT32), k.tensor("y", "output", FLOAT32)
    write(k, x, y, k.buffer("a", 256, FLOAT32))
    return k.program("K", STRUCT)


def in_loop(write):
    def looped(k, *tensors):
        with k.loop("i", 2):
            write(k, *tensors)

    return looped


def repeat(name, *scalars, **given):
    steps = {"mask": 8, "times": 1, "strides": (8, 8)} | given
    return lambda k, x, y, a: k.repeat(name, a, a, *scalars, **steps)


def across_branches(k, x, y, a):
    with k.when(CORE < 1):
        first = k.let("first", 1)
    with k.otherwise():
        k.copy(a, x, first)


INVALID = [
    ("reads first", across_branches),
    ("no instruction Frobnicate", lambda k, x, y, a: k.call("Frobnicate", a, a, count=8)),
    ("reads count, which is not declared", lambda k, x, y, a: k.call("Abs", a, a, count=var("count"))),
    ("reads later", lambda k, x, y, a: (k.copy(a, x[var("later")], 8), k.let("later", 0))),
    ("reads own", lambda k, x, y, a: k.let("own", var("own") + 1)),
    ("reads i", lambda k, x, y, a: (in_loop(lambda k: None)(k), k.copy(a, x, var("i")))),
    ("reads blockIdx", lambda k, x, y, a: k.buffer("b", CORE * 32, FLOAT32)),
    ("takes y, which is in GM", lambda k, x, y, a: k.call("Add", y, a, a, count=8)),
    ("takes x, which is in GM", lambda k, x, y, a: k.get_value("v", x)),
    ("a phase cannot end inside", in_loop(lambda k, x, y, a: k.sync_all())),
    ("must directly follow", lambda k, x, y, a: k.otherwise()),
    ("two nested loops", in_loop(in_loop(lambda k, x, y, a: None))),
    ("i is assigned to", in_loop(lambda k, x, y, a: k.assign(var("i"), 0))),
    ("blockIdx cannot be assigned", lambda k, x, y, a: k.let("blockIdx", 0)),
    ("unknown type long", lambda k, x, y, a: k.let("v", 0, "long")),
    ("has no field m", lambda k, x, y, a: k.let("v", field("m"))),
    ("sizes takes 1 indices", lambda k, x, y, a: k.let("v", field("sizes"))),
    ("xor is no operator", lambda k, x, y, a: k.let("v", Expr("xor", (1, 2)))),
    ("None is no number", lambda k, x, y, a: k.let("v", None)),
    ("Add takes 2 operands", lambda k, x, y, a: k.call("Add", a, a, count=8)),
    ("operand 2 of Add is no tensor", lambda k, x, y, a: k.call("Add", a, a, 1, count=8)),
    ("operand 2 of Adds is a tensor", lambda k, x, y, a: k.call("Adds", a, a, a, count=8)),
    ("is float16, where it takes float32", lambda k, x, y, a: k.call("Abs", a, a.view(FLOAT16), count=8)),
    ("where it takes uint32", lambda k, x, y, a: k.call("Gather", a, a, a, count=8)),
    ("Cast has the modes", lambda k, x, y, a: k.call("Cast", a, a, count=8)),
    ("only the mask and repeat form", lambda k, x, y, a: k.call("Brcb", a, a, count=8)),
    ("Cast has no mask and repeat form", repeat("Cast", mode="RINT")),
    ("takes 2 strides", repeat("Adds", 1, strides=(8, 8, 8))),
    ("mask of TransDataTo5HD is always 16", repeat("TransDataTo5HD")),
    ("reads times", repeat("Abs", times=var("times"))),
    ("writes to the input x", lambda k, x, y, a: k.copy(x, a, 8)),
    ("needs one side in GM", lambda k, x, y, a: k.emit(Copy(a, a, 8, True))),
    ("takes y, which is in GM", lambda k, x, y, a: k.emit(Copy(y, x, 8, True))),
    ("only a load by DataCopyPad", lambda k, x, y, a: k.emit(Copy(y, a, 8, True, left=1))),
    ("x is no list", lambda k, x, y, a: k.copy(a, x.of(1), 8)),
    ("declared twice", lambda k, x, y, a: k.buffer("a", 32, FLOAT32)),
    ("no buffer of this program", lambda k, x, y, a: k.alloc(Buffer("q", "VECIN", 1, 32), "b", FLOAT32)),
    ("a TBuf, which has no EnQue", lambda k, x, y, a: k.enque(a)),
    (
        "before it is taken from q",
        lambda k, x, y, a: k.free(Ref(Local("b", k.queue("q", "VECIN", 1, 32)), FLOAT32)),
    ),
    ("no event V_M", lambda k, x, y, a: k.sync("V", "M")),
    ("oops is no code", lambda k, x, y, a: k.require(CORE < 1, "oops", "text")),
    ("z is no tensor", lambda k, x, y, a: k.copy(a, replace(x, base=replace(x.base, name="z")), 8)),
]


@pytest.mark.parametrize(("text", "write"), INVALID, ids=[text for text, _ in INVALID])
def test_an_invalid_program_is_refused(text, write):
    with pytest.raises(InvalidProgram, match=text):
        build(write)


def test_a_name_outlives_its_block_and_its_phase():
    def write(k, x, y, a):
        with k.when(field("n") > 0):
            count = k.let("count", field("sizes", CORE))
        k.sync_all()
        k.copy(a, x, count)

    assert len(build(write).phases) == 2
