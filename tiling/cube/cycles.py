"""What a core does with its piece of a product, and how many cycles the kernel takes.

This is the one cost model: the host function chooses by it, and `estimate` reports it. It is written over
`Math`. The loads follow the vendor's schedulers (asc-devkit 0da921b91, scheduler_mdl_base.h).
"""

from typing import NamedTuple

from tiling.core.integers import Math, Number, ceil_div
from tiling.cube.product import FRACTAL_ROWS, Cut, Product, grid
from tiling.cube.rates import BURST_BYTES, PARTS, Rates


class Traffic(NamedTuple):
    """Between GM and one core, for one matrix."""

    transfers: Number
    rows: Number
    bytes: Number
    passes: Number = 1  # how often each element is moved

    def cycles(self, m: Math, rates: Rates) -> Number:
        bursts = m.maximum(self.rows, self.bytes // BURST_BYTES) * rates.burst_parts // PARTS
        return self.transfers * rates.transfer + bursts + self.bytes // rates.transfer_rate


class Work(NamedTuple):
    a: Traffic
    b: Traffic
    c: Traffic
    mmads: Number
    fractals: Number  # pairs of them that are multiplied
    l0a_fractals: Number
    l0b_fractals: Number


def work(m: Math, product: Product, cut: Cut, rows: Number, columns: Number, mdl: bool = True) -> Work:
    """For a piece of `rows` x `columns`. The Norm template, unlike MDL, loads one base block at a time."""
    form, k = product.form, product.k
    down, across, deep = ceil_div(rows, cut.baseM), ceil_div(columns, cut.baseN), ceil_div(k, cut.baseK)
    steps_down, steps_across = ceil_div(down, cut.stepM), ceil_div(across, cut.stepN)
    # An operand of which L1 holds all of K stays there while the other passes. If it belongs to the
    # inner loop and is too large to stay whole, it comes again for each step of the outer loop.
    holds_a = cut.stepKa >= deep if mdl else cut.depthA1 >= deep * cut.stepM
    holds_b = cut.stepKb >= deep if mdl else cut.depthB1 >= deep * cut.stepN
    held_a = m.select((cut.iterateOrder < 1) & (steps_down > 1), steps_across, 1)
    held_b = m.select((cut.iterateOrder > 0) & (steps_across > 1), steps_down, 1)

    def loaded(lines: Number, cuts: Number, cuts_of_k: Number, passes: Number, along_k: bool) -> Traffic:
        in_rows = lines * cuts_of_k if along_k else k * cuts
        size = lines * (k * form.dtype.itemsize)
        return Traffic(cuts * cuts_of_k * passes, in_rows * passes, size * passes, passes)

    cuts_a = (steps_down, ceil_div(deep, cut.stepKa)) if mdl else (down, deep)
    cuts_b = (steps_across, ceil_div(deep, cut.stepKb)) if mdl else (across, deep)
    along_k = ceil_div(k, form.c0)
    in_a, in_n = ceil_div(rows, FRACTAL_ROWS) * along_k, ceil_div(columns, FRACTAL_ROWS)
    return Work(
        loaded(rows, *cuts_a, m.select(holds_a, held_a, across), not form.trans_a),
        loaded(columns, *cuts_b, m.select(holds_b, held_b, down), form.trans_b),
        Traffic(down * across, rows * across, rows * columns * form.result.itemsize),
        down * across * deep,
        in_a * in_n,
        in_a * across,
        in_n * along_k * down,
    )


def busiest(m: Math, product: Product, cut: Cut, mdl: bool = True) -> Work:
    rows, columns = m.minimum(cut.singleCoreM, product.m), m.minimum(cut.singleCoreN, product.n)
    return work(m, product, cut, rows, columns, mdl)


class Cycles(NamedTuple):
    """The kernel's, and those of each resource by itself; of a pipe, on the busiest core."""

    total: Number
    launch: Number
    hbm: Number
    load: Number
    l0: Number
    cube: Number
    store: Number


def cycles(m: Math, product: Product, cut: Cut, rates: Rates, mdl: bool = True, warm: bool = False) -> Cycles:
    """With `warm`, the inputs start in L2 as far as they fit."""
    done = busiest(m, product, cut, mdl)
    load_a, load_b, store = (each.cycles(m, rates) for each in (done.a, done.b, done.c))
    cube = done.fractals * rates.fractal + done.mmads * rates.mmad
    l0 = done.l0a_fractals * rates.l0a_fractal + done.l0b_fractals * rates.l0b_fractal
    # The object uses two buffers of L0A and L0B only if both have them.
    compute = m.select((cut.dbL0A > 1) & (cut.dbL0B > 1), m.maximum(cube, l0), cube + l0)

    # Computing waits for the first load of each operand, and for every load of one with a single buffer
    # in L1. Such a load starts once its buffer's last block is in L0, while the cube still works on that.
    twice_a = cut.depthA1 > (cut.stepM * cut.stepKa if mdl else 1)
    twice_b = cut.depthB1 > (cut.stepN * cut.stepKb if mdl else 1)
    awaited = m.select(twice_a, load_a // done.a.transfers, load_a)
    awaited += m.select(twice_b, load_b // done.b.transfers, load_b)
    refills = m.maximum(m.select(twice_a, 1, done.a.transfers), m.select(twice_b, 1, done.b.transfers)) - 1
    early = m.minimum((compute - l0) // done.mmads * refills, awaited)
    # The last store follows everything, and with a single buffer in L0C the cube waits for the others too.
    last = store // done.c.transfers
    computing = m.select(cut.dbL0C > 1, m.maximum(compute, store - last), compute + store - last)
    loading = load_a + load_b + compute // m.maximum(done.a.transfers, done.b.transfers)
    piece = m.maximum(awaited - early + computing, loading) + last

    groups = batch_groups(m, product, cut)
    turns = ceil_div(product.batches, groups)
    core, hbm = piece * turns, hbm_bytes(m, product, cut, done, groups, rates, warm) // rates.hbm_rate
    total = rates.launch + m.maximum(core, hbm) + m.minimum(core, hbm) * rates.hbm_exposed_parts // PARTS
    return Cycles(total, rates.launch, hbm, *(each * turns for each in (load_a + load_b, l0, cube, store)))


def batch_groups(m: Math, product: Product, cut: Cut) -> Number:
    """How many results are worked on at a time, each by a grid of cores."""
    if product.batches == 1:
        return 1
    down, across = grid(product, cut)
    return m.maximum(cut.usedCoreNum // (down * across), 1)


def hbm_bytes(
    m: Math, product: Product, cut: Cut, done: Work, groups: Number, rates: Rates, warm: bool = False
) -> Number:
    """The inputs come once, and the part of the result that L2 cannot keep goes back.

    The cores keep step, so a later pass finds an operand in L2 unless all of it goes by in between and is
    larger than L2. That is the operand of the inner loop.
    """
    form = product.form
    a, b = (lines * (product.k * form.dtype.itemsize) for lines in (product.m, product.n))
    inputs = a * product.a_matrices + b * product.b_matrices
    result = product.m * product.n * form.result.itemsize * product.batches
    swept = m.select(cut.iterateOrder < 1, a, b)
    again = m.select(cut.iterateOrder < 1, done.a.passes, done.b.passes) - 1
    missed = m.select(swept * groups > rates.l2_bytes, swept * again * product.batches, 0)
    fresh = m.maximum(inputs - rates.l2_bytes, 0) if warm else inputs
    return fresh + m.maximum(result - rates.l2_bytes, 0) + missed
