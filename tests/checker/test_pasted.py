"""What users paste is read rightly or refused, and never misread in silence."""

import struct

import pytest

import tiling
from tests.checker.test_check import BYTES, ELEMENTS, HEADER, SPLIT, joined
from tiling import Struct, TilingError

LOG = joined("{}={}", " ")
WORDS = list(SPLIT.values())


def read(fields, **options):
    return tiling.check(fields, [ELEMENTS], "float16", **{"block_dim": 8} | options).fields


@pytest.mark.parametrize(
    "value",
    [
        *("4*1024", "4 * 1024", "(4)*1024", "4*KB", "4 * BLOCK", "1<<12", "8192/2", "8192 / 2", "2**12"),
        *("4000+96", "4100 - 4", "2^12", "4x1024", "4 x 1024", "4\u00d71024", "4 096", "4\u202f096", "40,96"),
        *("8192 / BUFFER_NUM", "8192 / sizeof(half)", "4112 - blockSize", "8192 >> SHIFT", "4097 & ~15"),
        *("4\u00b71024", "2048 -> 4096", "4096|1", "8192 // 2", "[4096, 2048]"),
        *("4k", "4 KB", "4\u5343", "00001000"),
    ],
)
def test_a_value_is_not_cut_short(value):
    with pytest.raises(TilingError, match=r"tileDataNum (must be a whole number|is .* may be hex)"):
        read(LOG.replace("tileDataNum=4096", f"tileDataNum={value}"))


@pytest.mark.parametrize(
    "text",
    [
        LOG.replace("8208", "8'208"),
        LOG.replace("8208", "8_208"),
        *(joined("{}={}", between) for between in (" / ", " - ", " + ", "/", " // set\n", "\n100 ", "\n* ")),
        joined("{}={} - done", " & "),
        joined("{}={} x1Length=2 M[4] K is 8", " "),
        joined("{}={} 2025-03-01 10:22:33", " "),
        joined("\x1b[32m{}\x1b[0m=\x1b[1;33m{}\x1b[m"),
        joined("^[[32m{}^[[0m: \\033[1m{}"),
        "$1 = {" + joined("{} = {}") + ", dims = {0 <repeats 12 times>}}",
    ],
)
def test_logs(text):
    assert read(text) == SPLIT


def test_a_pasted_launch_that_loses_to_the_argument_is_reported():
    (finding,) = tiling.check(f"{LOG} block_dim=16", [ELEMENTS], "float16", block_dim=8).findings
    assert (finding.code, finding.severity, finding.field) == ("ambiguous", "warning", "block_dim")
    assert tiling.check(f"{LOG} block_dim=8", [ELEMENTS], "float16", block_dim=8).findings == []


# As each tool printed BYTES.
DUMPS = {
    "xxd": """$ xxd tiling.bin
00000000: 0020 0000 1020 0000 0300 0000 0200 0000  . ... ..........
00000010: 0010 0000 0010 0000 1000 0000 0300 0000  ................""",
    "xxd -e": """00000000: 00002000 00002010 00000003 00000002  . ... ..........
00000010: 00001000 00001000 00000010 00000003  ................""",
    "hexdump -C": """00000000  00 20 00 00 10 20 00 00  03 00 00 00 02 00 00 00  |. ... ..........|
00000010  00 10 00 00 00 10 00 00  10 00 00 00 03 00 00 00  |................|
00000020""",
    "hexdump": """0000000 2000 0000 2010 0000 0003 0000 0002 0000
0000010 1000 0000 1000 0000 0010 0000 0003 0000
0000020""",
    "od": """0000000 020000 000000 020020 000000 000003 000000 000002 000000
0000020 010000 000000 010000 000000 000020 000000 000003 000000
0000040""",
    "od -Ad -tu4": """0000000       8192       8208          3          2
0000016       4096       4096         16          3
0000032""",
    "od -An -tu4": " ".join(map(str, WORDS)),
    "gdb x/8xw": """(gdb) x/8xw &t
0x4020 <t>:\t0x00002000\t0x00002010\t0x00000003\t0x00000002
0x4030 <t+16>:\t0x00001000\t0x00001000\t0x00000010\t0x00000003""",
    "gdb x/8dw": "0x7ffc4020:\t8192\t8208\t3\t2\n0x7ffc4030:\t4096\t4096\t16\t3",
    "gdb p/x": "$1 = {0x2000, 0x2010, 0x3, 0x2, 0x1000, 0x1000, 0x10, 0x3}",
    "%08x": " ".join(f"{word:08x}" for word in WORDS),
    "0x%08x": ", ".join(f"0x{word:08x}" for word in WORDS),
    "%016lx": " ".join(f"{word:016x}" for word in struct.unpack("<4Q", BYTES)),
    "groups in memory order": BYTES.hex(" ", 4),
    "a label": f"tiling data (32 bytes): {BYTES.hex(' ')}",
    "a pair": f"[INFO] OP(1234,python3):2025-03-01-10:22:33.123 tiling_data={BYTES.hex()}, block_dim=8",
    "a label on each line": f"[I] data: {BYTES[:16].hex(' ')}\n[I] data: {BYTES[16:].hex(' ')}\n",
    "a test's words": f'string expectTilingData = "{Struct.parse(HEADER).pack_words(SPLIT)}";',
    "colours": f"\x1b[32mtiling\x1b[0m \x1b[1m{BYTES.hex()}\x1b[0m",
}


@pytest.mark.parametrize("dump", DUMPS.values(), ids=list(DUMPS))
def test_dumps(dump):
    assert read(dump, struct=HEADER) == read(dump.replace("\n", "\r\n"), struct=HEADER) == SPLIT


def test_a_time_or_a_shape_in_a_log_is_not_taken_for_the_data():
    course = Struct.parse("struct T { uint32_t totalLength; uint32_t tileNum; };")
    log = "[1700000000] shape=[1024, 1024] tiling: "
    assert course.unpack(log + "00004000 00000008") == {"totalLength": 16384, "tileNum": 8}
    with pytest.raises(TilingError):
        course.unpack(log + "none")


def test_a_star_repeats_a_row_and_the_last_offset_ends_the_data():
    dump = f"0000000 0001{' 0000' * 7}\n0000020{' 0000' * 8}\n*\n0000100 0007\n0000101"
    assert Struct.parse("struct T { uint8_t a[65]; };").unpack(dump) == {"a": [1, *[0] * 63, 7]}


@pytest.mark.parametrize(
    ("dump", "reason"),
    [
        (DUMPS["xxd"].replace("00000010:", "00000020:"), "disagree with its offsets"),
        (DUMPS["hexdump -C"].split("\n")[0], "the data is 16 B"),
        (BYTES.hex(" ", 2), "memory order or little-endian"),
        ("".join(f"{word:08x}" for word in WORDS), "looks like printed numbers of 4 B"),
        ("tiling: " + "".join(f"{word:016X}" for word in struct.unpack("<4Q", BYTES)), "looks like printed"),
        ("0x0 0x20 0x0 0x0 0x10 0x20 0x0 0x0", "the data is 8 B"),
        (f"before: {BYTES.hex()}\nafter: {BYTES[::-1].hex()}", "in two ways"),
    ],
)
def test_a_dump_that_cannot_be_read_for_certain_is_refused(dump, reason):
    with pytest.raises(TilingError, match=reason):
        read(dump, struct=HEADER)
