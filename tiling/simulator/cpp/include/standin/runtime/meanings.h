// What each instruction computes, on elements held as bits. Special values follow the instruction table.
#pragma once

#include <math.h>

#include "rules.h"

namespace standin {

using Integer = __int128;  // holds every signed and unsigned element

// `unset` has the bits that were never written.
struct Cell {
    uint64_t bits = 0, unset = 0;
};

constexpr bool is_float(Type type) { return facts(type).kind == 'f'; }
constexpr Format format_of(Type type) {
    return type == Type::float16_ ? HALF : type == Type::bfloat16_ ? BFLOAT : SINGLE;
}

inline uint64_t read_bits(const uint8_t* from, int size) {
    uint64_t bits = 0;
    if (size == 4) memcpy(&bits, from, 4);
    else if (size == 2) memcpy(&bits, from, 2);
    else if (size == 8) memcpy(&bits, from, 8);
    else bits = *from;
    return bits;
}

inline void write_bits(uint8_t* to, int size, uint64_t bits) {
    if (size == 4) memcpy(to, &bits, 4);
    else if (size == 2) memcpy(to, &bits, 2);
    else if (size == 8) memcpy(to, &bits, 8);
    else *to = bits;
}

inline double real_of(Type type, uint64_t bits) {
    return type == Type::float64_ ? from_bits<double>(bits) : widen(format_of(type), bits);
}

inline uint64_t bits_of(Type type, double value) {
    return type == Type::float32_ ? to_bits(float(value)) : narrow(format_of(type), value);
}

inline Integer integer_of(Type type, uint64_t bits) {
    int spare = 64 - 8 * size_of(type);
    return facts(type).kind == 'i' ? Integer(int64_t(bits << spare) >> spare) : Integer(bits);
}

// Floats are worked out in double and rounded once. Integers wrap as they are stored.
struct Meaning {
    const char* name;
    double (*real)(double a, double b);
    Integer (*integer)(Integer a, Integer b);
};

#define REAL(value) []([[maybe_unused]] double a, [[maybe_unused]] double b) -> double { return value; }
#define INTEGER(value) []([[maybe_unused]] Integer a, [[maybe_unused]] Integer b) -> Integer { return value; }
constexpr Meaning MEANINGS[] = {
    {"Abs", REAL(fabs(a)), INTEGER(a < 0 ? -a : a)},
    {"Exp", REAL(exp(a)), nullptr},
    {"Ln", REAL(log(a)), nullptr},
    {"Sqrt", REAL(sqrt(a)), nullptr},
    {"Rsqrt", REAL(1 / sqrt(a)), nullptr},
    {"Reciprocal", REAL(1 / a), INTEGER(a ? 1 / a : 0)},
    {"Relu", REAL(a < 0 ? 0 : a), INTEGER(a < 0 ? 0 : a)},
    {"LeakyRelu", REAL(signbit(a) ? a* b : a), nullptr},
    {"Add Adds CreateVecIndex ReduceSum", REAL(a + b), INTEGER(a + b)},
    {"Sub", REAL(a - b), INTEGER(a - b)},
    {"Mul Muls Axpy MulAddDst", REAL(a* b), INTEGER(uint64_t(a) * uint64_t(b))},
    {"Div", REAL(a / b), INTEGER(b ? a / b : 0)},
    {"Max Maxs ReduceMax", REAL(a >= b || a != a ? a : b), INTEGER(a > b ? a : b)},
    {"Min Mins ReduceMin", REAL(a <= b || a != a ? a : b), INTEGER(a < b ? a : b)},
    {"Not", nullptr, INTEGER(~a)},
    {"And", nullptr, INTEGER(a& b)},
    {"Or", nullptr, INTEGER(a | b)},
    {"ShiftLeft", nullptr, INTEGER(b < 0 || b > 63 ? 0 : uint64_t(a) << b)},
    {"ShiftRight", nullptr, INTEGER(a >> (b < 0 || b > 64 ? 64 : b))},
    {"Atan", REAL(atan(a)), nullptr},
    {"Ceil", REAL(ceil(a)), nullptr},
    {"Cos", REAL(cos(a)), nullptr},
    {"Erf", REAL(erf(a)), nullptr},
    {"Floor", REAL(floor(a)), nullptr},
    {"Log", REAL(log(a)), nullptr},
    {"Round", REAL(rint(a)), nullptr},
    {"Sigmoid", REAL(1 / (1 + exp(-a))), nullptr},
    {"Sign", REAL((a > 0) - (a < 0)), INTEGER((a > 0) - (a < 0))},
    {"Sin", REAL(sin(a)), nullptr},
    {"Tan", REAL(tan(a)), nullptr},
    {"Tanh", REAL(tanh(a)), nullptr},
    {"Trunc", REAL(trunc(a)), nullptr},
};
#undef REAL
#undef INTEGER

// Whether `name` is one of the words of `names`.
bool among(const char* name, const char* names) {
    size_t size = strlen(name);
    for (const char* at = names; (at = strstr(at, name)); at += size) {
        if ((at == names || at[-1] == ' ') && (!at[size] || at[size] == ' ')) return true;
    }
    return false;
}

const Meaning* meaning_of(const char* name) {
    for (const Meaning& meaning : MEANINGS) {
        if (among(name, meaning.name)) return &meaning;
    }
    return nullptr;
}

inline uint64_t apply(const Meaning& meaning, Type result, Type type, uint64_t a, uint64_t b) {
    if (is_float(type)) return bits_of(result, meaning.real(real_of(type, a), real_of(type, b)));
    return meaning.integer(integer_of(type, a), integer_of(type, b));
}

// Unlike IEEE 754, the chip finds NaN unequal to nothing.
template <class T>
bool holds(AscendC::CMPMODE mode, T a, T b) {
    bool outcomes[] = {a<b, a> b, a == b, a <= b, a >= b, a < b || a > b};
    return outcomes[int(mode) % 6];
}

bool compare(AscendC::CMPMODE mode, Type type, uint64_t a, uint64_t b) {
    if (is_float(type)) return holds(mode, real_of(type, a), real_of(type, b));
    return holds(mode, integer_of(type, a), integer_of(type, b));
}

double to_whole(double value, RoundMode mode) {
    if (mode == RoundMode::CAST_FLOOR) return floor(value);
    if (mode == RoundMode::CAST_CEIL) return ceil(value);
    if (mode == RoundMode::CAST_TRUNC) return trunc(value);
    return mode == RoundMode::CAST_ROUND ? round(value) : rint(value);
}

// Integer results saturate, and NaN becomes 0.
uint64_t cast(Type to, Type from, RoundMode mode, uint64_t bits) {
    Integer whole;
    if (is_float(from)) {
        double value = real_of(from, bits);
        if (to == from) return bits_of(to, to_whole(value, mode) + 0.0);
        if (is_float(to)) return narrow(format_of(to), value, mode);
        whole = value != value ? 0 : Integer(fmin(fmax(to_whole(value, mode), -0x1p65), 0x1p65));
    } else {
        whole = integer_of(from, bits);
        if (is_float(to)) return narrow(format_of(to), whole < 0, whole < 0 ? -whole : whole, 0, mode);
    }
    bool is_signed = facts(to).kind == 'i';
    Integer high = (Integer(1) << (8 * size_of(to) - is_signed)) - 1, low = is_signed ? -high - 1 : 0;
    return whole < low ? low : whole > high ? high : whole;
}

}  // namespace standin
