// How much scratch the high-level API needs. The factors are those of asc-devkit, impl/adv_api/tiling.
#pragma once

namespace standin {

inline NpuArch npu_arch() { return platform_ascendc::PlatformAscendC(nullptr).GetCurNpuArch(); }
inline bool is_950() { return npu_arch() == NpuArch::DAV_3510; }
inline uint32_t round_up(uint32_t count, uint32_t unit) { return (count + unit - 1) / unit * unit; }

// A reduction first folds its axis onto the power of two below that length.
inline uint32_t folded(uint32_t length, bool halves_a_power) {
    uint32_t power = length ? 1u << (31 - __builtin_clz(length)) : 1;
    return power == length && halves_a_power ? power / 2 : power;
}

}  // namespace standin

#include "softmax.h"

namespace AscendC {

using TensorShape = ge::Shape;

// A function needs `factor` times its input, and at least `factor` repeats of 256 B.
#define STANDIN_SCRATCH(name, factor)                                                                       \
    inline void Get##name##TmpBufferFactorSize(uint32_t size, uint32_t& live, uint32_t& extra) {            \
        const bool reuse = false;                                                                           \
        live = factor, extra = 0;                                                                           \
    }                                                                                                       \
    inline bool Get##name##MaxMinTmpSize(const ge::Shape& shape, uint32_t size, bool reuse, uint32_t& most, \
                                         uint32_t& least) {                                                 \
        least = (factor) * 256, most = (factor) * shape.GetShapeSize() * size;                              \
        return most = most < least ? least : most, true;                                                    \
    }

STANDIN_SCRATCH(Acos, size == 4 ? 2 : 6)
STANDIN_SCRATCH(Asin, size == 4 ? 2 : 6)
STANDIN_SCRATCH(Asinh, 3)
STANDIN_SCRATCH(Atan, size == 4 ? 5 : 12)
STANDIN_SCRATCH(Atanh, size == 4 ? 1 : 4)
STANDIN_SCRATCH(Ceil, size == 4 ? 1 : 2)
STANDIN_SCRATCH(Cos, size == 4 ? 3 - reuse : 8)
STANDIN_SCRATCH(Cosh, size == 4 ? 2 : 6)
STANDIN_SCRATCH(Erf, size == 4 ? 3 : 8)
STANDIN_SCRATCH(Erfc, size == 4 ? 7 : 16)
STANDIN_SCRATCH(Exp, size == 4 ? 3 - reuse : 8)
STANDIN_SCRATCH(Floor, size == 4 ? 0 : 2)
STANDIN_SCRATCH(Frac, size == 4 ? 0 : 4)
STANDIN_SCRATCH(Log, 0)
STANDIN_SCRATCH(Log10, 0)
STANDIN_SCRATCH(Log2, size == 4 ? 0 : 2)
STANDIN_SCRATCH(Sigmoid, 1)
STANDIN_SCRATCH(Sign, 3)
STANDIN_SCRATCH(Sin, size == 4 ? 3 - reuse : 8)
STANDIN_SCRATCH(Sinh, size == 4 ? 1 : 4)
STANDIN_SCRATCH(Tan, size == 4 ? 4 : 10)
STANDIN_SCRATCH(Tanh, size == 4 ? 1 : 4)
STANDIN_SCRATCH(Trunc, size == 4 ? 1 : 2)
STANDIN_SCRATCH(Xor, 1)

inline void GetPowerTmpBufferFactorSize(bool base_is_tensor, bool exponent_is_tensor, bool is_integer,
                                        uint32_t size, uint32_t& live, uint32_t& extra) {
    if (standin::is_950()) return live = is_integer ? 0 : size == 4 ? 3 : 6, void(extra = 0);
    int more = standin::npu_arch() == NpuArch::DAV_2002, scalar = !base_is_tensor || !exponent_is_tensor;
    live = is_integer ? 6 + scalar + more : size == 4 ? 4 + scalar + more : 14 + 2 * more;
    extra = is_integer ? 0 : 256;
}

