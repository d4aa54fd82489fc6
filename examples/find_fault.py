"""Runs scale.cpp on a CPU, on a size that leaves a ragged tail."""

import sys
from pathlib import Path

import numpy as np

import tiling

here = Path(__file__).parent
header = (here / "scale_tiling.h").read_text()
plan = tiling.plan(
    "custom", shape=[100_003], dtype="float16", struct=header, attrs={"ub_bytes_per_element": 8}
)
x = np.ones(100_003, "float16")
result = tiling.simulate(plan, [x], engine="cpp", source=here / "scale.cpp", expected=[2 * x])
for finding in result.findings:
    print(finding)
sys.exit(0 if result.ok else 1)
