import dataclasses
import pickle
from pathlib import Path

import pytest

import platform_profiles
import tiling
from platform_profiles import TilingError, from_ini, get

INI = """\
# Written for this test, in the layout of a CANN platform file.
[version]
SoC_version=Sample1
Short_SoC_version=Ascend910B
NpuArch=2201

[SoCInfo]
ai_core_cnt=5
vector_core_cnt=10
core_type_list=CubeCore,VectorCore
memory_size=
l2_size=1048576
support_bf16=1

[AICoreSpec]
cube_freq=1500
ub_size=65536
ubblock_size=32

[VectorCoreintrinsicDtypeMap]
0=Intrinsic_data_move_pad|float16,float32
"""
SAMPLE = platform_profiles.Platform("Sample1", "Ascend910B", 2201, 10, 65280, 32, 1048576, None, 1500)


@pytest.fixture
def ini(tmp_path):
    def read(text, saved_as="utf-8", **keywords):
        (tmp_path / "chip.ini").write_bytes(text.encode(saved_as))
        return from_ini(tmp_path / "chip.ini", **keywords)

    return read


def test_every_chip_is_found_by_its_own_name_in_any_case():
    names = platform_profiles.names()
    assert len(set(names)) == 67
    for name in names:
        assert {get(s).name for s in (name, name.upper(), name.removeprefix("Ascend"))} == {name}
        assert get(get(name).summary()) == get(name)


@pytest.mark.parametrize(
    ("chip", "spellings"),
    [
        ("Ascend910B1", ["Ascend910B", "ascend910b", "ASCEND910B", "910B", "A2", "Atlas A2", "dav-2201"]),
        ("Ascend910B-gen1", ["Ascend910B-gen1", "910b_gen1"]),
        ("Ascend910B3", ["910B3", "ai_core-Ascend910B3", " Ascend 910B3\n"]),
        ("Ascend910B4-1", ["910B4-1"]),
        ("Ascend910_9391", ["ascend910_93", "A3", "Atlas A3", "910C"]),
        ("Ascend950PR_9599", ["ascend950", "A5", "dav-3510", "Ascend910_95"]),
        ("Ascend950DT_9591", ["Ascend950DT_*"]),
        ("Ascend910A", ["Ascend910"]),
        ("Ascend310P3", ["ascend310p", "310P3"]),
        ("Ascend310B1", ["ascend310b", "Atlas 200I/500 A2"]),
    ],
)
def test_spellings_and_families(chip, spellings):
    for spelling in spellings:
        assert tiling.plan("real", [64], "float16", spelling).to_dict()["platform"]["name"] == chip


def test_the_two_chips_called_ascend910b():
    family, first = get("Ascend910B"), get("Ascend910B-gen1")
    assert (family.arch, family.cores, family.ub_bytes, family.has_datacopypad) == (
        2201,
        48,
        196608 - 256,
        True,
    )
    assert (first.arch, first.cores, first.ub_bytes, first.has_datacopypad) == (1001, 30, 262144, False)


def test_overrides_keep_the_rest_of_the_base():
    assert get() == get({}) == get("Ascend910B2")
    assert get({"cores": 64, "ub_bytes": 262144}) == dataclasses.replace(get(), cores=64, ub_bytes=262144)
    assert (
        get({"base": "310P3", "cores": 2})
        == get("310P3", cores=2)
        == dataclasses.replace(get("310P3"), cores=2)
    )


def test_a_platform_is_a_value():
    assert {pickle.loads(pickle.dumps(get())), get()} == {get()}
    with pytest.raises(AttributeError):
        get().cores = 1


@pytest.mark.parametrize(
    ("platform", "words"),
    [
        ("Ascend910B9", "did you mean .*Ascend910B4"),
        ("", "unknown chip"),
        ("chip.ini", "from_ini"),
        (910, "must be a chip name"),
        ({"core": 8}, "did you mean cores"),
        ({"base": 2}, "platform.base"),
        ({"cores": 0}, "from 1 to 65,535"),
        ({"cores": 65536}, "from 1 to 65,535"),
        ({"cores": True}, "not True"),
        ({"ub_bytes": 1.5}, "platform.ub_bytes"),
    ],
)
def test_refusals(platform, words):
    with pytest.raises(TilingError, match=words):
        get(platform)


