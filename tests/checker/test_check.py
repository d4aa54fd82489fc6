"""`check` on each kind of fault that operators have shipped with, and on the forms that fields come in."""

import doctest
import json
import struct

import numpy as np
import pytest

import platform_profiles
import tiling
from tests.oracles import hosts
from tiling.core.dtypes import BFLOAT16, COMPLEX64, FLOAT16

CHIP = platform_profiles.get("Ascend910B2")
SOUND = hosts.fields(8, 3, 4096, 8208, 8192)
ELEMENTS = 3 * 8208 + 5 * 8192
SPLIT = {name: value for name, value in SOUND.items() if name != "block_dim"}
HEADER = "struct AddTilingData {" + "".join(f" uint32_t {name};" for name in SPLIT) + " };"
BYTES = struct.pack("<8I", *SPLIT.values())


def errors(fields, elements, dtype="float16", **options):
    """The error findings by code. Whatever fix they offer must leave no error."""
    found = [f for f in tiling.check(fields, [elements], dtype, **options).findings if f.severity == "error"]
    for finding in found:
        if finding.fix:
            assert tiling.check(fields | finding.fix, [elements], dtype, **options).ok
    return {finding.code: finding for finding in reversed(found)}


def blame(finding):
    return finding.field, finding.expected, finding.core, finding.loop, finding.bytes


def spelling_b(fields):
    names = ["block_dim", "smallCoreDataNum", "bigCoreDataNum", "bigCoreLoopNum", "smallCoreLoopNum"]
    names += ["ubPartDataNum", "smallCoreTailDataNum", "bigCoreTailDataNum", "tailBlockNum"]
    return dict(zip(names, fields.values(), strict=True))


def guide(former, tail):
    names = ("Num", "Length", "TileNum", "TileLength", "LastTileLength")
    keys = [kind + name for kind in ("former", "tail") for name in names]
    return dict(zip(keys, former + tail, strict=True))


GUIDE = guide((3, 8208, 2, 4096, 16), (5, 8192, 2, 4096, 0))


@pytest.mark.parametrize("fields", [SOUND, spelling_b(SOUND), GUIDE])
def test_a_sound_tiling_has_no_findings(fields):
    report = tiling.check(fields, [ELEMENTS], "float16", ub_bytes_per_element=12)
    assert (report.findings, report.ok, report.block_dim, report.unchecked) == ([], True, 8, [])
    assert tiling.check(fields, [ELEMENTS], "float16").unchecked == ["ub_overflow"]


