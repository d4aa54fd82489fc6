import csv
import json
from pathlib import Path

import pytest

import platform_profiles
import tiling
from tests.oracles import hosts, replay
from tiling.core.dtypes import FLOAT16, dtype_of
from tiling.core.tables import read_table

CHIP = platform_profiles.get("Ascend910B2")
REAL_CSV = Path(__file__).parents[1] / "vectors" / "real.csv"


def smallest(report):
    return {f.code: f.size for f in report.findings if f.severity == "error"}


def scan_real(dtype, chip, limit):
    """The first size with each fault, from the kernel's passes at every size."""
    first = {}
    for n in range(1, limit):
        fields = hosts.vendor_real(n, dtype, chip)
        passes = list(replay.passes(fields, fields["totalUsedCoreNum"], real=True))
        end = max(start + length for *_, start, length in passes)
        shown = {
            "gap": end < n,
            "overlap": len({start for *_, start, _ in passes}) < len(passes),
            "past_end": end > n,
            "tile_overflow": max(length for *_, length in passes) > fields["ubPartDataNum"],
        }
        first = {code: n for code in shown if shown[code]} | first
    return first


@pytest.mark.parametrize("dtype", ["complex32", "complex64", "float16", "float32"])
@pytest.mark.parametrize("chip", [{"cores": 7, "ub_bytes": 20000}, {"cores": 1, "ub_bytes": 9000}])
def test_real_shrinks_to_what_an_exhaustive_scan_finds(dtype, chip):
    report = tiling.sweep(hosts.vendor_real, dtype, chip, op="real", min_size=1, max_size=2**20)
    found = {f.code: f.size for f in sorted(report.findings, key=lambda f: -f.size)}
    assert found == scan_real(dtype_of(dtype), platform_profiles.get(chip), 4000)


def test_the_three_faults_of_real_are_found_unaided():
    report = tiling.sweep(hosts.vendor_real, dtype="complex64", op="real")
    assert smallest(report) == {
        "raised": 0,
        "tile_overflow": 4065,
        "gap": 6113,
        "overlap": 6113,
        "past_end": 6145,
    }
    assert {(f.dtype, f.platform) for f in report.findings} == {("complex64", "Ascend910B2")}
    assert json.loads(json.dumps(report.to_dict()))["ok"] is False


@pytest.mark.parametrize(
    ("fn", "options", "code", "size"),
    [
        (hosts.usual, {"ub_bytes_per_element": 16}, "ub_overflow", 0),
        (hosts.rounded_shares, {"copy": "DataCopyPad"}, "bad_count", 48 * 16 + 1),
        (hosts.extra_loop, {}, "overlap", 48 * (16352 - 16) + 1),
        (hosts.ragged_tile, {}, "misaligned", 48 * 16352 + 1),
        (hosts.length_in_32_bits, {}, "gap", 2**31),
        (hosts.zero_blocks, {}, "block_dim", 0),
        (hosts.divides_by_zero, {}, "raised", 0),
        (hosts.a_block_for_each_tile, {"copy": "DataCopyPad"}, "block_dim", 65535 * 4096 + 1),
    ],
)
def test_each_kind_of_fault_at_its_smallest_size(fn, options, code, size):
    assert smallest(tiling.sweep(fn, "float16", **options))[code] == size


def test_a_sound_function_on_several_dtypes_and_chips():
    steps, chips = [], ["Ascend910B4", {"cores": 3, "ub_bytes": 4096}]
    options = {"max_size": 2**20, "progress": lambda *step: steps.append(step)}
    report = tiling.sweep(
        hosts.usual, ["fp16", "int8"], chips, ub_bytes_per_element=lambda d: 6 * d.itemsize, **options
    )
    labels = ["Ascend910B4", "Ascend910B2 (3 cores, 4,096 B)"]
    assert report.ok
    assert [(f.code, f.size, f.dtype, f.platform) for f in report.findings] == [
        ("past_end", 1, dtype, label) for dtype in ("float16", "int8") for label in labels
    ]
    assert steps == [(done, 4) for done in range(5)]


def test_a_budget_by_dtype_and_the_same_answer_twice():
    def run():
        return tiling.sweep(
            hosts.usual, ["fp16", "bf16"], ub_bytes_per_element={"half": 12, "bf16": 16}, max_size=99
        )

    assert [(f.code, f.dtype) for f in run().findings if f.severity == "error"] == [
        ("ub_overflow", "bfloat16")
    ]
    assert run() == run()


