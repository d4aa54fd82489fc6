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

constexpr int width_of(Type type) { return type == Type::int4_ ? 4 : 8 * size_of(type); }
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

inline bool all_written(const uint8_t* unset, int64_t bytes) {
    return bytes <= 0 || (!*unset && !memcmp(unset, unset + 1, bytes - 1));
}

inline double real_of(Type type, uint64_t bits) {
    return type == Type::float64_ ? from_bits<double>(bits) : widen(format_of(type), bits);
}

inline uint64_t bits_of(Type type, double value) {
    if (type == Type::float64_) return to_bits(value);
    return type == Type::float32_ ? to_bits(float(value)) : narrow(format_of(type), value);
}

inline Integer integer_of(Type type, uint64_t bits) {
    int spare = 64 - width_of(type);
    return facts(type).kind == 'i' ? Integer(int64_t(bits << spare) >> spare) : Integer(bits);
}

// Floats are worked out in double and rounded once. Integers wrap as they are stored. An instruction that
// accumulates has its old result as `c`.
struct Meaning {
    const char* name;
    double (*real)(double a, double b, double c);
    Integer (*integer)(Integer a, Integer b, Integer c);
};

inline double logistic(double x) { return 1 / (1 + exp(-x)); }
inline double gelu(double x) { return x * logistic(1.59576912 * (x + 0.044715 * x * x * x)); }

inline double faster_gelu_v2(double x) {
    double reach = fmin(fabs(0.7071 * x), 1.769) - 1.769;
    return x * (copysign(0.5 - 0.1444 * reach * reach, x + 1e-12) + 0.5);
}

// By reflection, the recurrence and the asymptotic series.
inline double digamma(double x) {
    if (x <= 0) return x == floor(x) ? (x ? NAN : -1 / x) : digamma(1 - x) - M_PI / tan(M_PI * x);
    if (x < 12) return digamma(x + 1) - 1 / x;
    double square = 1 / (x * x);
    return log(x) - 0.5 / x - square * (1.0 / 12 - square * (1.0 / 120 - square / 252));
}

inline Integer power(Integer base, Integer exponent) {
    if (exponent < 0) return base == 1 || base == -1 ? power(base, -exponent) : 0;
    uint64_t result = 1;
    for (uint64_t factor = base; exponent; exponent >>= 1, factor *= factor)
        result *= exponent & 1 ? factor : 1;
    return result;
}

