"""A cut as data to draw: the cores' grid over the result, and the budget of each memory."""

from typing import TypedDict

from tiling.core.integers import INTS
from tiling.cube.cycles import batch_groups
from tiling.cube.product import Cut, Memories, Product, buffers, grid


class Held(TypedDict):
    name: str
    count: int
    bytes: int


class Budget(TypedDict):
    memory: str
    capacity: int
    used: int
    buffers: list[Held]


class Drawing(TypedDict):
    """The `cube` key of a plan and of a report. Pairs are along M and along N."""

    result: list[int]
    batches: int
    cores: int
    groups: int  # the results that are worked on at a time, each by a grid of cores
    grid: list[int]
    piece: list[int]
    block: list[int]
    budget: list[Budget]


def drawing(product: Product, cut: Cut, memories: Memories) -> Drawing:
    taken, budget = buffers(product.form, cut), list[Budget]()
    for memory, capacity in memories._asdict().items():
        if held := [each for each in taken if each.memory == memory]:
            budget.append(
                {
                    "memory": memory.upper().replace("BIAS_TABLE", "bias table"),
                    "capacity": capacity,
                    "used": sum(each.count * each.bytes for each in held),
                    "buffers": [
                        {"name": each.name, "count": each.count, "bytes": each.bytes} for each in held
                    ],
                }
            )
    return {
        "result": [product.m, product.n],
        "batches": product.batches,
        "cores": cut.usedCoreNum,
        "groups": batch_groups(INTS, product, cut),
        "grid": list(grid(product, cut)),
        "piece": [cut.singleCoreM, cut.singleCoreN],
        "block": [cut.baseM, cut.baseN, cut.baseK],
        "budget": budget,
    }


def writer(product: Product, cut: Cut, index: int) -> tuple[int, int, int] | None:
    """For a flat index of the result: the core, its turn in the batch, and the offset in its piece."""
    (down, across), groups = grid(product, cut), batch_groups(INTS, product, cut)
    batch, within = divmod(index, product.m * product.n)
    (turn, group), (row, column) = divmod(batch, groups), divmod(within, product.n)
    (i, row), (j, column) = divmod(row, cut.singleCoreM), divmod(column, cut.singleCoreN)
    if (core := (group * across + j) * down + i) >= cut.usedCoreNum:
        return None
    return core, turn, row * min(cut.singleCoreN, product.n - j * cut.singleCoreN) + column
