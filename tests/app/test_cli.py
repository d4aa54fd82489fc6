import inspect
import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

import platform_profiles
import tiling
from app.cli import options
from app.cli.main import app
from tests.platform_profiles.test_platforms import INI

REAL = "plan real --shape 8,125001 --dtype complex64"
CUSTOM = "plan custom --shape 1000003 --dtype fp16 --attr ub_bytes_per_element=12"
HEADER = """// 切分
struct Other { int32_t n; };
struct Mine { uint32_t smallCoreDataNum, bigCoreDataNum, finalBigTileNum, finalSmallTileNum, chunk,
    smallTailDataNum, bigTailDataNum, tailBlockNum; float scale; int32_t dims[2]; bool on; };"""


def run(command, *more):
    result = CliRunner().invoke(app, [*shlex.split(command), *map(str, more)], catch_exceptions=False)
    return result.exit_code, result.stdout, result.stderr


def process(command, *flags, env=(), **streams):
    arguments = [sys.executable, *flags, "-m", "app", *shlex.split(command)]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    root = Path(__file__).parents[2]
    return subprocess.run(arguments, cwd=root, env=os.environ | dict(env), text=True, check=False, **streams)


def rows(output):
    return [" ".join(line.split()) for line in output.splitlines()]


def test_a_plan_shows_launch_struct_cores_and_ub():
    status, out, err = run(
        "plan custom --shape 2064 --dtype fp16 --attr ub_bytes_per_element=12 --cores 4 --tile 256"
    )
    assert (status, err) == (0, "")
    assert set(rows(out)) >= {
        "Ascend910B2 (cores 48, UB 196,352 B), strategy exact",
        "block_dim 4",
        "bigCoreDataNum 528",
        "big 0 528 3 16 [0 .. 528)",
        "small 1-3 512 2 256 [528 .. 2,064)",
        "tile 2 1,536 3,072",
        "no findings",
    }


def test_an_error_finding_exits_with_1_and_a_warning_with_0():
    faulty = "plan real --shape 96,1024 --dtype complex64 --strategy cann"
    status, out, _ = run(faulty)
    assert (status, run(faulty, "--json")[0]) == (1, 1)
    assert "\nerror[gap]: 96,256 of 98,304 elements are never written" in out
    assert "\n  bigCoreDataNum is 0" in out
    status, out, _ = run(CUSTOM, "--strategy", "cann")
    assert (status, "warning[past_end]" in out) == (0, True)


@pytest.mark.parametrize(
    ("command", "keywords"),
    [
        ("--shape 8x2048 --dtype float", {"shape": [8, 2048], "dtype": "float32"}),
        ("--input 8,9:ge::DT_FLOAT16 --platform a3", {"shape": [8, 9], "dtype": "f16", "platform": "A3"}),
        ("""--inputs '[{"shape": [], "dtype": "c32"}]'""", {"shape": [], "dtype": "complex32"}),
        (
            """--input 99999:f32 --platform '{"base": "310P3"}' --chip-cores 5 --ub-bytes 8192""",
            {"shape": [99999], "dtype": "f32", "platform": {"base": "310P3", "cores": 5, "ub_bytes": 8192}},
        ),
        (
            "--input 99999:f32 --strategy cann --cores 3 --tile 64 --buffering 1",
            {"shape": [99999], "dtype": "f32", "strategy": "cann", "cores": 3, "tile": 64, "buffering": 1},
        ),
    ],
)
def test_json_is_to_dict(command, keywords):
    assert json.loads(run(f"plan real {command} --json")[1]) == tiling.plan("real", **keywords).to_dict()


def test_every_keyword_of_plan_is_an_option():
    assert options.plan_request("real").keys() == inspect.signature(tiling.plan).parameters.keys() - {
        "unknown"
    }


