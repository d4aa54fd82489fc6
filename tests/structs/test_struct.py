import contextlib
import pickle
import random
import re
import shutil
import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tiling.core import limits
from tiling.core.errors import TilingError
from tiling.structs.layout import Field, Struct, int_range

HEADER = """/* 版权所有. It's a "licence" { */
#ifndef DEMO_TILING_H
#define DEMO_TILING_H
#pragma once
#include <cstdint>
#define PAIR 1 + 1
#define TWICE(x) ((x) * 2)
namespace demo {
constexpr std::size_t RANK = 1U << 1, SPARE = 0x10 / sizeof(int64_t);
enum class Mode : uint8_t { COPY, FILL = 4, LAST };
using Index = std::uint32_t;
typedef int16_t Row[RANK];
const std::map<uint32_t, Index> TABLE = {{1, 2}};
inline auto Up(int a) -> int { return a > 0 ? '}' : 0; }
typedef struct { Index start = 7, stop{9}; } Span;
struct DemoCompileInfo { std::string soc; void *handle; unsigned flag : 1; };
}  // namespace demo
using namespace demo;
class DemoTilingData {
public:
    DemoTilingData() : total{0} {}
    auto Total() const -> uint64_t { return total; }
    static constexpr int ROWS = PAIR * 2;
    Mode mode = Mode::LAST;
    unsigned long long total;  // 总数
    Row rows[ROWS] = {1, 2, 3};
    Span span;
    float scale = 2.5e-1f;
    bool last{};
    unsigned int mask = -1;
};
class DemoTiling : public Base { void Run(); DemoTilingData data_; };
#endif
"""
FLAT = Struct.parse("struct T { uint32_t total; int32_t tile; uint32_t tail; };")
VALUES = {"total": 4096, "tile": -2, "tail": 171}


def refusal(call, *args):
    with pytest.raises(TilingError) as caught:
        call(*args)
    return str(caught.value)


@pytest.mark.parametrize("text", [HEADER, "\ufeff" + HEADER.replace("\n", "\r\n")], ids=["lf", "windows"])
def test_a_header_as_users_have_it(text):
    struct = Struct.parse(text)
    assert (struct.name, struct.size) == ("DemoTilingData", 48)
    assert list(struct.unpack(struct.pack({"total": 5})).items()) == [
        ("mode", 5),
        ("total", 5),
        ("rows", [[1, 2], [3, 0], [0, 0]]),
        ("span", {"start": 7, "stop": 9}),
        ("scale", 0.25),
        ("last", False),
        ("mask", 2**32 - 1),
    ]


def generate(rng, count):
    """Headers of one struct each, with those it nests, and the struct's field names."""
    scalars = [f"{sign}int{bits}_t" for sign in ("", "u", "std::u") for bits in (8, 16, 32, 64)]
    scalars += ["bool", "char", "float", "double", "unsigned", "short int", "long", "size_t", "long unsigned"]
    for case in range(count):
        text, types = f"constexpr int N{case} = {rng.randint(1, 4)};\n", list(scalars)
        for level in range(rng.randint(1, 3)):
            name, lines, names = f"S{case}_{level}", [], []
            for _ in range(rng.randint(1, 5)):
                declarators = []
                for _ in range(rng.choice([1, 1, 2])):
                    names.append(f"f{len(names)}")
                    dims = rng.choices(
                        ["[1]", "[3]", f"[N{case}]", f"[(N{case} + 5) / 2]"], k=rng.randint(0, 2)
                    )
                    declarators.append(names[-1] + "".join(dims) + rng.choice(["", "", "{}", " = {}"]))
                lines.append(f"  {rng.choice(types)} {', '.join(declarators)};\n")
            body = f"struct {name} {{\n{''.join(lines)}}};\n"
            if rng.random() < 0.25:
                body = f"#pragma pack(push, {rng.choice([1, 2, 4, 8])})\n{body}#pragma pack(pop)\n"
            text += body
            types += [name] * 8
        yield text, name, names


