// The helpers of the scalar unit.
#pragma once

#include "arithmetic.h"

namespace standin {
uint64_t cast(Type to, Type from, RoundMode, uint64_t bits);
}

namespace AscendC {

template <class T>
float ToFloat(const T& value) {
    return value;
}
inline bfloat16_t ToBfloat16(const float& value) { return value; }
inline float Cast(const bfloat16_t& value) { return value; }
inline bfloat16_t Cast(const float& value) { return value; }

template <class From, class To, RoundMode mode>
To ScalarCast(From value) {
    return standin::from_bits<To>(
        standin::cast(standin::type_of<To>, standin::type_of<From>, mode, standin::to_bits(value)));
}

template <class From, class To, RoundMode mode>
To Cast(From value) {
    return ScalarCast<From, To, mode>(value);
}

template <class From, class To = From>
To GetScalarBitcodeValue(From value) {
    return standin::from_bits<To>(standin::to_bits(value));
}

template <int bit>
int64_t GetBitCount(uint64_t value) {
    return __builtin_popcountll(bit ? value : ~value);
}

template <int bit>
int64_t GetSFFValue(uint64_t value) {
    return __builtin_ffsll(bit ? value : ~value) - 1;
}

template <int bit>
int64_t ScalarGetCountOfValue(uint64_t value) {
    return GetBitCount<bit>(value);
}

template <int bit>
int64_t ScalarGetSFFValue(uint64_t value) {
    return GetSFFValue<bit>(value);
}

inline int64_t CountLeadingZero(uint64_t value) { return value ? __builtin_clzll(value) : 64; }
inline int64_t ScalarCountLeadingZero(uint64_t value) { return CountLeadingZero(value); }
inline int64_t CountBitsCntSameAsSignBit(int64_t value) {
    return value == 0 || value == -1 ? -1 : __builtin_clrsbll(value);
}

constexpr int32_t CeilDivision(int32_t a, int32_t b) { return b ? (a + b - 1) / b : 0; }
constexpr uint32_t Ceil(uint32_t a, uint32_t b) { return (a + b - 1) / b; }
constexpr uint32_t DivCeil(uint32_t a, uint32_t b) { return Ceil(a, b); }
constexpr uint32_t AlignUp(uint32_t a, uint32_t b) { return Ceil(a, b) * b; }

template <class T>
struct NumericLimits {
    static constexpr bool is_half = std::is_same_v<T, half>,
                          is_short = is_half || std::is_same_v<T, bfloat16_t>;
    using Limits = std::numeric_limits<std::conditional_t<is_short, float, T>>;

    static constexpr T Max() { return is_short ? T(is_half ? 65504.0f : 0x1.fep127f) : T(Limits::max()); }
    static constexpr T Lowest() { return is_short ? T(-Max()) : T(Limits::lowest()); }
    static constexpr T Min() { return is_half ? T(0x1p-14f) : T(Limits::min()); }
    static constexpr T Infinity() { return Limits::infinity(); }
    static constexpr T NegativeInfinity() { return -Limits::infinity(); }
    static constexpr T QuietNaN() { return Limits::quiet_NaN(); }

#define STANDIN_FILLING(Name)                                               \
    static void Name(standin::Local<T> dst, uint32_t count, STANDIN_SITE) { \
        Duplicate(dst, Name(), count, site);                                \
    }
    STANDIN_FILLING(Max)
    STANDIN_FILLING(Lowest)
    STANDIN_FILLING(Min)
    STANDIN_FILLING(Infinity)
    STANDIN_FILLING(NegativeInfinity)
    STANDIN_FILLING(QuietNaN)
#undef STANDIN_FILLING
};

}  // namespace AscendC