@pytest.mark.parametrize(("saved_as", "encoding"), [("utf-8-sig", "utf-8"), ("gbk", "gbk")])
def test_own_struct_attributes_and_output(tmp_path, saved_as, encoding):
    (tmp_path / "t.h").write_text(HEADER, saved_as)
    (tmp_path / "chip.INI").write_text(INI, saved_as)
    extra = (
        """--attrs '{"core_rule": "all"}' --attr extra.scale=.5 --attr extra.dims=2,3 --attr extra.on=True"""
    )
    command = f"{CUSTOM} {extra} --struct-name Mine --names chunk=tileDataNum --encoding {encoding}"
    files = (
        "--struct",
        tmp_path / "t.h",
        "--platform",
        tmp_path / "chip.INI",
        "--output",
        tmp_path / "tiling.bin",
    )
    attrs = {
        "ub_bytes_per_element": 12,
        "core_rule": "all",
        "extra": {"scale": 0.5, "dims": [2, 3], "on": True},
    }
    chip = platform_profiles.from_ini(tmp_path / "chip.INI")
    own = {"struct": HEADER, "struct_name": "Mine", "names": {"chunk": "tileDataNum"}}
    expected = tiling.plan("custom", [1000003], "fp16", chip, attrs=attrs, **own)
    assert json.loads(run(command, *files, "--json")[1]) == expected.to_dict()
    assert (tmp_path / "tiling.bin").read_bytes() == expected.tiling_data
    assert "dims [2, 3]" in rows(run(command, *files)[1])


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("plan rael --shape 8 --dtype f16", "op: unknown operator"),
        ("plan real --dtype f16", "shape: missing"),
        ("plan real --shape -1,8 --dtype f16", "unknown dimension"),
        ("plan real --input 8,8", "SHAPE:DTYPE"),
        ("plan real --input 8:f16 --inputs []", "not both"),
        ("plan real --inputs [", "inputs: not valid JSON"),
        (f"{REAL} --attr axis", "NAME=VALUE"),
        (f"{REAL} --attrs [1]", "JSON object"),
        (f"{CUSTOM} --attr ub_bytes_per_element=6", "given twice"),
        (f"{CUSTOM} --attr ub_bytes_per_element.x=6", "given twice"),
        (f"{REAL} --platform absent.ini", "cannot read absent.ini"),
        (f"{REAL} --platform {{", "platform: not valid JSON"),
        (f"{REAL} --ub-bytes 300", "too small for one tile"),
        (f"{REAL} --struct .", "struct: cannot read"),
        (f"{REAL} --output absent/tiling.bin", "output: cannot write"),
        ("platforms 910B9", "did you mean"),
        ("ops rael", "did you mean"),
    ],
)
def test_bad_input_is_one_message_and_status_2(command, words):
    status, out, err = run(command)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert err.startswith("error: ")
    assert words in err


def test_users_text_is_neither_markup_nor_an_escape(tmp_path):
    name = "[bold]x[/nothing]:smile:\x1b]0;title\x07\x9b"
    shown = r"[bold]x[/nothing]:smile:\x1b]0;title\x07\x9b"
    (tmp_path / "chip.ini").write_text(INI.replace("Sample1", name.replace(";", ",")), "utf-8")
    for command in (f"{REAL} --platform", "platforms"):
        assert shown.replace(";", ",") in run(command, tmp_path / "chip.ini")[1]
    assert shown in run(f"{REAL} --struct", name)[2]


def test_platforms_and_ops():
    assert [row.split()[0] for row in rows(run("platforms")[1])[1:]] == platform_profiles.names()
    assert "ub_bytes 196,352" in rows(run("platforms A2")[1])
    assert json.loads(run("platforms A2 --json")[1]) == platform_profiles.get("A2").to_dict()
    assert len(json.loads(run("platforms --json")[1])["platforms"]) == 67
    assert [row.split()[0] for row in rows(run("ops")[1])] == tiling.ops.names()
    assert json.loads(run("ops --json")[1]) == {"ops": tiling.ops.describe()}
    assert "ub_bytes_per_element (number; required)" in run("ops custom")[1]
    assert all(run("ops", name)[1].startswith(f"{name}: ") for name in tiling.ops.names())


def test_version():
    status, out, _ = run("--version")
    assert (status, out.split()[0], len(out.split())) == (0, "ascend-tiling", 2)


def test_json_is_plain_on_a_narrow_colour_terminal_and_starts_light():
    done = process(f"{REAL} --json", "-X", "importtime", env={"FORCE_COLOR": "1", "COLUMNS": "20"})
    assert json.loads(done.stdout) == tiling.plan("real", [8, 125001], "complex64").to_dict()
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert imported & {"typer", "numpy", "fastapi", "uvicorn"} == {"typer"}


@pytest.mark.parametrize("command", ["platforms", f"{REAL} --json", "plan --help"])
def test_a_closed_pipe_is_silent(command):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as pipe:
        done = process(command, stdout=pipe)
    assert (done.returncode, done.stderr) == (141, "")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_is_one_message():
    with open("/dev/full", "w") as full:
        done = process(f"{REAL} --json", stdout=full)
    assert (done.returncode, done.stderr) == (2, "error: cannot write the output: No space left on device\n")