@pytest.mark.skipif(not shutil.which("g++"), reason="g++ is the oracle, and is not installed")
def test_layout_agrees_with_the_compiler(tmp_path):
    cases = list(generate(random.Random(5), 400))
    source = "#include <cstddef>\n#include <cstdint>\n#include <cstdio>\n" + "".join(c[0] for c in cases)
    source += "int main() {\n"
    for _, name, fields in cases:
        source += "".join(f'printf("%zu ", offsetof({name}, {field}));\n' for field in fields)
        source += f'printf("%zu\\n", sizeof({name}));\n'
    (tmp_path / "main.cpp").write_text(source + "}\n")
    subprocess.run(["g++", "-std=c++17", "main.cpp", "-o", "main"], cwd=tmp_path, check=True)
    lines = subprocess.check_output([tmp_path / "main"], text=True).splitlines()
    for (text, name, _), line in zip(cases, lines, strict=True):
        struct = Struct.parse(text, name)
        assert [*struct.offsets.values(), struct.size] == [int(word) for word in line.split()], text


def test_macro_structs_round_up_to_eight_bytes():
    struct = Struct.parse("""
        BEGIN_TILING_DATA_DEF(Inner)
          TILING_DATA_FIELD_DEF_ARR(uint32_t, 3, counts);
        END_TILING_DATA_DEF
        REGISTER_TILING_DATA_CLASS(InnerOp, Inner)
        BEGIN_TILING_DATA_DEF(Outer)
          TILING_DATA_FIELD_DEF(uint8_t, flag)
          TILING_DATA_FIELD_DEF(uint16_t, rows);
          TILING_DATA_FIELD_DEF_STRUCT(Inner, inner);
          TILING_DATA_FIELD_DEF(float, scale);
        END_TILING_DATA_DEF;""")
    assert (struct.offsets, struct.size) == ({"flag": 0, "rows": 2, "inner": 8, "scale": 24}, 32)
    packed = struct.pack({"flag": 1, "rows": 2, "inner": {"counts": [3, 4, 5]}, "scale": 1})
    assert packed == bytes.fromhex("01000200 00000000 03000000 04000000 05000000 00000000 0000803f 00000000")


@given(st.integers(0, 2**32), st.randoms(use_true_random=True))
def test_round_trips(seed, rng):
    text, name, _ = next(generate(random.Random(seed), 1))
    struct = Struct.parse(text, name)
    # Bytes below 0x7f make no NaN, which would not equal itself.
    fields = struct.unpack(bytes(byte % 0x7F for byte in rng.randbytes(struct.size)))
    assert struct.unpack(struct.pack(fields)) == fields
    assert struct.unpack("0x" + struct.pack_hex(fields)) == fields
    assert struct.unpack("+" + struct.pack_words(fields)) == fields


def test_structs_are_values():
    FLAT.pack(VALUES)
    copy = pickle.loads(pickle.dumps(FLAT))
    assert {copy} == {FLAT}
    assert copy.pack_words(VALUES) == "-8589930496 171 "
    assert (int_range("int8_t"), int_range("float")) == (range(-128, 128), None)


@pytest.mark.parametrize(
    "data",
    [
        "00100000feffffffab000000",
        "0x00100000FEFFFFFFAB000000\n",
        "00 10 00 00 fe ff ff ff\r\nab 00 00 00",
        "{0x0, 0x10, 0x0, 0x0, 0xfe, 0xff, 0xff, 0xff, 0xab, 0x0, 0x0, 0x0}",
        "-8589930496 171 ",
        '"-8589930496 "\n  "171 ";',
        bytes.fromhex("00100000feffffffab00000000000000"),
    ],
)
def test_pasted_data(data):
    assert FLAT.unpack(data) == VALUES


def test_size_settles_hex_or_words():
    assert Struct("T", (Field("a", "uint8_t", (2,)),)).unpack("16 32") == {"a": [0x16, 0x32]}
    assert Struct("T", (Field("a", "int64_t", (2,)),)).unpack("16 32") == {"a": [16, 32]}
    assert "both as hex and as int64" in refusal(Struct("T", (Field("a", "int64_t"),)).unpack, "1" + "0" * 15)


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (bytes(20), "takes 12 B (16 B padded), but the data is 20 B"),
        ("4294967297 ", "whole words only"),
        ("00 1g", "'1g' is neither"),
        ("00001000 00100000 00000000", "little-endian numbers"),
        (None, "expected bytes"),
    ],
)
def test_bad_data(data, reason):
    assert reason in refusal(FLAT.unpack, data)


