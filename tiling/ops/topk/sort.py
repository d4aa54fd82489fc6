"""The host function of TopK's sort. It takes the slot, the tile and the parts with the fewest cycles."""

from bisect import bisect_left
from functools import reduce

from tiling.core.dtypes import INT64
from tiling.core.errors import Unsupported
from tiling.core.integers import INTS, Math, Number, ceil_div, round_up
from tiling.kernel import hardware
from tiling.kernel.expr import equal
from tiling.kernel.instructions import MAX_REPEATS, MAX_RUN, SORT_RUN
from tiling.ops.steps import SHORT_BURST_BYTES, most_rows, root
from tiling.ops.topk.ranking import Task
from tiling.ops.topk.sort_kernel import BLOCK_RECORDS, Sort
from tiling.ops.traced import CORES, UB_BYTES, Candidate, Host
from tiling.schedule.cycles import BURST, CORE_LAUNCH, INSTRUCTION, LOAD_WAIT
from tiling.schedule.grid import cores_for, evened, nearest_tile

WIDTHS = (32, 128, 512, 2048)  # Sort32 gives runs of 32, and MrgSort repeats only over fours
MAX_LANES = MAX_REPEATS * SORT_RUN
MAX_LENGTH = 2**31 - WIDTHS[-1]  # the index in a record is an int32, for the padding of a slot too
FLOATS_IN_BLOCK = 8
CORE_ELEMENTS = 1024  # sorting fewer does not pay for starting one more core


def _kept(k: int, width: int) -> int:
    """A run that is merged with three others is cut on a block. Such a run is at most a quarter of a slot."""
    return int(round_up(k, BLOCK_RECORDS)) if width > SORT_RUN and k <= width // 4 else k


