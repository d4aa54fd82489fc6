// Element types, and rounding between binary float formats in integer arithmetic, the same on any host.
#pragma once

#include "keywords.h"

namespace AscendC {
enum class RoundMode : uint8_t {
    CAST_NONE,
    CAST_RINT,
    CAST_FLOOR,
    CAST_CEIL,
    CAST_ROUND,
    CAST_TRUNC,
    CAST_ODD,
    CAST_HYBRID
};
}

namespace standin {

using AscendC::RoundMode;

struct Format {
    int exponent, fraction;  // widths in bits

    constexpr int bias() const { return (1 << (exponent - 1)) - 1; }
    constexpr uint32_t sign() const { return 1u << (exponent + fraction); }
    constexpr uint32_t infinity() const { return ((1u << exponent) - 1) << fraction; }
};

constexpr Format HALF{5, 10}, BFLOAT{8, 7}, SINGLE{8, 23};

// The bits of the number that `mode` picks for magnitude * 2^power.
constexpr uint32_t narrow(Format to, bool negative, uint64_t magnitude, int power, RoundMode mode) {
    uint32_t sign = negative ? to.sign() : 0;
    if (!magnitude) return sign;
    int zeros = __builtin_clzll(magnitude), top = power + 63 - zeros;
    magnitude <<= zeros;
    int exponent = top > 1 - to.bias() ? top : 1 - to.bias();
    int dropped = 63 - to.fraction + exponent - top;
    uint64_t kept = dropped < 64 ? magnitude >> dropped : 0;
    uint64_t rest = dropped <= 64 ? magnitude << (64 - dropped) : 1, half_way = 1ull << 63;
    uint64_t bits = (uint64_t(exponent + to.bias() - 1) << to.fraction) + kept;
    if (bits >= to.infinity()) bits = to.infinity() - 1, rest = ~0ull;
    bool outward = rest > half_way || (rest == half_way && bits % 2);
    if (mode == RoundMode::CAST_ROUND) outward = rest >= half_way;
    if (mode == RoundMode::CAST_TRUNC) outward = false;
    if (mode == RoundMode::CAST_FLOOR) outward = rest && negative;
    if (mode == RoundMode::CAST_CEIL) outward = rest && !negative;
    if (mode == RoundMode::CAST_ODD) outward = rest && bits % 2 == 0;
    return sign | uint32_t(bits + outward);
}

constexpr uint32_t narrow(Format to, double value, RoundMode mode = RoundMode::CAST_RINT) {
    uint64_t bits = __builtin_bit_cast(uint64_t, value), fraction = bits & ((1ull << 52) - 1);
    int exponent = bits >> 52 & 0x7ff;
    if (exponent == 0x7ff) {
        return (bits >> 63 ? to.sign() : 0) | to.infinity() | (fraction ? 1u << (to.fraction - 1) : 0);
    }
    return narrow(to, bits >> 63, exponent ? fraction | 1ull << 52 : fraction, exponent - 1075, mode);
}

constexpr float widen(Format from, uint32_t bits) {
    if (from.exponent == SINGLE.exponent) return __builtin_bit_cast(float, bits << (23 - from.fraction));
    uint32_t sign = bits >> 15 << 31, size = (bits & 0x7fff) << 13;
    if ((bits & 0x7c00) == 0x7c00) return __builtin_bit_cast(float, sign | 0x7f800000 | size);
    return __builtin_bit_cast(float, sign | size) * 0x1p112f;  // the difference of the two biases
}

template <int Exponent>
struct Float16 {
    uint16_t bits;

    Float16() = default;
    template <class T, std::enable_if_t<std::is_convertible_v<T, double>, int> = 0>
    constexpr Float16(T value) : bits(narrow({Exponent, 15 - Exponent}, double(value))) {}
    constexpr operator float() const { return widen({Exponent, 15 - Exponent}, bits); }
    constexpr Float16 operator-() const { return -float(*this); }
};

#define STANDIN_OPERATOR(op)                                       \
    template <int E>                                               \
    constexpr Float16<E> operator op(Float16<E> a, Float16<E> b) { \
        return float(a) op float(b);                               \
    }                                                              \
    template <int E, class T>                                      \
    constexpr Float16<E>& operator op##=(Float16<E>& a, T b) {     \
        return a = float(a) op b;                                  \
    }
STANDIN_OPERATOR(+)
STANDIN_OPERATOR(-)
STANDIN_OPERATOR(*)
STANDIN_OPERATOR(/)
#undef STANDIN_OPERATOR

template <class T>
struct Complex {
    T real, imag;
};

// Kernels name the 8-bit and 4-bit float types in branches for other dtypes. Only copies take them.
template <int Kind>
struct SmallFloat {
    uint8_t bits;
};

}  // namespace standin

using half = standin::Float16<5>;
using bfloat16_t = standin::Float16<8>;
using float16_t = half;
using float32_t = float;
#define __bf16 bfloat16_t
using hifloat8_t = standin::SmallFloat<0>;
using fp8_e5m2_t = standin::SmallFloat<1>;
using fp8_e4m3fn_t = standin::SmallFloat<2>;
using fp8_e8m0_t = standin::SmallFloat<3>;
using fp4x2_e2m1_t = standin::SmallFloat<4>;
using fp4x2_e1m2_t = standin::SmallFloat<5>;
using complex32 = standin::Complex<half>;
using complex64 = standin::Complex<float>;

namespace AscendC {
struct int4b_t {
    int8_t bits;
};
using ::complex32, ::complex64;
}  // namespace AscendC
using AscendC::int4b_t;

namespace standin {

// Each but the last two has the name of its dtype in the instruction table.
enum class Type : uint8_t {
    float16_,
    bfloat16_,
    float32_,
    float64_,
    int8_,
    int16_,
    int32_,
    int64_,
    uint8_,
    uint16_,
    uint32_,
    uint64_,
    bool_,
    complex32_,
    complex64_,
    int4_,
    other_,
};

template <class T>
constexpr Type classify() {
    if constexpr (std::is_same_v<T, bool>) return Type::bool_;
    else if constexpr (std::is_integral_v<T>) {
        return Type(int(std::is_signed_v<T> ? Type::int8_ : Type::uint8_) + __builtin_ctz(sizeof(T)));
    } else if constexpr (std::is_same_v<T, half>) return Type::float16_;
    else if constexpr (std::is_same_v<T, bfloat16_t>) return Type::bfloat16_;
    else if constexpr (std::is_same_v<T, float>) return Type::float32_;
    else if constexpr (std::is_same_v<T, double>) return Type::float64_;
    else if constexpr (std::is_same_v<T, complex32>) return Type::complex32_;
    else if constexpr (std::is_same_v<T, complex64>) return Type::complex64_;
    else return std::is_same_v<T, int4b_t> ? Type::int4_ : Type::other_;
}

template <class T>
constexpr int64_t bytes_of(uint64_t count) {
    return std::is_same_v<T, int4b_t> ? count / 2 : count * sizeof(T);
}

template <class T>
constexpr Type type_of = classify<std::remove_cv_t<T>>();

template <class T>
uint64_t to_bits(T value) {
    uint64_t bits = 0;
    __builtin_memcpy(&bits, &value, sizeof(T) < 8 ? sizeof(T) : 8);
    return bits;
}

template <class T>
T from_bits(uint64_t bits) {
    T value;
    __builtin_memcpy(&value, &bits, sizeof(T));
    return value;
}

}  // namespace standin
