"""No command destroys a file: not one that was edited, not its input, and not when a write fails."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import tiling
from app.cli.main import app
from tiling.core.output import write_whole

ROOT = Path(tiling.__file__).parents[1]
TENSOR = "--shape 64 --dtype f32"
REQUESTS = '{"op": "relu", "shape": [64], "dtype": "f32"}\n'


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(command):
    done = CliRunner().invoke(app, command.split())
    return done.exit_code, done.output


def files():
    return {str(path): path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def edit(name, line="// mine\n"):
    Path(name).write_text(Path(name).read_text() + line)
    return Path(name).read_bytes()


def copies():
    return {name: data for name, data in files().items() if name.endswith(".orig")}


def test_an_edited_file_is_kept_whether_it_is_replaced_or_removed():
    run(f"generate relu {TENSOR} -o out")
    generated, name = files(), "out/op_kernel/relu_op.h"
    kept = {f"{name}.orig": edit(name), "out/manifest.json.orig": edit("out/manifest.json", "\n")}
    status, said = run(f"generate relu {TENSOR} -o out")
    assert (status, files()) == (0, generated | kept)
    assert "kept your op_kernel/relu_op.h as op_kernel/relu_op.h.orig: it was edited" in said

    kept[f"{name}.2.orig"] = edit(name, "// mine again\n")
    assert run(f"generate abs {TENSOR} -o out")[0] == 0
    assert (copies(), name in files()) == (kept, False)


def test_without_a_manifest_generated_files_are_not_replaced():
    run(f"generate relu {TENSOR} -o out")
    os.remove("out/manifest.json")
    edit("out/op_kernel/relu_op.h")
    before = files()
    status, said = run(f"generate relu {TENSOR} -o out")
    assert (status, files(), "is in the way" in said) == (2, before, True)


def test_under_a_released_manifest_every_file_that_changes_is_kept():
    shutil.copytree(ROOT / "tests/release/v1/generated", "out")
    edit("out/op_kernel/relu_op.cpp")
    before = files()
    assert run(f"generate relu {TENSOR} -o out")[0] == 0
    after = files()
    assert copies() == {f"{name}.orig": data for name, data in before.items() if after.get(name) != data}
    assert "out/op_kernel/relu_op.cpp.orig" in after


def test_a_newer_manifest_is_refused():
    run(f"generate relu {TENSOR} -o out")
    manifest = Path("out/manifest.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format_version": 99}))
    assert "has format 99" in run(f"generate relu {TENSOR} -o out")[1]


@pytest.mark.parametrize(
    "command",
    [
        "generate {op} --shape 64 --dtype f32 -o out",
        "plan {op} --shape 64 --dtype f32 -o out.bin",
        "simulate {op} --shape 64 --dtype f32 --save out.npy",
        "simulate {op} --shape 64 --dtype f32 --save out.bin",
        "cases requests.jsonl -o out.csv",
    ],
)
def test_a_failed_write_leaves_the_previous_output(command):
    Path("requests.jsonl").write_text(REQUESTS)
    assert run(command.format(op="relu"))[0] == 0
    before = files()
    limited = ["sh", "-c", 'ulimit -f 0; exec "$@"', "sh", sys.executable, "-B", "-m", "app"]
    done = subprocess.run(
        limited + command.format(op="abs").split(),
        env=os.environ | {"PYTHONPATH": str(ROOT)},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, "File too large" in done.stderr, files()) == (2, True, before)
    assert run(command.format(op="abs"))[0] == 0


@pytest.mark.parametrize(
    "command",
    [
        f"plan no_such_op {TENSOR} -o none/out.bin",
        f"simulate no_such_op {TENSOR} --save none/out.npy",
        "cases no_such_file.csv -o none/out.csv",
    ],
)
def test_a_missing_folder_is_reported_before_the_work(command):
    status, said = run(command)
    assert (status, "there is no folder" in said) == (2, True)


@pytest.mark.parametrize(
    "command",
    [
        f"plan relu {TENSOR} --struct my.h --output my.h",
        f"plan relu {TENSOR} --struct my.h --output link.h",
        f"simulate relu {TENSOR} --data x.npy --save ./x.npy",
        f"simulate relu {TENSOR} --expected x.npy --save x.npy",
        "cases requests.jsonl --json -o requests.jsonl",
    ],
)
def test_an_input_is_not_overwritten(command):
    Path("requests.jsonl").write_text(REQUESTS)
    Path("my.h").write_text("struct T { int n; };")
    Path("link.h").symlink_to("my.h")
    np.save("x.npy", -np.ones(64, np.float32))
    before = files()
    status, said = run(command)
    assert (status, "is the file to read" in said, files()) == (2, True, before)


def test_a_replaced_file_keeps_its_mode_and_its_links():
    Path("real").write_text("old")
    os.chmod("real", 0o640)
    Path("link").symlink_to("real")
    write_whole({"link": b"new", os.devnull: b"gone"}, "output")
    assert (files(), os.stat("real").st_mode & 0o777) == ({"real": b"new", "link": b"new"}, 0o640)
    assert Path(os.devnull).is_char_device()


@pytest.mark.parametrize(
    "call",
    [
        lambda given: tiling.plan("relu", given, "float16"),
        lambda given: tiling.plan("reduce_sum", [4], "float16", attrs={"axes": given}),
        lambda given: tiling.Struct.parse("struct T { int a[2]; };").pack({"a": given}),
        lambda given: tiling.generate(given),
    ],
)
def test_a_range_too_long_for_len_is_bad_input(call):
    with pytest.raises(tiling.TilingError):
        call(range(10**30))
