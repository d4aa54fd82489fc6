"""The constraints on a TCubeTiling, and a plain count of its work, written from the vendor's pages alone."""

from math import ceil

SIZES = {"int8": 1, "float16": 2, "bfloat16": 2, "float32": 4}
K_A_CYCLE = {"int8": 32, "float16": 16, "bfloat16": 16, "float32": 4}


def broken(t, dtype, trans_a, trans_b, bias_bytes, chip, groups=1):
    """The names of the constraints that a tiling breaks, those of the MDL template among them."""
    size, k = SIZES[dtype], t["singleCoreK"]
    c0 = 32 // size
    loads_a, loads_b = (ceil(k / (t["baseK"] * t[step])) for step in ("stepKa", "stepKb"))
    wide_m = ceil(t["baseM"] / c0) * c0 if trans_a else t["baseM"]
    wide_n = t["baseN"] if trans_b else ceil(t["baseN"] / c0) * c0
    l1 = (wide_m * t["depthA1"] + wide_n * t["depthB1"]) * t["baseK"] * size + t["baseN"] * bias_bytes
    pieces = ceil(t["M"] / t["singleCoreM"]) * ceil(t["N"] / t["singleCoreN"])
    holds = {
        "cores": 1 <= t["usedCoreNum"] == pieces * groups <= chip.cube_cores,
        "pieces": t["singleCoreM"] <= t["M"] and t["singleCoreN"] <= t["N"] and k == t["Ka"] == t["Kb"],
        "L0A": t["baseM"] * t["baseK"] * size * t["dbL0A"] <= chip.l0a_bytes,
        "L0B": t["baseN"] * t["baseK"] * size * t["dbL0B"] <= chip.l0b_bytes,
        "L0C": t["baseM"] * t["baseN"] * 4 * t["dbL0C"] <= chip.l0c_bytes,
        "bias table": t["baseN"] * 4 * bool(bias_bytes) <= chip.bias_table_bytes,
        "L1": l1 <= chip.l1_bytes,
        "depthA1": t["depthA1"] / (t["stepM"] * t["stepKa"]) in (1, 2),
        "depthB1": t["depthB1"] / (t["stepN"] * t["stepKb"]) in (1, 2),
        "fractals": t["baseM"] % 16 == t["baseN"] % 16 == t["baseK"] % max(c0, 16) == 0,
        "flags": {t["dbL0A"], t["dbL0B"], t["dbL0C"], t["iterateOrder"] + 1} <= {1, 2},
        "isBias": t["isBias"] == bool(bias_bytes),
        "MDL steps": (loads_a == 1 or t["stepM"] == 1) and (loads_b == 1 or t["stepN"] == 1),
        "MDL loads": loads_a % loads_b == 0 or loads_b % loads_a == 0,
    }
    return [name for name, held in holds.items() if not held]


def plain_cycles(t, dtype, reuse):
    """The busiest core's cube cycles, or its bytes loaded at 64 a cycle, whichever is more.

    With `reuse`, an operand of which L1 holds all of K is not loaded again for each block of the other.
    """
    m, n, k = min(t["M"], t["singleCoreM"]), min(t["N"], t["singleCoreN"]), t["singleCoreK"]
    times_b, times_a = down, across = ceil(m / t["baseM"]), ceil(n / t["baseN"])
    if reuse and t["stepKa"] * t["baseK"] >= k:
        times_a = 1 if t["iterateOrder"] == 1 or t["stepM"] >= down else ceil(across / t["stepN"])
    if reuse and t["stepKb"] * t["baseK"] >= k:
        times_b = 1 if t["iterateOrder"] == 0 or t["stepN"] >= across else ceil(down / t["stepM"])
    cube = ceil(m / 16) * ceil(n / 16) * ceil(k / K_A_CYCLE[dtype])
    return max(cube, (m * times_a + n * times_b) * k * SIZES[dtype] / 64)