@pytest.mark.parametrize(
    ("old", "new", "changes"),
    [
        ("", "", {}),
        ("\n", "\r\n", {}),
        ("# Written", "\ufeff# Written", {}),
        ("=", " = ", {}),
        ("ub_size=65536", "UB_SIZE=65536  # bytes", {}),
        ("ub_size=65536", "ub_size=65536\nub_size=1024", {}),
        ("NpuArch=2201", "", {}),
        ("=Ascend910B", "=Ascend910_93", {"family": "Ascend910_93"}),
        ("=Ascend910B", "=Ascend950", {"family": "Ascend950", "ub_bytes": 65536}),
        ("CubeCore,VectorCore", "AICore,VectorCore", {"cores": 5}),
        ("Intrinsic_data_move_pad", "Intrinsic_vadd", {"has_datacopypad": False}),
        ("support_bf16=1", "", {"supports_bf16": False}),
    ],
)
def test_from_ini(ini, old, new, changes):
    assert ini(INI.replace(old, new)) == dataclasses.replace(SAMPLE, **changes)


def test_the_first_generation_file_does_not_take_the_family_name(ini):
    chip = ini(
        INI.replace("=Ascend910B", "=Ascend910").replace("Sample1", "Ascend910B").replace("2201", "1001")
    )
    assert (chip.name, chip.ub_bytes) == ("Ascend910B-gen1", 65536)


def test_a_chip_from_a_file_plans_and_pickles(ini):
    plan = tiling.plan("real", [10**6], "float32", ini(INI))
    assert (plan.block_dim, pickle.loads(pickle.dumps(plan))) == (10, plan)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "is it a CANN platform file"),
        (INI.replace("ub_size=65536", "ub_size="), r"no ub_size in \[AICoreSpec\]"),
        (INI.replace("ub_size=65536", "ub_size=64K"), "line 17: ub_size"),
        (INI.replace("vector_core_cnt=10", "vector_core_cnt=0"), "line 9: vector_core_cnt"),
        (INI + "#" * 2**20, "limit"),
    ],
    ids=["empty", "absent", "unit", "zero", "long"],
)
def test_a_bad_file_is_refused(ini, text, words):
    with pytest.raises(TilingError, match=words):
        ini(text)


def test_encodings_and_a_missing_file(ini, tmp_path):
    assert ini("# 芯片\n" + INI, "gbk", encoding="gbk") == SAMPLE
    with pytest.raises(TilingError, match="encoding"):
        ini(INI, "utf-16")
    with pytest.raises(TilingError, match="cannot read"):
        from_ini(tmp_path / "absent.ini")


def test_a_file_gives_the_cube_figures(ini):
    sizes = "l1_size=4096\nl0_a_size=512\nl0_b_size=1024\nl0_c_size=2048\nbt_size=64\nub_size"
    chip = ini(INI.replace("ub_size", sizes).replace("ai_core_cnt=5", "ai_core_cnt=5\ncube_core_cnt=4"))
    figures = {"cube_cores": 4, "l1_bytes": 3840, "l0a_bytes": 512, "l0b_bytes": 1024, "l0c_bytes": 2048}
    assert chip == dataclasses.replace(SAMPLE, **figures, bias_table_bytes=64)


def test_cube_figures_by_chip_and_by_override():
    assert [get(name).cube_cores for name in ("910B2", "910B3", "A5", "Ascend035")] == [24, 20, 36, None]
    assert get({"base": "A5", "cube_cores": 3}) == dataclasses.replace(get("A5"), cube_cores=3)
    with pytest.raises(TilingError, match=r"platform\.l1_bytes"):
        get({"l1_bytes": 0})


def test_a_platform_pickled_without_cube_figures_equals_its_chip():
    saved = Path(__file__).parents[1] / "release/v1/pickles/platform.pickle"
    assert pickle.loads(saved.read_bytes()) == get("310P3")
