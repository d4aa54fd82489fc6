// opbase's 16-bit floats for host code, which converts scalars with them.
#pragma once

namespace Ops::Base {

// `Exponent` is the count of its bits. Conversion rounds to the nearest, and a tie to even.
template <int Exponent>
struct ShortFloat {
    static constexpr int MANTISSA = 15 - Exponent, BIAS = (1 << (Exponent - 1)) - 1;
    static constexpr int INFINITE = ((1 << Exponent) - 1) << MANTISSA;

    ShortFloat() = default;
    ShortFloat(float number) {
        int power = std::isfinite(number) ? std::max(std::ilogb(number), 1 - BIAS) : 0;
        double steps = std::nearbyint(std::ldexp(std::fabs(double(number)), MANTISSA - power));
        int bits = std::fmin(((power + BIAS - 1) << MANTISSA) + steps, INFINITE);
        val = std::signbit(number) << 15 | (std::isnan(number) ? INFINITE | 1 << (MANTISSA - 1) : bits);
    }
    operator float() const {
        int bits = val & 0x7fff, power = std::max(bits >> MANTISSA, 1);
        float size = std::ldexp(float(bits - ((power - 1) << MANTISSA)), power - BIAS - MANTISSA);
        return (val >> 15 ? -1 : 1) * (bits < INFINITE ? size : bits == INFINITE ? INFINITY : NAN);
    }
    float toFloat() const { return *this; }

    union {
        uint16_t val = 0, value;
    };
};

using fp16_t = ShortFloat<5>;
using bfloat16 = ShortFloat<8>;

}  // namespace Ops::Base
