"""What `generate` gives, at its three doors, and how it treats a folder."""

import json
import os
import re

import pytest
from fastapi.testclient import TestClient

import platform_profiles
import tiling
from app.main import app
from tests import samples
from tests.app.test_cli import process, run
from tests.app.test_service import HEADER
from tests.codegen.compiled import STRICT, compile_with, write
from tests.compiler import (
    needs_compiler,
    private_cache,  # noqa: F401
)
from tiling import TilingError
from tiling.codegen.folder import write_files
from tiling.simulator.cpp import INCLUDE_DIR

REQUEST = {"op": "add", "shape": [8, 1001], "dtype": "float16"}
ADD = tiling.plan(**REQUEST)
MANY = [
    tiling.plan(op, [1001], d)
    for op in ("abs", "gelu", "max", "less", "erf")
    for d in ("fp16", "bf16", "fp32")
]
COMMAND = "generate add --shape 8,1001 --dtype float16"


def manifest(files):
    return json.loads(files["manifest.json"])


def contents(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}


def test_dtypes_and_keys_of_an_operator_share_an_entry():
    rows = samples.plan("add", ([300, 20], "float16"), ([300, 1], "float16"), platform=ADD.platform)
    plans = [ADD, tiling.plan("add", [7], "int32"), rows, tiling.plan("add", [9], "float16")]
    files = tiling.generate(plans)
    host = [f"op_host/add_op_{part}" for part in ("def.cpp", "infershape.cpp", "shapes.h", "tiling.cpp")]
    kernel = [f"op_kernel/add_op{part}" for part in (".cpp", ".h", "_tiling_data.h")]
    assert list(files) == ["CMakeLists.txt", *host, *kernel, "manifest.json"]
    keys = re.findall(r"TILING_KEY_IS\((\d+)\)", files[kernel[0]])
    assert list(map(int, keys)) == sorted({plan.tiling_key for plan in plans})
    assert files[host[0]].count(".DataType({ge::DT_FLOAT16, ge::DT_INT32})") == 3


@needs_compiler
def test_each_branch_of_a_shared_entry_runs():
    plans = [
        samples.plan("mul", ([70, 33], "float16"), (shape, "float16")) for shape in ([70, 1], [], [70, 33])
    ]
    files = tiling.generate(plans)
    for plan in plans:
        result = tiling.simulate(plan, engine="cpp", source=files)
        assert (result.compared, result.findings) == (True, [])


def test_other_attributes_get_a_project_of_their_own_and_other_dtypes_do_not():
    plans = [tiling.plan("fused", [9], "float16", attrs={"expr": f"x0 * {c}"}) for c in (3, 5, 3)]
    plans += [tiling.plan("custom", [9], d, attrs={"ub_bytes_per_element": 8}) for d in ("int8", "int32")]
    names = [row["kernel"] for row in manifest(tiling.generate(plans))["kernels"]]
    assert names == ["fused_op", "fused_op2", "fused_op", "custom_op", "custom_op"]


def test_a_tensor_list_is_dynamic():
    files = tiling.generate(tiling.plan("split", [8, 9], "float32", attrs={"axis": 1, "split": [4, 5]}))
    assert re.findall(r"ParamType\((\w+)", files["op_host/split_op_def.cpp"]) == ["REQUIRED", "DYNAMIC"]


@needs_compiler
def test_kernels_are_tidy(tmp_path):
    plans = [
        *samples.broadcast(),
        *samples.movement(),
        *samples.reduction(),
        *samples.random(),
        *samples.fused(),
    ]
    files = tiling.generate(plans[::2], units=1)
    [unit] = write(files, tmp_path)["units"]
    compile_with(
        "g++", "-std=c++20", "-fsyntax-only", "-Wall", "-Wshadow", "-isystem", INCLUDE_DIR, tmp_path / unit
    )
    assert max(map(len, files[unit].splitlines())) <= 120


@pytest.mark.parametrize("target", ["ascendc", "c"])
def test_a_bundle_holds_each_kernel_once_in_even_units(target):
    plans = MANY + MANY[::-2]
    files = tiling.generate(plans, target, units=3)
    listed = manifest(files)
    assert listed["format_version"] == 2
    assert [path for path in files if path.endswith((".c", ".cpp"))] == listed["units"]
    assert len({row["kernel"] for row in listed["kernels"]}) == len(MANY)
    for plan, row in zip(plans, listed["kernels"], strict=True):
        launch = plan.tiling_key, plan.block_dim, plan.tiling_data.hex()
        assert (row["key"], row["block_dim"], row["tiling_data"]) == launch
        assert [
            unit for unit in listed["units"] for _ in re.findall(rf" {row['kernel']}\(", files[unit])
        ] == [row["unit"]]
    sizes = [len(files[unit]) for unit in listed["units"]]
    assert len(sizes) == 3
    assert max(sizes) < 1.25 * min(sizes)
    reordered = tiling.generate(iter(MANY[::-1]), target, units=3)
    assert [reordered[unit] for unit in listed["units"]] == [files[unit] for unit in listed["units"]]


