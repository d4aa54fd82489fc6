// How much scratch the high-level API needs. The factors are those of asc-devkit, impl/adv_api/tiling.
#pragma once

#include "platform.h"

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

STANDIN_SCRATCH(Cos, size == 4 ? 3 - reuse : 8)
STANDIN_SCRATCH(Erf, size == 4 ? 3 : 8)
STANDIN_SCRATCH(Exp, size == 4 ? 3 - reuse : 8)
STANDIN_SCRATCH(Log, 0)
STANDIN_SCRATCH(Log10, 0)
STANDIN_SCRATCH(Log2, size == 4 ? 0 : 2)
STANDIN_SCRATCH(Sigmoid, 1)
STANDIN_SCRATCH(Sign, 3)
STANDIN_SCRATCH(Sin, size == 4 ? 3 - reuse : 8)
STANDIN_SCRATCH(Tanh, size == 4 ? 1 : 4)

inline void GetPowerTmpBufferFactorSize(bool base_is_tensor, bool exponent_is_tensor, bool is_integer,
                                        uint32_t size, uint32_t& live, uint32_t& extra) {
    NpuArch arch = platform_ascendc::PlatformAscendC(nullptr).GetCurNpuArch();
    if (arch == NpuArch::DAV_3510) return live = is_integer ? 0 : size == 4 ? 3 : 6, void(extra = 0);
    int more = arch == NpuArch::DAV_2002, scalar = !base_is_tensor || !exponent_is_tensor;
    live = is_integer ? 6 + scalar + more : size == 4 ? 4 + scalar + more : 14 + 2 * more;
    extra = is_integer ? 0 : 256;
}

}  // namespace AscendC