def test_a_refusal_of_size_0_does_not_hide_a_crash():
    def fn(n, dtype, chip):
        assert n, "empty"
        return hosts.divides_by_zero(n % 1000, dtype, chip)

    (finding,) = (
        f for f in tiling.sweep(fn, "fp16", min_size=0, max_size=1000).findings if f.code == "raised"
    )
    assert "AssertionError: empty" in finding.message
    assert "at 1,000, ZeroDivisionError" in finding.message
    assert "(hosts.py, line " in finding.message


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"fn": 3}, "fn: must be a function"),
        ({"fn": lambda *_: None}, "fn: what it returned for 0 elements cannot be read"),
        ({"dtype": None}, "dtype: missing"),
        ({"platform": []}, "platform: the list is empty"),
        ({"ub_bytes_per_element": {"fp32": 8}}, "no entry for float16"),
        ({"min_size": 5, "max_size": 4}, "max_size: must be a whole number from 5"),
        ({"shape": [3]}, "sweep has no such argument"),
        ({"op": "real", "dtype": "int8"}, "dtype: real takes"),
    ],
)
def test_refusals(changes, message):
    with pytest.raises(tiling.TilingError, match=message):
        tiling.sweep(**{"fn": hosts.usual, "dtype": "float16"} | changes)


def printed(fn, sizes):
    rows = [{"elements": n, **fn(n, FLOAT16, CHIP)} for n in sizes]
    return "\n".join(",".join(map(str, cells)) for cells in [rows[0], *(row.values() for row in rows)]) + "\n"


def test_the_sizes_worth_trying_catch_a_fault_in_a_csv(tmp_path):
    sizes = tiling.sweep_sizes("float16", tile=16352)
    assert {0, 1, 15, 17, 47, 49, 65535, 48 * 16352, 2**31 + 1, 2**32 + 1} <= set(sizes)
    (tmp_path / "t.csv").write_text(printed(hosts.extra_loop, sizes[::-1]))
    report = tiling.sweep(tmp_path / "t.csv", "float16")
    overlap = next(f for f in report.findings if f.code == "overlap")
    assert (report.tried, overlap.size) == (len(sizes), 48 * 16352 - 256)
    assert overlap.message.endswith(f"line {sizes[::-1].index(overlap.size) + 2}")


def test_rows_bring_their_own_dtype_and_chip():
    expected = {}
    for row in csv.DictReader(REAL_CSV.read_text().splitlines()):
        for code in row["faults"].split():
            expected.setdefault((code, row["dtype"], row["cores"], row["ub_bytes"]), []).append(
                int(row["elements"])
            )
    found = tiling.sweep(REAL_CSV, op="real").findings
    assert len({(f.code, f.dtype, f.platform) for f in found}) == len(expected)
    for (code, dtype, *_), sizes in expected.items():
        assert (code, dtype, min(sizes)) in {(f.code, f.dtype, f.size) for f in found}


CLEAN = printed(hosts.usual, [16, 4096])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "5,1,x" + ",1" * 7, "line 4: smallCoreDataNum must be a whole number"),
        (CLEAN + "\n5,1\n", "line 5: smallCoreDataNum must be"),
        (CLEAN + "-5" + ",1" * 9, "line 4: elements: must be a whole number from 0"),
        (CLEAN + "1,000" + ",1" * 9, "line 4: more cells"),
        (CLEAN + '"5,1', "line 4: .*stray quote"),
        (CLEAN.replace("tileDataNum", "tile"), "line 2: the fields .*\nmissing tileDataNum"),
        (CLEAN.replace("tileDataNum", "Block Dim"), "line 1: two columns are named"),
        (CLEAN.replace("elements", "count"), "has no header"),
        (CLEAN.splitlines()[0], "no rows"),
    ],
)
def test_a_bad_row_is_refused_with_its_line(tmp_path, text, message):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(tiling.TilingError, match=message):
        tiling.sweep(str(tmp_path / "t.csv"), "float16")


@pytest.mark.parametrize(
    ("text", "encoding", "line"),
    [
        ('\ufeffInput Size,note\r\n8,"a,b"\r\n', "utf-8", 2),
        ("尺寸, by run\n\nINPUT_SIZE;Note;;\n;;;\n8;a,b;;\n", "gbk", 5),
        ('"inputSize"\tnote\n"inputSize"\tnote\n 8 \ta,b', "utf-16", 3),
    ],
)
def test_tables_as_people_save_them(tmp_path, text, encoding, line):
    (tmp_path / "t.csv").write_bytes(text.encode(encoding))
    table = read_table(tmp_path / "t.csv", "path", ["input_size"], encoding)
    (row,) = table.rows
    assert (row.line, row.cells[table.column("input size")], row.cells[table.column("NOTE")]) == (
        line,
        "8",
        "a,b",
    )