def test_a_ub_divisor_that_forgets_a_cast_buffer():
    found = errors(hosts.usual(2**20, BFLOAT16, CHIP), 2**20, "bfloat16", ub_bytes_per_element=12 + 4)
    assert list(found) == ["ub_overflow"]
    assert blame(found["ub_overflow"]) == ("tileDataNum", 196352 // 16, 0, 0, 16352 * 16 - 196352)


@pytest.mark.parametrize("wrap", [0, 2**32, 2**64])
def test_a_negative_share_on_the_last_core(wrap):
    fields = hosts.rounded_shares(1456, FLOAT16, CHIP)
    assert fields["smallCoreDataNum"] == -48
    fields["smallCoreDataNum"] += wrap
    found = errors(fields, 1456)
    assert blame(found["bad_count"]) == ("smallCoreDataNum", 16, 47, 0, None)
    assert "-48" in found["bad_count"].message
    assert found["bad_count"].fix["block_dim"] == 46
    assert blame(found["past_end"]) == ("smallCoreDataNum", 16, 45, 0, 96)


def test_an_extra_loop_when_the_share_is_whole_tiles():
    elements = 48 * 16352
    fields = hosts.extra_loop(elements, FLOAT16, CHIP)
    for spelled, name in ((fields, "finalSmallTileNum"), (spelling_b(fields), "smallCoreLoopNum")):
        found = errors(spelled, elements)
        assert blame(found.pop("overlap")) == (name, 1, 0, 1, 47 * 16352 * 2)
        assert blame(found.pop("past_end")) == (name, 1, 47, 1, 16352 * 2)
        assert not found


def test_each_vocabulary_has_its_own_tail_for_an_exact_fit():
    found = errors(GUIDE | {"tailLastTileLength": 4096}, ELEMENTS)
    assert blame(found["overlap"]) == ("tailLastTileLength", 0, 3, 2, 4 * 4096 * 2)
    found = errors(SOUND | {"smallTailDataNum": 0}, ELEMENTS)
    assert blame(found["gap"]) == ("smallTailDataNum", 4096, 3, 1, 5 * 4096 * 2)


@pytest.mark.parametrize(
    ("fields", "name"),
    [(SOUND | {"tailBlockNum": 5}, "tailBlockNum"), (GUIDE | {"formerNum": 5, "tailNum": 3}, "formerNum")],
)
def test_counting_the_wrong_kind_of_core(fields, name):
    (finding,) = errors(fields, ELEMENTS).values()
    assert (finding.code, finding.field, finding.expected) == ("past_end", name, 3)
    assert "counts the cores with the larger share" in finding.message


def test_a_tile_off_32_bytes_under_datacopy():
    fields = hosts.ragged_tile(2**20, FLOAT16, CHIP)
    assert fields["tileDataNum"] == 16362
    found = errors(fields, 2**20)
    assert blame(found["misaligned"]) == ("tileDataNum", 16352, 0, 0, 16 * 10 * 2)
    assert (found["gap"].field, found["gap"].index) == ("tileDataNum", 16352)
    assert not errors(fields, 2**20, copy="DataCopyPad")


def test_a_length_kept_in_32_bits():
    elements = 2**31 + 48 * 1024
    found = errors(hosts.length_in_32_bits(elements, FLOAT16, CHIP), elements)
    assert (found["gap"].elements, found["gap"].index, found["int_overflow"].bytes) == (
        2**31,
        48 * 1024,
        2**32,
    )
    assert "32 bits" in found["int_overflow"].message


def test_a_value_that_its_struct_cannot_hold():
    found = errors(hosts.usual(48 * 2**32, FLOAT16, CHIP), 48 * 2**32, struct=HEADER)
    assert found["int_overflow"].field == "smallCoreDataNum"
    assert "uint32_t: the kernel would read 0" in found["int_overflow"].message


def test_zero_blocks_on_an_empty_tensor():
    found = errors(hosts.zero_blocks(0, FLOAT16, CHIP), 0)
    assert {code: finding.fix for code, finding in found.items()} == {"block_dim": {"block_dim": 1}}
    assert tiling.check(hosts.usual(0, FLOAT16, CHIP), [0], "float16").findings == []


def test_65536_blocks():
    for blocks, severity in ((65535, "warning"), (65536, "error")):
        fields = hosts.a_block_for_each_tile(blocks * 4096, FLOAT16, CHIP)
        (finding,) = tiling.check(fields, [blocks, 4096], "float16").findings
        assert (finding.code, finding.severity, finding.expected) == ("block_dim", severity, 48)
    assert errors(fields, 65536 * 4096)["block_dim"].fix


@pytest.mark.parametrize(
    ("share", "platform", "severity"),
    [(16, "A2", "warning"), (32, "A2", "warning"), (32, "A5", "error"), (256, "A2", "error")],
)
def test_rounding_up_is_a_warning_within_the_allocators_padding(share, platform, severity):
    (finding,) = tiling.check(hosts.fields(1, 0, 4096, 0, share), [1], "float16", platform).findings
    assert (finding.code, finding.severity) == ("past_end", severity)
    assert blame(finding) == ("smallTailDataNum", 1, 0, 0, share * 2 - 2)
    assert ("out=" in finding.message) == (severity == "warning")


@pytest.mark.parametrize(
    ("elements", "code", "expected"),
    [
        (98304, "gap", ("bigCoreDataNum", 2048, 1, 0, 96256 * 4)),
        (5001, "tile_overflow", ("ubPartDataNum", 5001, 0, 0, 937 * 4)),
        (1000003, "past_end", ("smallCoreTailDataNum", 2467, 47, 3, 116)),
    ],
)
def test_the_three_faults_of_real(elements, code, expected):
    fields = hosts.vendor_real(elements, COMPLEX64, CHIP)
    assert blame(errors(fields, elements, "complex64", op="real")[code]) == expected


def test_a_ub_that_no_tile_fits_has_no_fix():
    finding = errors(SOUND, ELEMENTS, ub_bytes_per_element=4, ub_fixed_bytes=200_000)["ub_overflow"]
    assert (finding.fix, finding.expected) == (None, None)
    assert "fixed buffers alone take 200,000 B" in finding.message


def joined(form, separator=", "):
    return separator.join(form.format(*pair) for pair in SPLIT.items())


@pytest.mark.parametrize(
    "fields",
    [
        json.dumps(SPLIT),
        json.dumps({"tiling": SPLIT, "note": "x", "dims": [1, 2]}),
        repr(SPLIT),
        {name: np.int64(value) for name, value in SPLIT.items()},
        {name.upper(): float(value) for name, value in SPLIT.items()},
        "[DEBUG] OP(1234,python3):2025-03-01-10:22:33.123.456 [add_tiling.cpp:300][DoTiling][1234]"
        f" OpName:[Add_1] tilingData: {joined('{}={}')}, alpha=0.5.",
        joined("tiling->{}: {:,}", "\r\n"),
        joined("{} is {}.", " "),
        joined("{}[{}]"),
        joined("data.{} = {:#x}u;", "\n"),
        joined("{}\uff1a{}", "\uff0c"),
    ],
)
def test_forms_of_text(fields):
    report = tiling.check(fields, [ELEMENTS], "float16", block_dim=8)
    assert (report.findings, sorted(report.fields.values())) == ([], sorted(SPLIT.values()))


@pytest.mark.parametrize(
    "data", [BYTES, BYTES.hex(), BYTES.hex(" "), " ".join(map(str, struct.unpack("<4q", BYTES))) + " "]
)
def test_forms_of_bytes(data):
    report = tiling.check(data, [ELEMENTS], "float16", block_dim=8, struct=HEADER)
    assert (report.findings, report.fields) == ([], SPLIT)


def test_findings_use_the_authors_own_names():
    fields = {name.replace("finalSmallTileNum", "rounds"): value for name, value in SOUND.items()} | {
        "rounds": 3
    }
    assert errors(fields, ELEMENTS, names={"rounds": "smallCoreLoopNum"})["overlap"].fix == {"rounds": 2}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"fields": SPLIT}, "block_dim: missing"),
        (
            {"fields": joined("{}={}").replace("tileData", "tileDat")},
            "tileDataNum or ubPartDataNum.*'tileDatNum'",
        ),
        ({"fields": {"total": 3}}, "or else the guide's formerNum"),
        ({"fields": SOUND | {"tileDataNum": 40.5}}, "tileDataNum must be a whole number"),
        ({"fields": SOUND | {"tileDataNum": True}}, "tileDataNum must be a whole number"),
        ({"fields": SOUND | {"tileDataNum": "4.000"}}, "may mean thousands"),
        ({"fields": joined("{}={}") + " tileDataNum=16"}, "tileDataNum is 4,096 and tileDataNum is 16"),
        ({"fields": '{"tileDataNum": 1,'}, "not valid JSON"),
        ({"fields": BYTES}, "need a `struct`"),
        ({"fields": BYTES[:-4], "struct": HEADER}, "takes 32 B, but the data is 28 B"),
        ({"fields": [1, 2]}, "fields: must be a mapping"),
        ({"fields": "x" * (2**20 + 1)}, "limit"),
        ({"shape": None}, "shape: missing"),
        ({"copy": "memcpy"}, "copy: must be one of DataCopy, DataCopyPad"),
        ({"names": {"rounds": "loops"}}, "names: 'loops' is no known field"),
        ({"ub_bytes_per_element": 0}, "ub_bytes_per_element: must be a positive"),
        ({"struct_name": "Add"}, "`struct` is needed too"),
        ({"blockdim": 8}, "did you mean block_dim"),
    ],
)
def test_refusals(changes, message):
    with pytest.raises(tiling.TilingError, match=message):
        tiling.check(**{"fields": SOUND, "shape": [ELEMENTS], "dtype": "float16"} | changes)


def test_the_manuals_example():
    failed, attempted = doctest.testfile("../../docs/checking.md")
    assert attempted > failed == 0


def test_more_big_cores_than_cores():
    plan = tiling.plan("custom", [8 * 4096], "float16", attrs={"ub_bytes_per_element": 96}, cores=8)
    found = tiling.check({**plan.fields, "tailBlockNum": 9}, [8 * 4096], "float16", block_dim=8).findings
    assert [(finding.field, finding.fix) for finding in found] == [("tailBlockNum", {"tailBlockNum": 0})]
