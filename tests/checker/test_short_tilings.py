"""The tilings that beginners have, and what is said of one that `check` does not know."""

import json
import struct

import pytest

import tiling
from tests.checker.test_check import ELEMENTS, GUIDE, SOUND
from tiling.checker.decoding import decode


def codes(fields, elements, **options):
    report = tiling.check(fields, [elements], "float16", **{"block_dim": 8} | options)
    return {finding.code: finding for finding in report.findings}


def test_the_courses_tiling():
    assert codes("totalLength=16384 tileNum=8", 16384) == {}
    gap = codes("totalLength=10000 tileNum=8", 10000)["gap"]
    # Each core makes 16 passes of 78 elements, of which DataCopy moves 64.
    assert (gap.elements, gap.index, gap.fix) == (10000 - 8 * 16 * 64, 64, None)
    assert "multiples of 2,048 elements" in gap.message
    assert codes("totalLength=10240 tileNum=8", 10000)["past_end"].fix is None
    assert codes("totalLength=16384 tileNum=0", 16384)["bad_count"].fix == {"tileNum": 1}


def test_the_course_has_two_buffers_unless_told_otherwise():
    fields = {"totalLength": 1024, "tileNum": 8}
    assert codes(fields, 1024)["misaligned"].fix == {"tileNum": 4}
    assert codes(fields, 1024, buffering=1) == {}
    with pytest.raises(tiling.TilingError, match="buffering: applies to"):
        codes(SOUND, ELEMENTS, buffering=1)


def test_equal_shares_count_whole_tiles_as_the_guide_does():
    fields = {"blockLength": 4112, "tileNum": 2, "tileLength": 2048, "lastTileLength": 16}
    assert codes(fields, 8 * 4112) == {}
    assert codes(dict.fromkeys(GUIDE, 0) | fields | {"isEvenCore": 1}, 8 * 4112) == {}
    overlap = codes(fields | {"tileNum": 3}, 8 * 4112)["overlap"]
    assert overlap.fix == {"tileNum": 2}
    assert "counts the last pass" in overlap.message


@pytest.mark.parametrize(
    "fields",
    [
        "totalNum=10000 blockFactor=1264 ubFactor=512",
        "totalLength=10000 tileLength=512 blockLength=1264 lastBlockLength=1152",
        "perCoreElements=1264 lastCoreElements=1152",
    ],
)
def test_a_shorter_last_core(fields):
    assert codes(fields, 10000) == {}
    assert codes(fields, 10016)["gap"].elements == 16
    report = tiling.check(fields, [10000], "float16", block_dim=8, ub_bytes_per_element=12)
    assert report.unchecked == ["ub_overflow"] * ("512" not in fields)


def test_a_sweep_finds_the_smallest_size_that_breaks_the_course():
    def host(elements, dtype, platform):
        return {"totalLength": elements, "tileNum": 8, "block_dim": 8}

    found = {finding.code: finding.size for finding in tiling.sweep(host, "float16", max_size=4096).findings}
    assert found["gap"] == 1


@pytest.mark.parametrize(
    "fields",
    ["rows=4 cols=2048", "totalLength=16384", "totalLength=16384 tileNum=8 tileLength=128"],
)
def test_another_tiling_is_pointed_to_audit(fields):
    with pytest.raises(tiling.Unsupported, match=r"(?s)no tiling that `check` knows.*audit"):
        codes(fields, 16384)


def test_a_field_can_be_called_unused():
    assert codes("totalLength=16384 tileNum=8 tileLength=1", 16384, names={"tileLength": "unused"}) == {}


def test_fields_are_decoded_whether_or_not_their_names_are_known():
    header = "struct T { uint32_t size; uint32_t parts; float scale; uint16_t dims[2]; };"
    dump = "tiling: " + struct.pack("<IIf2H", 16384, 8, float("nan"), 3, 4).hex(" ")
    shown = json.loads(json.dumps(decode(dump, header).to_dict(), allow_nan=False))
    values = {"size": 16384, "parts": 8, "scale": "nan", "dims": [3, 4]}
    assert shown["fields"] == [{"name": name, "value": v, "meaning": None} for name, v in values.items()]
    assert shown["vocabulary"] is None

    names = {"size": "totalLength", "parts": "tileNum"}
    assert (decode(dump, header, names=names).vocabulary, decode(dump, header, names=names).missing) == (
        "course",
        [],
    )
    assert codes(dump, 16384, struct=header, names=names) == {}
    assert decode({name: 1 for name in SOUND if name != "tileDataNum"}).missing == ["tileDataNum"]
