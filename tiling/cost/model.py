"""The price of counted work, in microseconds."""

from typing import NamedTuple

from platform_profiles import Platform
from tiling.cost.work import Tally, Work
from tiling.plans import Plan

# In cycles, from the A2/A3 table of the vendor's auto-tiler (graph-autofusion, perf_param_v1.cpp).
LOAD_CYCLES, STORE_CYCLES, INSTRUCTION_CYCLES = 27, 12, 20
# Assumed, since no published timing tells. The vendor's sample with 128 B bursts puts a burst below 9.
BURST_CYCLES, SCALAR_ACCESS_CYCLES = 4, 20
USUAL_MHZ = 1800  # for a platform that states no clock
SHARPNESS = 4  # of the maximum of a core's time and the memory's; two equal times come to 19% more


class Constants(NamedTuple):
    """What is fitted. GB/s are 10^9 bytes a second."""

    launch_us: float
    launch_core_us: float  # for each core, and again at each SyncAll
    cold_start_us: float  # added to the launch when nothing is in L2, not even the code
    hbm_wait_us: float  # until a pass's loads arrive from HBM
    l2_wait_us: float
    core_gb_s: float  # of one core's loads, and of its stores
    hbm_gb_s: float
    l2_gb_s: float
    l2_share: float  # the part of L2 that holds the tensors
    exposed: float  # the part of the other pipes' time that double buffering does not hide


class Launched(NamedTuple):
    """What the price depends on, besides the work."""

    platform: Platform
    block_dim: int
    buffering: int
    input_bytes: int

    @staticmethod
    def of(plan: Plan) -> "Launched":
        return Launched(
            plan.platform, plan.block_dim, plan.buffering, sum(tensor.nbytes for tensor in plan.inputs)
        )


def pipe_times(work: Work, platform: Platform, wait_us: float, k: Constants) -> tuple[float, ...]:
    """Of the loads, the vector unit, the stores and the scalar unit."""
    mhz, core_rate = platform.freq_mhz or USUAL_MHZ, 1000 * k.core_gb_s
    load = (work.loads * LOAD_CYCLES + work.bursts_in * BURST_CYCLES) / mhz + work.bytes_in / core_rate
    store = (work.stores * STORE_CYCLES + work.bursts_out * BURST_CYCLES) / mhz
    cycles = work.vector_cycles + work.vector_instructions * INSTRUCTION_CYCLES
    return (
        load + work.waits * wait_us,
        cycles / mhz,
        store + work.bytes_out / core_rate,
        work.scalar_accesses * SCALAR_ACCESS_CYCLES / mhz,
    )


def price(plan: Plan | Launched, counted: Tally, warm: bool, k: Constants) -> tuple[float, dict[str, float]]:
    """The kernel's time, and that of each resource by itself; of a pipe, on the busiest core."""
    plan = Launched.of(plan) if isinstance(plan, Plan) else plan
    platform, shares = plan.platform, [share for phase in counted for share in phase]
    read = sum(cores * work.bytes_in for cores, work in shares)
    written = sum(cores * work.bytes_out for cores, work in shares)
    fresh = min(read, plan.input_bytes)
    # A store reaches HBM within the kernel's time only if it is pushed out of L2.
    spilled = max(1 - k.l2_share * (platform.l2_bytes or 0) / max(fresh + written, 1), 0)
    missed = read * spilled + (0 if warm else fresh * (1 - spilled))
    wait_us = k.l2_wait_us + (k.hbm_wait_us - k.l2_wait_us) * missed / max(read, 1)
    exposed = k.exposed if plan.buffering > 1 else 1

    def core(work: Work) -> tuple[float, ...]:
        pipes = pipe_times(work, platform, wait_us, k)
        # Nothing hides the filling and draining of the pipeline, which take one pass in all.
        shown = exposed + (1 - exposed) / max(work.waits, work.stores, 1)
        return max(pipes) + shown * (sum(pipes) - max(pipes)), *pipes

    busiest = [max(core(work) for _, work in phase) for phase in counted]
    core_us, load_us, vector_us, store_us, scalar_us = map(sum, zip(*busiest, strict=True))
    launch_us = k.launch_us + k.launch_core_us * plan.block_dim * len(counted) + k.cold_start_us * (not warm)
    hbm_us, l2_us = (missed + written * spilled) / (1000 * k.hbm_gb_s), (read + written) / (1000 * k.l2_gb_s)
    time_us = launch_us + (core_us**SHARPNESS + max(hbm_us, l2_us) ** SHARPNESS) ** (1 / SHARPNESS)
    pipes = {"load": load_us, "vector": vector_us, "store": store_us, "scalar": scalar_us}
    return time_us, {"launch": launch_us, "hbm": hbm_us, "l2": l2_us, **pipes}
