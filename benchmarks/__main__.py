"""Prints each figure as a ratio to its baseline in the same run, beside its target."""

import sys

from benchmarks import engine, growth, hosts, kernels, service, vendor

ROWS = [
    *engine.ROWS,
    *kernels.ROWS,
    *hosts.ROWS,
    ("POST /v1/plan, rate over an echo route's", service.rate_ratio, ">=", 0.6),
    *growth.ROWS,
    *vendor.ROWS,
]

print("| What | Ratio | Target |\n|---|---|---|")
for label, measure, sign, target in ROWS:
    if all(word in label for word in sys.argv[1:]):
        ratio = measure()
        missed = ratio > target if sign == "<=" else ratio < target
        bound = "at most" if sign == "<=" else "at least"
        print(f"| {label} | {ratio:.2f}{' (missed)' * missed} | {bound} {target:g} |", flush=True)