def test_shapes_share_a_kernel_but_not_a_c_function():
    plans = [ADD, tiling.plan("add", [5], "float16")]
    rows = [manifest(tiling.generate(plans, target, 1))["kernels"] for target in ("ascendc", "c")]
    assert [len({row["kernel"] for row in each}) for each in rows] == [1, 2]


@needs_compiler
def test_spare_c_units_compile_and_link(tmp_path):
    units = write(tiling.generate(ADD, "c", units=3), tmp_path)["units"]
    assert sorted(contents(tmp_path)) == ["kernels.h", *(f"kernels_{i}.c" for i in range(3)), "manifest.json"]
    compile_with(
        *STRICT, "-pedantic", "-shared", "-fPIC", *(tmp_path / u for u in units), "-o", tmp_path / "so"
    )


def test_the_same_bytes_whatever_the_hash_seed(tmp_path):
    requests = [REQUEST, REQUEST | {"op": "softmax"}, REQUEST | {"op": "gelu"}, REQUEST | {"dtype": "int32"}]
    (tmp_path / "in.json").write_text(json.dumps(requests))
    for options, keywords in (("", {}), ("--target c --units 2", {"target": "c", "units": 2})):
        done = process(f"generate {tmp_path}/in.json --json {options}", env={"PYTHONHASHSEED": "1"})
        assert json.loads(done.stdout)["files"] == tiling.generate(
            [tiling.plan(**r) for r in requests], **keywords
        )


@pytest.mark.parametrize("name", ["my_add", "MyAdd"])
def test_a_name(name):
    files = tiling.generate(ADD, name=name)
    assert " void my_add(" in files["op_kernel/my_add.cpp"]
    assert "OP_ADD(MyAdd)" in files["op_host/my_add_def.cpp"]
    assert "int my_add(const uint16_t *x0, " in tiling.generate(ADD, "c", name=name)["kernels.h"]


BAD_NAMES = ["", "1a", "a b", "../a", "a\n", "a__b", "_a", "加", "a" * 65, 3]
BAD_NAMES += [
    "and",
    "Not",
    "class",
    "abs",
    "expf",
    "max",
    "free",
    "size_t",
    "main",
    "Cast",
    "data_copy",
    "input",
    "ops",
]


@pytest.mark.parametrize(
    ("keywords", "argument"),
    [
        *(({"name": name}, "name") for name in BAD_NAMES),
        *(({"units": units}, "units") for units in (0, 1025, True, 1.5)),
        *(({"plans": plans}, "plans") for plans in ([], None, "add", REQUEST)),
        ({"plans": [ADD, REQUEST]}, "plans[1]"),
        ({"target": "cuda"}, "target"),
        ({"layout": "cmake"}, "layout"),
        ({"layout": "msopgen", "units": 2}, "layout"),
        ({"unit": 2}, "unit"),
        ({"plans": tiling.plan("real", [96, 1024], "complex64", strategy="cann"), "target": "c"}, "target"),
    ],
)
def test_bad_input(keywords, argument):
    with pytest.raises(TilingError) as refusal:
        tiling.generate(**{"plans": ADD} | keywords)
    assert refusal.value.argument == argument


def test_a_bundle_refuses_a_struct_of_ones_own_by_its_place():
    attrs = {"ub_bytes_per_element": 8, "extra": {"scale": 1}}
    own = tiling.plan("custom", [9], "fp16", attrs=attrs, struct=HEADER, names={"chunk": "tileDataNum"})
    with pytest.raises(TilingError, match=r"plans\[1\]: struct: .* plan without it"):
        tiling.generate([ADD, own], units=1)


def test_users_text_stays_out_of_the_code():
    chip = platform_profiles.Platform("X */\nevil(); \\", '"); evil(); //', 2201, 8, 196352)
    plan = tiling.plan("fused", [9], "float16", chip, attrs={"expr": "x0 + 1"})
    for path, text in (tiling.generate(plan) | tiling.generate(plan, "c")).items():
        assert path == "manifest.json" or "evil" not in re.sub(r'"[^"\\\n]*"|//.*[^\\\n]', "", text)


def test_writing_again_replaces_the_last_run_alone(tmp_path):
    write_files(tiling.generate([ADD, MANY[0]]), tmp_path)
    own = {"op_kernel/mine.cpp": "int mine;", "notes.txt": "keep"}
    for name, text in own.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "op_kernel/add_op.h").write_text("damaged")
    os.utime(tmp_path / "op_kernel/add_op.cpp", (0, 0))
    own["op_kernel/add_op.h.orig"] = "damaged"
    assert len(write_files(tiling.generate(ADD), tmp_path)) == 7
    assert contents(tmp_path) == tiling.generate(ADD) | own
    assert (tmp_path / "op_kernel/add_op.cpp").stat().st_mtime == 0
    write_files(tiling.generate(ADD, "c"), tmp_path)
    assert contents(tmp_path) == tiling.generate(ADD, "c") | own
    assert not (tmp_path / "op_host").exists()