def _merged(runs: int, run: int, keep: int) -> tuple[int, int]:
    """The cycles that merge so many runs into one, without those that start the calls; and its length."""
    cycles = 0
    while runs > 1:
        run = min(run, keep)
        cycles, run, runs = cycles + runs * (run // 2 + ceil_div(run, SORT_RUN)), 4 * run, runs // 4
    return cycles, run


def _least(task: Task, chunk: int = 1) -> dict[str, int]:
    """The buffers for one line, and one rank at a time."""
    pitch = 1 if task.inner == 1 else 32 // task.dtype.itemsize
    best = task.k + min(task.k, chunk)
    return {"tileDataNum": SORT_RUN, "inDataNum": chunk * pitch, "outDataNum": pitch, "bestDataNum": best}


Values = dict[str, Number]  # tiling fields, and figures of the cost


class _Layouts:
    """Lays out a tile for each width of a slot, and says what each takes."""

    def __init__(self, host: Host, variant: Sort) -> None:
        m, task, platform = host.math, variant.task, host.settings.platform
        self.m, self.variant, self.task = m, variant, task
        # An empty tensor is laid out as one line, and has no planes.
        filled = m.named("filled", task.outer * task.inner > 0)
        self.outer = m.named("outer", m.select(filled, task.outer, 1))
        self.inner = m.named("inner", m.select(filled, task.inner, 1))
        self.planes = m.select(filled, task.outer, 0)
        self.cores = cores_for(m, self.outer * task.length * self.inner, CORE_ELEMENTS, CORES)
        self.block = platform.block_bytes // task.dtype.itemsize
        self.lanes = nearest_tile(INTS, host.settings.tile, MAX_LANES, SORT_RUN)
        self.longest = m.named(
            "longestChunk", m.minimum(task.length, most_rows(m, platform, self.inner * task.dtype.itemsize))
        )
        self.most_ranks = m.minimum(task.k, most_rows(m, platform, self.inner * INT64.itemsize))
        self.shares = platform.arch not in hardware.NO_FLAG_PAIRS

    def _times(self, each: Values, beside: Values) -> Number:
        return self.variant.fit.times(self.m, UB_BYTES, each, beside)

    def _best_pitch(self, width: int, chunk: Number) -> Number:
        keep = _kept(self.task.k, width)
        pitch = round_up(keep + self.m.minimum(keep, chunk), BLOCK_RECORDS)
        return self.m.named("bestPitch", self.m.select(chunk < self.task.length, pitch, 0))

    def with_most_slots(self, width: int) -> Values:
        """Whole planes if they fit; else some columns, in whole blocks if there is room for one."""
        m, block, inner = self.m, self.block, self.inner
        chunk = m.named("chunk", m.minimum(width, self.longest))
        slot = {
            "tileDataNum": width,
            "outDataNum": min(self.task.k, width),
            "bestDataNum": self._best_pitch(width, chunk),
        }
        slots = m.named("slots", m.minimum(self._times(slot | {"inDataNum": chunk}, {}), self.lanes // width))
        few = m.minimum(self._times(slot, {"inDataNum": block * chunk, "outDataNum": block}), slots)
        share = m.maximum(self.outer * inner // self.cores, SHORT_BURST_BYTES // self.task.dtype.itemsize)
        some = m.select(slots < block, m.maximum(few, 1), m.minimum(slots, share) // block * block)
        most_planes = m.select(chunk < self.task.length, 1, m.maximum(slots // inner, 1))
        planes = evened(m, self.outer, m.named("mostPlanes", most_planes), 1, 1, self.cores)
        return self._layout(width, chunk, planes, 1 if inner == 1 else m.select(slots < inner, some, inner))

    def with_short_chunks(self) -> Values:
        """One line at a time, where UB has no room to fill even the narrowest slot."""
        least = _least(self.task)
        more = self._times({"inDataNum": least["inDataNum"], "bestDataNum": 1}, least)
        return self._layout(SORT_RUN, self.m.minimum(self.m.minimum(1 + more, SORT_RUN), self.longest), 1, 1)

    def _layout(self, width: int, chunk: Number, planes: Number, columns: Number) -> Values:
        m, keep = self.m, _kept(self.task.k, width)
        chunk = m.named("chunk", chunk)
        planes, columns = m.named("planes", planes), m.named("columns", columns)
        pitch = m.named("pitch", m.select(columns < self.inner, round_up(columns, self.block), columns))
        lanes, best = planes * columns * width, self._best_pitch(width, chunk)
        sizes = {
            "tileDataNum": lanes,
            "inDataNum": planes * chunk * pitch,
            "bestDataNum": planes * columns * best,
        }
        # The output offsets are worked out in the buffers of records, so they are no more than the lanes.
        ranks = m.minimum(m.maximum(self._times({"outDataNum": pitch}, sizes), 1), lanes // pitch)
        ranks = m.named("ranks", m.select(planes > 1, self.task.k, m.minimum(ranks, self.most_ranks)))
        sizes["outDataNum"] = planes * ranks * pitch
        rounds = sum(lists * max(keep, SORT_RUN) <= width for lists in (4, 16, 64))
        aligned = (self.inner < 2) & ((planes < 2) | (chunk % FLOATS_IN_BLOCK < 1))
        layout = sizes | {
            "tilePlaneNum": planes,
            "tileColumnNum": columns,
            "chunkLength": chunk,
            "keptNum": keep,
            "slotLanes": width,
            "mergeNum": WIDTHS.index(width),
            "outRanks": ranks,
            "pitch": pitch,
            "linesAligned": m.named("aligned", m.select(aligned, 1, 0)),
            "resultPitch": m.select(best > 0, best, _merged(width // SORT_RUN, SORT_RUN, keep)[1]),
            "partMergeNum": m.select(chunk < keep, 0, rounds),
            "partGroupNum": m.select(chunk < keep, 1, 4**rounds),
            "fits": self.variant.fit.holds(m, UB_BYTES, sizes),
            "tiles": m.named("lineTiles", ceil_div(self.outer, planes) * ceil_div(self.inner, columns)),
        }
        return layout | {name: m.named(name, cost) for name, cost in self._costs(layout, rounds).items()}

    def _costs(self, layout: Values, rounds: int) -> Values:
        """To sort a chunk, to merge a group of parts' lists in so many rounds, and to store the results.

        Gather takes a cycle for 5 lanes, and the sorts one for 2.
        """
        m, k, keep = self.m, self.task.k, layout["keptNum"]
        width, chunk, columns = layout["slotLanes"], layout["chunkLength"], layout["tileColumnNum"]
        slots, best = layout["tilePlaneNum"] * columns, self._best_pitch(width, chunk)
        burst = m.named("burst", m.select(columns < self.inner, BURST, 0))
        absorbing = slots * (INSTRUCTION + best // 2)
        sorting = m.select(layout["linesAligned"] > 0, width * 5 // 8, width * 4 // 5)
        sorting = slots * (sorting + _merged(width // SORT_RUN, SORT_RUN, keep)[0])
        vector = sorting + (6 + 2 * layout["mergeNum"]) * INSTRUCTION + m.select(best > 0, absorbing, 0)
        load = LOAD_WAIT + chunk * burst
        piece = LOAD_WAIT + slots * _merged(4**rounds, keep, keep)[0] + absorbing + 2 * rounds * INSTRUCTION
        unpacking = ceil_div(k, layout["outRanks"]) * (8 * INSTRUCTION + layout["outDataNum"] // 2)
        return {
            "chunkCycles": m.maximum(vector, load) if self.variant.buffering > 1 else vector + load,
            "groupCycles": piece * ceil_div(keep, m.minimum(keep, chunk)),
            "storeCycles": unpacking + 2 * k * burst,
        }

    def parts(self, layout: Values, turns: int = 1) -> Number:
        """At most `turns` for each core. More parts shorten the sort, but lengthen the last merge."""
        m, length, tiles = self.m, self.task.length, layout["tiles"]
        chunks = m.named("chunks", ceil_div(length, layout["chunkLength"]))
        each = layout["groupCycles"] // layout["partGroupNum"] + 2 * CORE_LAUNCH
        useful = root(m, m.maximum(m.minimum(chunks * layout["chunkCycles"] // each, hardware.MAX_ROWS), 1))
        possible = m.named("mostParts", m.minimum(m.minimum(useful, chunks), length // layout["keptNum"]))
        return m.named("parts", m.maximum(m.minimum(turns * self.cores // tiles, possible), 1))

    def cycles(self, layout: Values, parts: Number) -> Number:
        """Of the busiest core, with the launch. Building the tables takes about a cycle for 2 lanes."""
        m, tiles = self.m, layout["tiles"]
        cores = m.minimum(self.cores, tiles * parts)
        chunks = ceil_div(tiles * parts, cores) * ceil_div(
            ceil_div(self.task.length, parts), layout["chunkLength"]
        )
        merge = m.select(parts > 1, ceil_div(parts, layout["partGroupNum"]) * layout["groupCycles"], 0)
        once = layout["tileDataNum"] // 2 + cores * CORE_LAUNCH * m.minimum(parts, 2)
        ends = ceil_div(tiles, cores) * (merge + layout["storeCycles"])
        return m.named("cycles", chunks * layout["chunkCycles"] + ends + once)


def _cheaper(m: Math, a: Values, b: Values) -> Values:
    wins = m.named("isCheaper", b["fits"] & ((b["cycles"] < a["cycles"]) | equal(a["fits"], False)))
    return {name: m.named(name, m.select(wins, b[name], a[name])) for name in a}


def _refuse(host: Host, variant: Sort) -> Unsupported:
    task, platform = variant.task, host.settings.platform

    def fails(k: int) -> bool:
        return not variant.fit.holds(INTS, platform.ub_bytes, _least(task._replace(k=k)))

    most = bisect_left(range(1, min(task.k, MAX_RUN + 1)), True, key=fails)
    room = f"a UB of {platform.ub_bytes:,} B" + " with buffering 2" * (host.settings.buffering == 2)
    if not most:
        return Unsupported("platform", f"{room} is too small for topk, even with k = 1")
    cause = f"MrgSort, whose runs end at {MAX_RUN:,}" if most == MAX_RUN else room
    return Unsupported("attrs.k", f"k = {task.k:,} is too large for {cause}; the largest that fits is {most}")


def candidates(host: Host, task: Task) -> list[Candidate]:
    m, settings = host.math, host.settings
    variant = Sort(host, task, False, settings.buffering or 2)
    has_full_chunks = variant.fit.holds(INTS, settings.platform.ub_bytes, _least(task, SORT_RUN))
    if not has_full_chunks and not settings.buffering:
        variant = Sort(host, task, False, 1)
    if task.k > MAX_RUN:
        raise _refuse(host, variant)
    layouts = _Layouts(host, variant)
    tried = [layouts.with_most_slots(width) for width in WIDTHS if width <= layouts.lanes]
    tried.append(layouts.with_short_chunks())
    for each in tried:
        each["cycles"] = layouts.cycles(each, layouts.parts(each) if layouts.shares else 1)
    layout = reduce(lambda a, b: _cheaper(m, a, b), tried)
    if not host.sizes.value(layout["fits"]):
        raise _refuse(host, variant)

    values = {"planeNum": layouts.planes, "columnNum": layouts.inner, "axisLength": task.length}
    values |= {"topNum": task.k}
    values |= {name: value for name, value in layout.items() if name not in ("fits", "tiles", "cycles")}
    found = [variant.candidate(m, layouts.cores, layout["fits"], layouts.cycles(layout, 1), **values)]
    if layouts.shares:
        # Where the tiles are no whole share of the cores, a core takes several shorter parts.
        splits = [{"parts": layouts.parts(layout, turns), "fits": True} for turns in (1, 2, 3, 6)]
        split = reduce(
            lambda a, b: _cheaper(m, a, b),
            [s | {"cycles": layouts.cycles(layout, s["parts"])} for s in splits],
        )
        fits, across = layout["fits"] & (split["parts"] > 1), Sort(host, task, True, variant.buffering)
        found.append(
            across.candidate(m, layouts.cores, fits, split["cycles"], partNum=split["parts"], **values)
        )
    return found
