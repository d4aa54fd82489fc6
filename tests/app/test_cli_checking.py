"""The commands check, sweep and locate."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest

import tiling
from tests.app.test_cli import run
from tests.checker.test_check import BYTES, ELEMENTS, HEADER, SOUND
from tests.checker.test_sweep import printed
from tests.oracles import hosts

EXAMPLE = Path(__file__).parents[2] / "examples" / "add_tiling.py"
TENSOR = f"--shape {ELEMENTS} --dtype fp16"
FAULTY = SOUND | {"finalSmallTileNum": 3}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("sound.json").write_text(json.dumps(SOUND))
    Path("faulty.log").write_text(" ".join(f"{name}={value}" for name, value in FAULTY.items()))
    Path("add.h").write_text(HEADER)
    Path("tiling.bin").write_bytes(BYTES)
    Path("rows.csv").write_text(printed(hosts.zero_blocks, [16, 0]))
    Path("broken.py").write_text("def f(:")


@pytest.mark.parametrize(
    "fields",
    [
        "sound.json",
        f"--fields '{json.dumps(SOUND)}'",
        "tiling.bin --struct add.h --block-dim 8",
        f"{BYTES.hex()} --struct add.h --block-dim 8",
    ],
)
def test_check_passes_a_sound_tiling(fields):
    status, out, _ = run(f"check {fields} {TENSOR}")
    assert status == 0
    assert out.splitlines()[1:] == ["no findings", "not checked: ub_overflow; give --ub-bytes-per-element"]


def test_check_prints_what_python_returns():
    status, out, _ = run(f"check faulty.log {TENSOR} --ub-bytes-per-element 12 --json")
    assert (status, json.loads(out)) == (
        1,
        tiling.check(FAULTY, [ELEMENTS], "fp16", ub_bytes_per_element=12).to_dict(),
    )


def test_sweep_finds_the_examples_fault_and_passes_its_fix():
    options = "--dtype fp16,fp32 --ub-bytes-per-element fp16=12,fp32=24 --max-size 1000000"
    status, out, err = run(f"sweep {options} --json", f"{EXAMPLE}:faulty_tiling")
    overlaps = {f["dtype"]: f["size"] for f in json.loads(out)["findings"] if f["code"] == "overlap"}
    assert (status, overlaps) == (1, {"float16": 48 * (16352 - 16) + 1, "float32": 48 * (8176 - 8) + 1})
    assert err.splitlines()[-1] == "swept 2 of 2"
    assert run(f"sweep {options}", f"{EXAMPLE}:add_tiling")[0] == 0


def test_what_a_swept_function_prints_stays_out_of_the_json():
    Path("noisy.py").write_text(
        "print('hello')\ndef f(n, dtype, chip):\n    print(n)\n    raise SystemExit(3)"
    )
    status, out, _ = run("sweep noisy.py:f --dtype fp16 --max-size 9 --json")
    assert (status, [f["code"] for f in json.loads(out)["findings"]]) == (1, ["raised"])


def test_sweep_prints_sizes_and_reads_a_csv():
    assert run("sweep --sizes --dtype fp16 --tile 99")[1].split() == list(
        map(str, tiling.sweep_sizes("fp16", tile=99))
    )
    status, out, _ = run("sweep rows.csv --dtype fp16")
    assert status == 1
    assert "at 0 float16 elements on Ascend910B2, line 3" in out


def test_locate_an_index():
    assert run(f"locate --fields sound.json {TENSOR} --index 8200")[:2] == (
        0,
        "element 8,200 is written at core 0, loop 2, offset 8\n",
    )
    out = run("locate real --shape 96,1024 --dtype c64 --strategy cann --index 2048 --json")[1]
    assert json.loads(out) == {"index": 2048, "core": None, "loop": None, "offset": None}


def test_locate_the_wrong_elements():
    values = np.arange(1000003, dtype="f4")
    np.save("expected.npy", values.astype("f8"))
    command = "locate real --shape 1000003 --dtype c64 --expected expected.npy --actual actual.bin"
    values.tofile("actual.bin")
    assert run(command)[0] == 0
    values[-3:] = 0
    values.tofile("actual.bin")
    status, out, _ = run(command)
    assert (status, out.splitlines()[1]) == (1, "all in core 47's last loop")
    assert json.loads(run(command, "--json")[1])["wrong"] == 3


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (f"check {TENSOR}", "give the tiling once"),
        (f"check absent.json {TENSOR}", "cannot read absent.json"),
        ("sweep --dtype fp16", "give one of"),
        ("sweep absent.py:f --dtype fp16", "cannot read absent.py"),
        ("sweep broken.py:f --dtype fp16", "raised SyntaxError"),
        (f"sweep '{EXAMPLE}:add_tilng' --dtype fp16", "did you mean add_tiling"),
        ("sweep rows.csv", "line 2: dtype: missing"),
        (f"locate real {TENSOR}", "give either --index"),
        (f"locate {TENSOR} --index 0", "op: missing"),
        (f"locate real {TENSOR} --index 0 --block-dim 3", "--fields is needed too"),
        (f"locate --fields sound.json {TENSOR} --index 0 --tile 16", "tile: applies to a plan"),
        (f"locate real {TENSOR} --expected tiling.bin --actual tiling.bin", "tiling.bin has 32 B"),
    ],
)
def test_bad_input_exits_with_2(command, message):
    status, out, err = run(command)
    assert (status, out) == (2, "")
    assert message in err
