"""Two functions against each other: in turns, so that both meet the same machine, and each at its best."""

import gc
import itertools
import resource
import time
import tracemalloc

# No size comes twice in a run, so no cache of results can answer.
_next_size = itertools.count(1_000_003, 37)


def fresh(count):
    return list(itertools.islice(_next_size, count))


def cpu_seconds():
    """Of this process and of the children that it has waited for."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def time_ratio(subject, baseline, prepare=lambda: None, rounds=7):
    """`prepare` makes each round's input, outside the clock."""
    gc.collect()
    gc.freeze()  # else one round in several pays for a collection that walks every imported module
    best = [float("inf")] * 2
    for _ in range(rounds):
        for index, function in enumerate((subject, baseline)):
            data = prepare()
            gc.collect()
            start = cpu_seconds()
            function(data)
            best[index] = min(best[index], cpu_seconds() - start)
    return best[0] / best[1]


def peak_bytes(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
