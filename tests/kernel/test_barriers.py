"""The events that a kernel needs without auto-sync: each is there, and no other."""

import pytest

import platform_profiles
from tests.simulator.test_simulator_faults import STRUCT
from tiling.core.dtypes import FLOAT32
from tiling.kernel import program as ir
from tiling.kernel.barriers import with_barriers
from tiling.kernel.builder import Builder
from tiling.kernel.expr import field


def spelled(block):
    words = []
    for each in block:
        if isinstance(each, ir.For):
            words.append(f"[{spelled(each.body)}]")
        elif isinstance(each, ir.If):
            words.append(f"({spelled(each.then)})")
        elif isinstance(each, ir.Sync):
            words.append("|" if each.setter == each.waiter else f"{each.setter}_{each.waiter}")
        elif isinstance(each, ir.Copy):
            words.append("load" if each.loads else "store")
        elif not isinstance(each, ir.QueueOp):
            words.append(each.name if isinstance(each, ir.Call) else type(each).__name__)
    return " ".join(words)


def placed(write, chip="Ascend910B2"):
    k = Builder(platform_profiles.get(chip))
    x, y = k.tensor("x", "input", FLOAT32), k.tensor("y", "output", FLOAT32)
    write(k, x, y, *(k.buffer(name, 256, FLOAT32) for name in "abc"))
    return " ; ".join(map(spelled, with_barriers(k.program("K", STRUCT), k.platform.arch).phases))


def chain(k, x, y, a, b, c):
    k.call("Abs", b, a, count=8)
    k.call("Exp", c, a, count=8)  # only reads what Abs reads
    k.call("Add", b, b, c, count=8)
    k.call("Duplicate", c, 0, count=8)  # overwrites what Add reads
    k.sync_all()
    k.call("Ln", c, c, count=8)


def scalars(k, x, y, a, b, c):
    k.copy(a, x, 8)
    k.call("Duplicate", b, 1, count=8)
    total = k.get_value("first", a) + k.get_value("second", b) + k.get_value("third", b[1])
    k.call("Abs", c, b, count=8)  # the scalar unit has waited for Duplicate
    k.set_value(a, total)
    k.copy(y, a, 8)


def loop(independent):
    def write(k, x, y, a, b, c):
        k.call("Duplicate", a, 0, count=8)
        with k.loop("i", field("n"), independent) as i:
            k.call("Abs", b[i * 8], a, count=8)
        with k.loop("i", field("n")) as i:
            k.get_value("each", b[i])

    return write


def branch(k, x, y, a, b, c):
    k.call("Duplicate", a, 0, count=8)
    with k.when(field("n") > 1):
        k.call("Abs", b, a, count=8)
    k.call("Exp", c, a, count=8)


def queues(k, x, y, *_):
    source, result = k.queue("in", "VECIN", 2, 32), k.queue("out", "VECOUT", 2, 32)
    with k.loop("i", field("n")):
        k.copy(loaded := k.alloc(source, "u", FLOAT32), x, 8)
        k.enque(loaded)
        u, v = k.deque(source, "u", FLOAT32), k.alloc(result, "v", FLOAT32)
        k.call("Abs", u, u, count=8)
        k.call("Exp", v, u, count=8)
        k.enque(v)
        k.free(u)
        k.copy(y, stored := k.deque(result, "v", FLOAT32), 8)
        k.free(stored)


@pytest.mark.parametrize(
    ("write", "expected"),
    [
        (chain, "Abs Exp | Add | Duplicate ; Ln"),
        (scalars, "load Duplicate MTE2_S GetValue V_S GetValue GetValue Abs SetValue S_MTE3 store"),
        (loop(independent=True), "Duplicate | [Abs] V_S [GetValue]"),
        (loop(independent=False), "Duplicate [| Abs] V_S [GetValue]"),
        (branch, "Duplicate (| Abs) | Exp"),
        (queues, "[load Abs | Exp store]"),
    ],
)
def test_where_the_events_stand(write, expected):
    assert placed(write) == expected


def test_chips_that_need_fewer():
    assert placed(chain, "Ascend950PR_9599") == "Abs Exp Add Duplicate ; Ln"
    # On the 310B an event is a barrier of all pipes.
    assert placed(scalars, "Ascend310B1").startswith("load Duplicate MTE2_S GetValue GetValue")
