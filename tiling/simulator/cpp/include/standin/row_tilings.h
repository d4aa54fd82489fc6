// The tiling structs of the high-level functions, which a host fills and a kernel passes on.
// The stand-in needs only their shapes. `steps` stands for the fields that the vendor's code loops by.
#pragma once

#include "keywords.h"

namespace AscendC::tiling {

struct SoftMaxTiling {
    uint32_t srcM = 0, srcK = 0, srcSize = 0, outMaxM = 0, outMaxK = 0, outMaxSize = 0, splitM = 0,
             splitK = 0, splitSize = 0, reduceM = 0, reduceK = 0, reduceSize = 0, rangeM = 0, tailM = 0,
             tailSplitSize = 0, tailReduceSize = 0;
};

struct RmsNormTiling {
    uint32_t bLength = 0, sLength = 0, hLength = 0, originalHLength = 0;
    float reciprocalOfHLength = 0;
    uint32_t mainBshLength = 0, mainBsLength = 0, mainBsLengthAlign = 0, loopRound = 0, inputTailPos = 0,
             tailBshLength = 0, tailBsLength = 0;
};

struct LayerNormTiling {
    uint32_t bLength = 0, sLength = 0, hLength = 0, originalHLength = 0, inputXSize = 0, meanVarSize = 0;
    uint32_t steps[19] = {};
    float lastDimValueBack = 0;
};

struct LayerNormSeparateTiling {
    uint32_t aLength = 0, rLength = 0;
    uint32_t steps[24] = {};
};

struct DeepNormTiling : LayerNormTiling {};

struct LayerNormGradTiling {
    uint32_t stackBufferSize = 0, bLength = 0, sLength = 0, hLength = 0, originalHLength = 0;
    uint32_t steps[25] = {};
};

struct LayerNormGradBetaTiling {
    uint32_t stackBufferSize = 0, bLength = 0, sLength = 0, hLength = 0, originalHLength = 0;
    uint32_t steps[15] = {};
};

struct UnPadTiling {
    uint32_t srcHeight = 0, srcWidth = 0;
    uint32_t steps[6] = {};
};

struct PadTiling {
    uint32_t srcHeight = 0, srcWidth = 0, srcOriWidth = 0;
    uint32_t steps[23] = {};
};

struct LogSoftMaxTiling : SoftMaxTiling {};

struct TopkTiling {
    uint32_t steps[28] = {};
};

}  // namespace AscendC::tiling

using AscendC::tiling::DeepNormTiling;
using AscendC::tiling::LayerNormGradBetaTiling;
using AscendC::tiling::LayerNormGradTiling;
using AscendC::tiling::LayerNormSeparateTiling;
using AscendC::tiling::LayerNormTiling;
using AscendC::tiling::LogSoftMaxTiling;
using AscendC::tiling::PadTiling;
using AscendC::tiling::RmsNormTiling;
using AscendC::tiling::SoftMaxTiling;
using AscendC::tiling::TopkTiling;
using AscendC::tiling::UnPadTiling;