def test_numpy_values():
    assert FLAT.pack({name: np.int64(value) for name, value in VALUES.items()}) == FLAT.pack(VALUES)
    struct = Struct.parse("struct T { bool b; uint8_t a[2]; float f; };")
    assert struct.pack_hex({"b": np.True_, "a": np.arange(2), "f": np.float16(1)}) == "010001000000803f"


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"total": -1}, "total is -1, but uint64_t holds whole numbers from 0 to 18,446,744,073,709,551,615"),
        ({"total": 1.5}, "total is 1.5"),
        ({"total": "1"}, "total is '1'"),
        ({"total": float("nan")}, "total is nan"),
        ({}, "total is missing"),
        ({"totl": 1}, "did you mean total"),
        ({"total": 1, "last": 2}, "last is 2"),
        ({"total": 1, "scale": 1e39}, "scale is 1e+39"),
        ({"total": 1, "span": {"stop": 2**32}}, "span.stop is 4294967296"),
        ({"total": 1, "span": 3}, "span takes a mapping"),
        ({"total": 1, "rows": [[0, 0]]}, "rows takes 3 values, not 1"),
        ({"total": 1, "rows": [[0, 0], [0, 2**15], [0, 0]]}, "rows[1][1] is 32768"),
    ],
)
def test_bad_values(fields, reason):
    assert reason in refusal(Struct.parse(HEADER).pack, fields)


def test_a_flat_struct_names_its_bad_value_too():
    assert refusal(FLAT.pack, VALUES | {"tile": 2**31}).startswith("fields: tile is 2147483648")


def test_a_default_from_another_header_must_be_given():
    struct = Struct.parse("struct A { int a = ELSEWHERE; }; struct B { A inner{}; };")
    assert "inner.a is missing" in refusal(struct.pack, {})


@pytest.mark.parametrize(
    ("member", "reason"),
    [
        ("uint32_t a : 3;", "bit-fields"),
        ("int b = 0, *a;", "pointers"),
        ("unsigned int (*call)(int);", "cannot read"),
        ("union { int a; float b; };", "unions"),
        ("union { int a; float b; } u;", "unions"),
        ("struct { int a; };", "unnamed struct"),
        ("Elsewhere a;", "unknown type 'Elsewhere'"),
        ("long double a;", "unknown type 'long double'"),
        ("std::function<Foo(int)> a;", "cannot read"),
        ("int a[COUNT];", "unknown constant 'COUNT'"),
        ("int a[];", "length of at least 1"),
        ("int a[1 / 0];", "no value"),
        ("int a[1 << 9999999999];", "no value"),
        ("alignas(16) int a;", "alignas"),
        ("int a __attribute__((aligned(16)));", "__attribute__"),
        ("int a ALIGNED(16);", "cannot read"),
        ("MORE_FIELDS(a);", "cannot read"),
        ("virtual void Run();", "virtual"),
        ("#ifdef WIDE\nint a;\n#endif", "#ifdef inside"),
        ('#include "fields.inc"', "#include inside"),
        ("int first;", "second field"),
        ("int a int b;", "cannot read"),
    ],
)
def test_what_is_not_understood_is_refused_with_its_line(member, reason):
    text = f"struct T {{\nint first;\n{member}\nint last;\n}};\nstruct Other {{ int a; }};"
    assert re.match(f"struct: line 3: .*{reason}", refusal(Struct.parse, text, "T"))
    assert Struct.parse(text, "Other").size == 4


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("struct B { int b; };\nstruct T : B { int a; };", "line 2: inheritance"),
        ("template <class U> struct T { U a; };", "line 1: templates"),
        ("struct alignas(16) T { int a; };", "line 1: alignas"),
        ("struct T { int a; } __attribute__((packed));", "line 1: __attribute__"),
        ("typedef struct __attribute__((packed)) { int a; } T;", "line 1: __attribute__"),
        ("struct T { int a; } PACKED;", "line 1: cannot read 'PACKED'"),
        ("#ifdef X\n#pragma pack(1)\n#endif\nstruct T { int a; };", "line 4: line 1 leaves the #pragma pack"),
        ("#define N 1\n#if X\n#define N 2\n#endif\nstruct T { int a[N]; };", "line 5: 'N' depends on"),
        ("#if X\nusing I = int;\n#else\nusing I = long;\n#endif\nstruct T { I a; };", "line 4: 'I' has two"),
        ("struct T { int a;", "line 1: this '{' is never closed"),
        ("struct T { int a; }; /* ", "comment is never closed"),
        ("BEGIN_TILING_DATA_DEF(T)\nTILING_DATA_FIELD_DEF(int, a);", "no END_TILING_DATA_DEF"),
        ("BEGIN_TILING_DATA_DEF(T)\nTILING_DATA_FIELD_DEF(a);\nEND_TILING_DATA_DEF", "line 2: TILING_DATA"),
        ("struct A { int a; }; struct B { int b; };", "name one of 'A', 'B'"),
        ("struct ATilingData { int a; }; struct B { ATilingData a; int b : 1; };", "bit-fields"),
        ("add_tiling.h", "not its path"),
    ],
)
def test_bad_headers(text, reason):
    assert reason in refusal(Struct.parse, text)