#define REAL(value) [](double a, double b, double c) -> double { return value; }
#define INTEGER(value) [](Integer a, Integer b, Integer c) -> Integer { return value; }
#define BOTH(value) REAL(value), INTEGER(value)
// clang-format off
constexpr Meaning MEANINGS[] = {
    {"Abs", REAL(fabs(a)), INTEGER(a < 0 ? -a : a)},
    {"Neg", BOTH(-a)},
    {"Exp", REAL(exp(a))},
    {"Ln Log", REAL(log(a))},
    {"Sqrt", REAL(sqrt(a))},
    {"Rsqrt", REAL(1 / sqrt(a))},
    {"Reciprocal", REAL(1 / a), INTEGER(a ? 1 / a : 0)},
    {"Relu", BOTH(a < 0 ? 0 : a)},
    {"LeakyRelu Prelu", REAL(signbit(a) ? a * b : a)},
    {"Add Adds CreateVecIndex ReduceSum", BOTH(a + b)},
    {"Sub Subs", BOTH(a - b)},
    {"Mul Muls MulCast", REAL(a * b), INTEGER(uint64_t(a) * uint64_t(b))},
    {"Div Divs", REAL(a / b), INTEGER(b ? a / b : 0)},
    {"Max Maxs ReduceMax ClampMin", BOTH(a >= b || a != a ? a : b)},
    {"Min Mins ReduceMin ClampMax", BOTH(a <= b || a != a ? a : b)},
    {"Clamp", BOTH(b > c || a > c ? c : a < b ? b : a)},
    {"Axpy MulAddDst Fma", REAL(a * b + c), INTEGER(uint64_t(a) * uint64_t(b) + c)},
    {"FusedMulAdd", REAL(a * c + b)},
    {"MulAddRelu FusedMulAddRelu", REAL(a * c + b < 0 ? 0 : a * c + b)},
    {"AddRelu AddReluCast", BOTH(a + b < 0 ? 0 : a + b)},
    {"SubRelu SubReluCast", BOTH(a - b < 0 ? 0 : a - b)},
    {"AbsSub FusedAbsSub", REAL(fabs(a - b))},
    {"ExpSub FusedExpSub", REAL(exp(a - b))},
    {"Not BitwiseNot", nullptr, INTEGER(~a)},
    {"And Ands BitwiseAnd", nullptr, INTEGER(a & b)},
    {"Or Ors BitwiseOr", nullptr, INTEGER(a | b)},
    {"Xor BitwiseXor", nullptr, INTEGER(a ^ b)},
    {"LogicalNot", BOTH(!a)},
    {"LogicalAnd", BOTH(a && b)},
    {"LogicalOr", BOTH(a || b)},
    {"LogicalXor", BOTH(!a != !b)},
    {"IsFinite", REAL(isfinite(a))},
    {"IsInf", REAL(fabs(a) == HUGE_VAL)},
    {"IsNan", REAL(a != a)},
    {"ShiftLeft", nullptr, INTEGER(b < 0 || b > 63 ? 0 : uint64_t(a) << b)},
    {"ShiftRight", nullptr, INTEGER(a >> (b < 0 || b > 64 ? 64 : b))},
    {"ShiftRightRounded", nullptr, INTEGER(b < 1 || b > 64 ? a : (a >> b) + (a >> (b - 1) & 1))},
    {"Acos", REAL(acos(a))},
    {"Acosh", REAL(acosh(a))},
    {"Asin", REAL(asin(a))},
    {"Asinh", REAL(asinh(a))},
    {"Atan", REAL(atan(a))},
    {"Atanh", REAL(atanh(a))},
    {"Ceil", REAL(ceil(a))},
    {"Cos", REAL(cos(a))},
    {"Cosh", REAL(cosh(a))},
    {"Digamma", REAL(digamma(a))},
    {"Erf", REAL(erf(a))},
    {"Erfc", REAL(erfc(a))},
    {"Floor", REAL(floor(a))},
    {"Gelu", REAL(gelu(a))},
    {"Lgamma", REAL(lgamma(a))},
    {"Log10", REAL(log10(a))},
    {"Log2", REAL(log2(a))},
    {"Sin", REAL(sin(a))},
    {"Sinh", REAL(sinh(a))},
    {"Tan", REAL(tan(a))},
    {"Tanh", REAL(tanh(a))},
    {"Trunc", REAL(trunc(a))},
    {"Round Rint", REAL(rint(a))},
    {"Frac", REAL(a - trunc(a))},
    {"Fmod", REAL(fmod(a, b))},
    {"Hypot", REAL(hypot(a, b))},
    {"Power", REAL(pow(a, b)), INTEGER(power(a, b))},
    {"Sign", BOTH((a > 0) - (a < 0))},
    {"Sigmoid", REAL(logistic(a))},
    {"Silu", REAL(a * logistic(a))},
    {"Swish", REAL(a * logistic(b * a))},
    {"FasterGelu", REAL(a * logistic(1.702 * a))},
    {"FasterGeluV2", REAL(faster_gelu_v2(a))},
    {"GeGLU", REAL(a * gelu(b))},
    {"ReGlu", REAL(a * (b < 0 ? 0 : b))},
    {"SwiGLU", REAL(a * b * logistic(c * b))},
};
// clang-format on
#undef BOTH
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
    static std::unordered_map<const char*, const Meaning*> known;
    auto [found, is_new] = known.try_emplace(name);
    for (const Meaning* meaning = MEANINGS; is_new && meaning != std::end(MEANINGS); ++meaning) {
        if (among(name, meaning->name)) found->second = meaning;
    }
    return found->second;
}

uint64_t cast(Type to, Type from, RoundMode mode, uint64_t bits);

// `c` has the result's type. A result of another kind than the operands is rounded and saturated.
inline uint64_t apply(const Meaning& meaning, Type result, Type type, uint64_t a, uint64_t b,
                      uint64_t c = 0) {
    if (is_float(type)) {
        double value =
            meaning.real(real_of(type, a), real_of(type, b), is_float(result) ? real_of(result, c) : 0);
        return is_float(result) ? bits_of(result, value)
                                : cast(result, Type::float64_, RoundMode::CAST_RINT, to_bits(value));
    }
    uint64_t value = meaning.integer(integer_of(type, a), integer_of(type, b), integer_of(result, c));
    return result == type ? value : cast(result, Type::int64_, RoundMode::CAST_NONE, value);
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
        if (to == Type::float32_ && from != Type::float64_) return to_bits(float(value));
        if (is_float(to)) return narrow(format_of(to), value, mode);
        whole = value != value ? 0 : Integer(fmin(fmax(to_whole(value, mode), -0x1p65), 0x1p65));
    } else {
        whole = integer_of(from, bits);
        if (is_float(to)) return narrow(format_of(to), whole < 0, whole < 0 ? -whole : whole, 0, mode);
    }
    bool is_signed = facts(to).kind == 'i';
    Integer high = (Integer(1) << (width_of(to) - is_signed)) - 1, low = is_signed ? -high - 1 : 0;
    return whole < low ? low : whole > high ? high : whole;
}

}  // namespace standin
