"""Against what the vendor's own tiling functions returned."""

import csv
import json
import struct
from pathlib import Path

import pytest

import tiling

VECTORS = Path(__file__).parents[1] / "vectors"
REAL = list(csv.DictReader((VECTORS / "real.csv").read_text().splitlines()))
CUSTOM = [json.loads(line) for line in (VECTORS / "custom.jsonl").read_text().splitlines()]
CHECKS = [json.loads(line) for line in (VECTORS / "checks.jsonl").read_text().splitlines()]


def request(row):
    platform = {"cores": int(row["cores"]), "ub_bytes": int(row["ub_bytes"])}
    return {"shape": [int(row["elements"])], "dtype": row["dtype"], "platform": platform}


def label(row):
    return f"{row.get('source', 'real')}-{row['dtype']}-{row['elements']}-{row['cores']}"


@pytest.mark.parametrize("row", REAL, ids=label)
def test_real(row):
    fields = {name: int(value) for name, value in list(row.items())[4:-1]}
    cann, exact = (tiling.plan("real", strategy=strategy, **request(row)) for strategy in ("cann", "exact"))
    assert list(cann.fields.items()) == list(fields.items())
    assert cann.tiling_data == struct.pack("<11q", *fields.values())
    assert (cann.block_dim, cann.tiling_key) == (fields["totalUsedCoreNum"], fields["tilingKey"])
    assert cann.workspace_size == 16 * 2**20
    assert {finding.code for finding in cann.findings} == set(row["faults"].split())
    report = tiling.check(fields, op="real", **request(row))
    assert {finding.code for finding in report.findings} == set(row["faults"].split())
    assert exact.findings == []
    assert (exact.fields == fields) == (not row["faults"])


@pytest.mark.parametrize("row", CUSTOM, ids=label)
def test_custom(row):
    plan = tiling.plan("custom", attrs=row["attrs"], strategy="cann", **request(row))
    assert (plan.block_dim, plan.partition) == (row["block_dim"], row["partition"])


@pytest.mark.parametrize("row", CHECKS, ids=label)
def test_check(row):
    budget = {key: row[key] for key in ("block_dim", "ub_bytes_per_element", "ub_fixed_bytes")}
    report = tiling.check(row["fields"], **budget, **request(row))
    found = {finding.code: finding for finding in report.findings}
    assert found.keys() & {"gap", "overlap", "past_end", "ub_overflow"} == set(row["faults"])
    assert row["faults"] or report.ok
    if "past_end" in found:
        assert found["past_end"].elements == row["past_end_elements"]
