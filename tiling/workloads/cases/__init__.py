"""`plan_cases`: a plan or a reason for every row of a test-case file or a profile."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import platform_profiles
from platform_profiles import DEFAULT, Platform, PlatformLike
from platform_profiles.files import read_text
from tiling.core import limits
from tiling.core.errors import TilingError, known_keywords, show, whole
from tiling.core.tables import MAX_CHARS
from tiling.cost import estimate
from tiling.planner import plan
from tiling.plans import Plan
from tiling.workloads.cases.calls import Call
from tiling.workloads.cases.readers import CaseFile, Entry, read_csv, read_json_lines
from tiling.workloads.cases.results import Case, CasePlans

__all__ = ["Case", "CasePlans", "plan_cases"]


@known_keywords
def plan_cases(
    path: str | os.PathLike[str],
    platform: PlatformLike | None = DEFAULT,
    *,
    encoding: str = "utf-8",
    simulate: bool = False,
    seed: int = 0,
    max_bytes: int = limits.CASE_SIMULATION_BYTES,
    progress: Callable[[int, int], None] | None = None,
) -> CasePlans:
    """Plan each row of an ops-test-kit CSV, an msprof profile, or a CSV or JSON Lines file of requests.

    A bad row is skipped with its reason; only a file that cannot be read raises `TilingError`. `simulate`
    runs the rows whose tensors take at most `max_bytes`. `progress(done, total)` is called after each row.
    """
    if progress is not None and not callable(progress):
        raise TilingError("progress", f"must be a function of (done, total), not {show(progress)}")
    chip = platform_profiles.get(DEFAULT if platform is None else platform)
    seed, max_bytes = whole(seed, "seed", 0), whole(max_bytes, "max_bytes", 0)
    file = _read(path, encoding)
    # A profile repeats the same few calls in every layer and step.
    run = cache(lambda planned: _simulated(planned, seed, max_bytes))
    time_us = cache(lambda planned: estimate(planned).time_us)
    rows = []
    for entry in file.entries:
        row = _planned(entry, chip)
        if file.kind == "profile":
            row = _timed(row, entry.duration, time_us(row.plan) if row.plan else None)
        rows.append(replace(row, **run(row.plan)) if simulate and row.plan else row)
        if progress:
            progress(len(rows), len(file.entries))
    return CasePlans(file.kind, chip, rows, file.ignored)


def _read(path: str | os.PathLike[str], encoding: str) -> CaseFile:
    if not isinstance(path, str | os.PathLike):
        raise TilingError("path", f"must be the path of a file, not {show(path)}")
    if not isinstance(encoding, str):
        raise TilingError("encoding", f'must be a name such as "gbk", not {show(encoding)}')
    suffix = Path(path).suffix.lower()
    if suffix in (".xlsx", ".xls", ".ods"):
        raise TilingError("path", f"{path} is a workbook; save the sheet as CSV")
    text = read_text(path, "path", MAX_CHARS, encoding)
    if not text.strip():
        raise TilingError("path", f"{path} is empty")
    is_json = suffix in (".jsonl", ".ndjson", ".json") or text.lstrip().startswith("{")
    return read_json_lines(text, path) if is_json else read_csv(text, path)


def _planned(entry: Entry, chip: Platform) -> Case:
    row = Case(entry.line, entry.name, entry.op, recorded_block_dim=entry.block_dim)
    try:
        given = entry.read()
        if isinstance(given, Call):
            planned = plan(given.op, platform=chip, inputs=given.inputs, attrs=given.attrs)
            given.confirm(planned)
            return replace(row, plan=planned, notes=tuple(given.notes))
        if "op" not in given:
            raise TilingError("op", "missing; the row names no operator")
        if given.get("platform") is None:
            given["platform"] = chip
        return replace(row, plan=plan(**given))
    except TilingError as error:
        return replace(row, skipped=str(error).partition("\n")[0])


def _timed(row: Case, duration: float | str | None, estimated_us: float | None) -> Case:
    if isinstance(duration, str):
        return replace(row, notes=(*row.notes, duration), estimated_us=estimated_us)
    return replace(row, measured_us=duration, estimated_us=estimated_us)


def _simulated(planned: Plan, seed: int, max_bytes: int) -> dict[str, Any]:
    """The fields of a `Case` that a simulation fills."""
    from tiling.simulator import simulate

    total = sum(tensor.nbytes for tensor in (*planned.inputs, *planned.outputs))
    if total > max_bytes:
        return {"not_simulated": f"too large, {total:,} B where max_bytes (--max-bytes) is {max_bytes:,}"}
    try:
        return {
            "simulation": replace(simulate(planned, seed=seed, max_bytes=max_bytes), inputs=[], outputs=[])
        }
    except TilingError as error:
        return {"not_simulated": str(error)}