@pytest.mark.parametrize("name", ["manifest.json", "op_kernel/add_op.h", "op_host"])
def test_a_users_file_in_the_way_stops_the_run(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("{}")
    with pytest.raises(TilingError, match=f"{name} is in the way"):
        write_files(tiling.generate(ADD), tmp_path)
    assert contents(tmp_path) == {name: "{}"}


@pytest.mark.parametrize("name", ["CMakeLists.txt", "op_kernel/CMakeLists.txt"])
def test_a_users_own_build_file_is_kept_on_every_run(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("# mine")
    for _ in range(2):
        status, output, note = run(f"{COMMAND} --layout msopgen -o", tmp_path)
        assert (status, f"kept your {name}" in note, f"  {name}\n" in output) == (0, True, False)
        assert contents(tmp_path) == tiling.generate(ADD, layout="msopgen") | {name: "# mine"}
    write_files(tiling.generate(ADD, "c"), tmp_path)
    assert contents(tmp_path) == tiling.generate(ADD, "c") | {name: "# mine"}


def test_an_edited_manifest_removes_nothing_else(tmp_path):
    folder, other, files = tmp_path / "out", tmp_path / "other", tiling.generate(ADD, "c")
    write_files(files, folder)
    write_files(files, other)
    (folder / "link").symlink_to(other)
    (folder / "notes.txt").write_text("keep")
    listed = [
        "../other/kernels.h",
        str(other / "kernels.h"),
        "link/kernels.h",
        "notes.txt",
        "",
        "\0",
        "\ud800",
        3,
    ]
    (folder / "manifest.json").write_text(json.dumps(manifest(files) | {"files": listed}))
    assert write_files(files, folder) == []
    assert contents(other) == files
    assert (folder / "notes.txt").read_text() == "keep"
    (folder / "op_kernel").symlink_to(other)
    with pytest.raises(TilingError, match="link"):
        write_files(tiling.generate(ADD), folder)
    assert contents(other) == files


def test_the_command(tmp_path):
    status, output, _ = run(f"{COMMAND} --name my_add -o", tmp_path / "new" / "folder")
    assert (status, output.splitlines()[1]) == (0, "  CMakeLists.txt")
    assert contents(tmp_path / "new" / "folder") == tiling.generate(ADD, name="my_add")
    status, output, _ = run("generate real --shape 96,1024 --dtype c64 --strategy cann -o", tmp_path / "cann")
    assert (status, "error[gap]" in output) == (1, True)
    status, _, message = run(COMMAND)
    assert (status, "-o DIR" in message) == (2, True)


@pytest.mark.parametrize(("chip", "warns"), [("910B4", False), ("310P3", True)])
def test_a_bundle_for_several_architectures_gets_a_word(chip, warns, tmp_path):
    path = tmp_path / "requests.json"
    path.write_text(json.dumps([REQUEST, REQUEST | {"platform": chip}]))
    status, output, _ = run("generate --units 1 -o", tmp_path / "bundle", path)
    assert (status, "several architectures" in output) == (0, warns)


def test_a_file_of_requests(tmp_path):
    path = tmp_path / "requests.json"
    path.write_text("\ufeff" + json.dumps({"requests": [REQUEST], "target": "c", "units": 5}))
    _, output, _ = run("generate --json --units 2 --platform 310P3", path)
    assert json.loads(output)["files"] == tiling.generate(tiling.plan(**REQUEST, platform="310P3"), "c", 2)
    for body, options, cause in (
        ([REQUEST, REQUEST | {"shape": [-1]}], "", "requests[1].shape"),
        ([{}], "", "requests[0].op: missing"),
        ([3], "", "requests[0]: must be"),
        (REQUEST, "", "unknown key"),
        ([REQUEST], "--tile 256", "tile: is not taken"),
    ):
        path.write_text(json.dumps(body))
        status, _, message = run(f"generate --json {options}", path)
        assert (status, cause in message) == (2, True), message


def test_the_route():
    client = TestClient(app)
    reply = client.post("/v1/generate", json={"requests": [REQUEST], "target": "c", "units": 2})
    assert reply.json() == {"files": tiling.generate(ADD, "c", 2)}
    reply = client.post("/v1/generate", json={"requests": [REQUEST], "layout": "msopgen"})
    assert reply.json() == {"files": tiling.generate(ADD, layout="msopgen")}
    for body, place in (
        ({"requests": [REQUEST, REQUEST | {"dtype": "x"}]}, ["requests", 1, "dtype"]),
        ({"requests": [REQUEST] * 1001}, ["requests"]),
        ({"requests": []}, ["requests"]),
        ({"requests": [REQUEST], "units": 10**9}, ["units"]),
        ({"requests": [REQUEST], "name": "exp"}, ["name"]),
    ):
        reply = client.post("/v1/generate", json=body)
        assert (reply.status_code, reply.json()["detail"][0]["loc"]) == (422, ["body", *place])