@pytest.mark.parametrize(
    ("text", "size"),
    [
        ("#if 0\nstruct T { int a; };\n#else\nstruct T { long a; };\n#endif", 8),
        ("#ifndef N\n#define N \\\n (3)\n#endif\nstruct T { char a[N]; };", 3),
        ("enum { A, B, COUNT }; struct T { char a[COUNT]; };", 2),
        ("enum class E { A, N }; struct T { E a[static_cast<size_t>(E::N)]; };", 4),
        ("namespace a::b { const int N = 010; } using a::b::N; struct T { std::array<short, N> a{}; };", 16),
        ("const int N = 1; namespace a { const int N = 2; struct T { char a[N], b[::N]; }; }", 3),
        ('typedef struct T T; extern "C" { struct T { struct { char a; int b; } pair[2]; }; }', 16),
    ],
)
def test_other_spellings(text, size):
    assert Struct.parse(text).size == size


def test_choosing_by_name():
    text = "namespace a { struct T { char x; }; } namespace b { typedef struct Tag { int x; } T; }"
    assert [Struct.parse(text, name).size for name in ("a::T", "b::T", "Tag")] == [1, 4, 4]
    assert "'a::T', 'b::T'" in refusal(Struct.parse, text, "T")
    assert "did you mean DemoTilingData" in refusal(Struct.parse, HEADER, "DemoTilingDta")


def chain(first, step, count):
    return first + "".join(step.format(this=i + 1, last=i) for i in range(count))


LIMITS = {
    "over the limit": " " * (limits.HEADER_BYTES + 1),
    "size limit of 1,048,576 B": "struct T { int a[1 << 40]; };",
    "size limit": chain("struct S0 { int a; };", "struct S{this} {{ S{last} a, b; }};", 100),
    "over 32 deep": chain("struct S0 { int a; };", "struct S{this} {{ S{last} a; }};", 2000),
    "qualified name": "namespace " + "n" * 1000 + " { struct T { int a; }; }",
    "brackets nest": "struct T { int a[" + "(" * 5000,
    "too much text": chain("#define M0 1\n", "#define M{this} M{last}+M{last}\n", 60)
    + "struct T{int a[M60];};",
}


@pytest.mark.parametrize("reason", LIMITS)
def test_limits(reason):
    assert reason in refusal(Struct.parse, LIMITS[reason])


@given(st.randoms(use_true_random=True))
def test_a_damaged_header_is_read_or_refused(rng):
    words = re.findall(r"\w+|\s+|.", HEADER)
    for _ in range(rng.randint(1, 6)):
        words[rng.randrange(len(words))] = rng.choice(["", rng.choice(words)])
    with contextlib.suppress(TilingError):
        struct = Struct.parse("".join(words))
        assert struct.pack(struct.unpack(bytes(struct.size))) == bytes(struct.size)