// A shape of one element stands for a scalar.
inline void GetPowerMaxMinTmpSize(const ge::Shape& base, const ge::Shape& exponent, bool is_integer,
                                  uint32_t size, bool, uint32_t& most, uint32_t& least) {
    const std::vector<int64_t> scalar{1};
    bool base_is_tensor = base.GetDims() != scalar;
    uint32_t live, extra, count = (base_is_tensor ? base : exponent).GetShapeSize(),
                          unit = size == 4 ? 256 : 128;
    GetPowerTmpBufferFactorSize(base_is_tensor, exponent.GetDims() != scalar, is_integer, size, live, extra);
    if (standin::is_950()) return most = least = is_integer ? 0 : 12 * count, void();
    most = live * std::max(count * size, unit) + extra, least = live * (is_integer ? 256 : unit) + extra;
}

inline uint32_t GetGeluMinTmpSize(const ge::Shape&, uint32_t) { return 3 * 256; }
inline uint32_t GetGeluMaxTmpSize(const ge::Shape& shape, uint32_t) {
    return 12 * std::max<int64_t>(shape.GetShapeSize(), 64);
}
inline void GetGeluMaxMinTmpSize(const ge::Shape& shape, uint32_t size, uint32_t& most, uint32_t& least) {
    most = GetGeluMaxTmpSize(shape, size), least = GetGeluMinTmpSize(shape, size);
}

// Bytes are widened to 16 bits first. A column becomes a block for each row, and then the rows.
inline void GetBroadCastMaxMinTmpSize(const platform_ascendc::PlatformAscendC&, const ge::Shape& from,
                                      const ge::Shape& to, uint32_t size, bool, uint32_t& most,
                                      uint32_t& least) {
    using standin::round_up;
    uint32_t given = from.GetShapeSize(), wanted = to.GetShapeSize(), rows = to.GetDim(0),
             width = to.GetDim(1);
    uint32_t widened = size == 1 ? 2 * (round_up(given, 16) + round_up(wanted, 16)) : 0;
    uint32_t lanes = size == 1 ? 16 : 32 / size;
    if (given == wanted || given == 1) return most = least = size == 1 ? widened + 32 : 0, void();
    if (standin::is_950()) return;
    if (from.GetDim(1) != 1) return most = least = widened + 32, void();
    if (standin::npu_arch() == NpuArch::DAV_2002) {
        least = widened + 32 + 4 * round_up(width, 8), most = widened + 32 + wanted * (32 / lanes);
        return;
    }
    uint32_t padded = width % lanes ? round_up(width, lanes) * (32 / lanes) : 0;
    least = widened + lanes * (32 + padded), most = widened + round_up(rows, 8) * 32 + rows * padded;
}

// A is an axis that is kept, and R one that is reduced.
enum class ReducePattern : uint32_t { AR, RA, R };

inline void GetReduceSumMaxMinTmpSize(const ge::Shape& shape, ge::DataType, ReducePattern pattern, bool,
                                      bool reuse, uint32_t& most, uint32_t& least) {
    uint32_t rows = shape.GetDim(0), width = shape.GetDim(1);
    if (pattern == ReducePattern::AR) most = width <= 64 ? 0 : 4 * rows * standin::folded(width, rows > 1);
    else most = standin::folded(rows, rows > 1) * standin::round_up(4 * width, 32);
    least = most *= !reuse;
}

inline void GetReduceMaxMaxMinTmpSize(const ge::Shape& shape, ge::DataType type, ReducePattern pattern, bool,
                                      bool reuse, uint32_t& most, uint32_t& least) {
    uint32_t rows = shape.GetDim(0), bytes = shape.GetDim(1) * ge::GetSizeByDataType(type);
    if (pattern == ReducePattern::AR) most = rows * (bytes <= 32 ? 0 : bytes < 256 ? 32 : 256);
    else most = standin::folded(rows, rows > 1) * standin::round_up(bytes, 32);
    least = most *= !reuse;
}

inline constexpr auto& GetReduceMeanMaxMinTmpSize = GetReduceSumMaxMinTmpSize;
inline constexpr auto& GetReduceMinMaxMinTmpSize = GetReduceMaxMaxMinTmpSize;

}  // namespace AscendC
