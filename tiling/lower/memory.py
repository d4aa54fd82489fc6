"""The queues and buffers of a kernel, which follow from all its passes together."""

from collections.abc import Sequence
from functools import reduce

from tiling.kernel.expr import maximum
from tiling.kernel.lanes import Temporaries
from tiling.lower.passes import Context, Memory, Pass, accumulated
from tiling.lower.queues import Queues


def allocate(context: Context, passes: Sequence[Pass], buffering: int) -> Memory:
    k = context.k
    inward = [each.needs(each.regular_loads) for each in passes]
    outward = [each.needs(each.stores) for each in passes]
    occasional = [need for each in passes for need in each.needs(each.occasional_loads)]
    bound = None
    if all(each.only_copies for each in passes):
        size = reduce(maximum, dict.fromkeys(need.size for needs in outward for need in needs))
        bound, inward, outward = k.queue("ioQueue", "BIND", buffering, size), [], []
    queues = Queues(k, "VECIN", buffering, inward, occasional), Queues(k, "VECOUT", buffering, outward)

    temporaries, totals, running = Temporaries(k), {}, {}
    size = context.tile.size(context.total_layout, 32)
    for reduction in dict.fromkeys(reduction for each in passes for _, reduction in each.updates):
        dtype = accumulated(reduction.dtype)
        total = temporaries.new(reduction.op.removeprefix("reduce_"), size, dtype)
        in_batches = reduction.op == "reduce_sum" and dtype.is_float
        totals[reduction] = total
        running[reduction] = temporaries.new("batchSum", size, dtype) if in_batches else total
    starts = dict.fromkeys(start for each in passes for _, start in each.carries)
    carried = {start: temporaries.new("carry", size, accumulated(start.dtype)) for start in starts}
    return Memory(*queues, bound, temporaries, totals, running, carried)
