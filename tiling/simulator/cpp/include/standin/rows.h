// The vendor's high-level functions of whole rows and matrices.
#pragma once

#include "library.h"
#include "row_tilings.h"

namespace AscendC {

template <class T, int32_t rank, int32_t axis, bool isReuseSource = false>
void Broadcast(standin::Local<T> dst, standin::Local<T> src, const uint32_t dstShape[],
               const uint32_t srcShape[], STANDIN_SITE) {
    static_assert((rank == 1 || rank == 2) && 0 <= axis && axis < rank,
                  "Broadcast takes one axis of rank 1 or 2");
    int64_t rows = rank == 2 ? dstShape[0] : 1, columns = dstShape[rank - 1];
    if (srcShape[axis] == dstShape[axis]) standin::broadcast(site, dst.at, src.at, rows * columns, 1, true);
    else if (srcShape[0] == 1 && srcShape[rank - 1] == 1)
        standin::broadcast(site, dst.at, src.at, 1, rows * columns, true);
    else standin::broadcast(site, dst.at, src.at, rows, columns, axis == rank - 1);
}

template <class T, int32_t rank, int32_t axis, bool isReuseSource = false>
void Broadcast(standin::Local<T> dst, standin::Local<T> src, const uint32_t dstShape[],
               const uint32_t srcShape[], standin::Temporary, STANDIN_SITE) {
    Broadcast<T, rank, axis>(dst, src, dstShape, srcShape, site);
}

template <class T, int32_t rank, int32_t axis, bool isReuseSource = false>
void BroadCast(standin::Local<T> dst, standin::Local<T> src, const uint32_t dstShape[],
               const uint32_t srcShape[], standin::Temporary = {}, STANDIN_SITE) {
    Broadcast<T, rank, axis>(dst, src, dstShape, srcShape, site);
}

struct SoftMaxShapeInfo {
    uint32_t srcM = 0, srcK = 0, oriSrcM = 0, oriSrcK = 0;
};
enum class SoftmaxMode { SOFTMAX_NORMAL, SOFTMAX_OUTPUT_WITHOUT_BRC };
struct SoftmaxConfig {
    bool isCheckTiling = true;
    uint32_t oriSrcM = 0, oriSrcK = 0;
    SoftmaxMode mode = SoftmaxMode::SOFTMAX_NORMAL;
};
inline constexpr SoftmaxConfig SOFTMAX_DEFAULT_CFG;

// Rows of `inner` elements, of which the first `n` count.
struct SumParams {
    uint32_t outter = 1, inner = 0, n = 0;
};
using MeanParams = SumParams;
struct TopKInfo {
    int32_t outter = 1, inner = 0, n = 0;
};
enum class TopKMode { TOPK_NORMAL, TOPK_NSMALL };

struct CumSumInfo {
    uint32_t outter = 0, inner = 0;
};
enum class CumSumAlgorithm { CUMSUM_ALGORITHM_LINEBYLINE, CUMSUM_ALGORITHM_SKLANSKY };
struct CumSumConfig {
    bool isLastAxis = true, isReuseSource = false, outputLastRow = false;
    CumSumAlgorithm algorithm = CumSumAlgorithm::CUMSUM_ALGORITHM_LINEBYLINE;
};
inline constexpr CumSumConfig defaultCumSumConfig{true, false, true};

struct SelectWithBytesMaskShapeInfo {
    uint32_t firstAxis = 0, srcLastAxis = 0, maskLastAxis = 0;
};
using DropOutShapeInfo = SelectWithBytesMaskShapeInfo;

struct PadParams {
    uint16_t leftPad = 0, rightPad = 0;
    int32_t padValue = 0;
};
struct UnPadParams {
    uint16_t leftPad = 0, rightPad = 0;
};

struct DequantParams {
    uint32_t m = 0, n = 0, calCount = 0;
};

struct AntiQuantShapeInfo {
    uint32_t offsetHeight = 0, offsetWidth = 0, scaleHeight = 0, scaleWidth = 0;
};

// R is the axis that is reduced, and A the one that stays.
namespace Pattern::Reduce {
struct AR {};
struct RA {};
}  // namespace Pattern::Reduce

}  // namespace AscendC

namespace standin {

// The rows come from the argument, or else from the tensor's own shape, or else from the tiling.
template <class T>
void softmax(Site site, const char* name, std::initializer_list<Ub> tensors, Local<T> src,
             const SoftMaxTiling& tiling, AscendC::SoftMaxShapeInfo info, bool option = false,
             bool is_nz = false, AscendC::SoftmaxConfig config = {}) {
    if (is_nz || config.mode != AscendC::SoftmaxMode::SOFTMAX_NORMAL)
        not_modelled(site, "a softmax in another layout");
    AscendC::ShapeInfo shape = src.GetShapeInfo();
    if (int last = shape.shapeDim - 1; !info.srcK && last >= 0) {
        info = {1, shape.shape[last], 0, shape.originalShape[shape.originalShapeDim - 1]};
        while (last--) info.srcM *= shape.shape[last];
    }
    if (!info.srcK) info = {tiling.srcM, tiling.srcK, 0, tiling.srcK};
    composite(site, name, tensors,
              {double(info.srcM), double(info.srcK), double(info.oriSrcK), double(option)});
}

// The source is [k, n], or [n, k] if it is transposed. Groups of elements along k share a scale.
template <class From, class To>
void antiquantise(Site site, Local<To> dst, Local<From> src, Ub offsets, Ub scales, int64_t scale_count,
                  double offset, double scale, int64_t k, bool is_transposed) {
    if (std::is_same_v<From, int4b_t>) not_modelled(site, "AscendAntiQuant of int4b_t");
    double n = k ? src.GetSize() / k : 0, columns = scale_count ? n : 1,
           groups = scale_count && n ? scale_count / int64_t(n) : 1;
    std::initializer_list<Ub> tensors = {dst.at, src.at, offsets, scales};
    if (is_transposed)
        composite(site, "AscendAntiQuant", tensors, {n, double(k), columns, groups, offset, scale});
    else composite(site, "AscendAntiQuant", tensors, {double(k), n, groups, columns, offset, scale});
}

}  // namespace standin

namespace AscendC {

// Each function has a form with a temporary, which stands where these macros have their arguments.
#define STANDIN_BOTH_FORMS(Functions) Functions() Functions(standin::Temporary, )
#define STANDIN_SOFTMAX_SHAPE const SoftMaxTiling &tiling, const SoftMaxShapeInfo &info = {}, STANDIN_SITE

// clang-format off
#define STANDIN_SOFTMAXES(...) \
    template <class T, auto...> \
    void SoftMax(standin::Local<T> dst, standin::Local<T> src, __VA_ARGS__ STANDIN_SOFTMAX_SHAPE) { \
        standin::softmax(site, "SoftMax", {dst.at, {}, {}, src.at}, src, tiling, info); \
    } \
    template <class T, bool = false, bool = false, bool isNz = false, SoftmaxConfig config = SoftmaxConfig{}, class U> \
    void SoftMax(standin::Local<T> dst, standin::Local<U> sum, standin::Local<U> max, standin::Local<T> src, \
                 __VA_ARGS__ STANDIN_SOFTMAX_SHAPE) { \
        standin::softmax(site, "SoftMax", {dst.at, sum.at, max.at, src.at}, src, tiling, info, false, isNz, config); \
    } \
    template <class T, bool = false, bool isNz = false> \
    void LogSoftMax(standin::Local<T> dst, standin::Local<T> sum, standin::Local<T> max, standin::Local<T> src, \
                    __VA_ARGS__ STANDIN_SOFTMAX_SHAPE) { \
        standin::softmax(site, "LogSoftMax", {dst.at, sum.at, max.at, src.at}, src, tiling, info, true, isNz); \
    } \
    template <class T, bool = false, bool = false, bool isNz = false, SoftmaxConfig config = SoftmaxConfig{}, class U> \
    void SimpleSoftMax(standin::Local<T> dst, standin::Local<U> sum, standin::Local<U> max, standin::Local<T> src, \
                       __VA_ARGS__ STANDIN_SOFTMAX_SHAPE) { \
        standin::softmax(site, "SimpleSoftMax", {dst.at, sum.at, max.at, src.at}, src, tiling, info, false, isNz, config); \
    } \
    template <class T, bool updates = false, bool = false, bool = false, bool isNz = false, \
              SoftmaxConfig config = SoftmaxConfig{}, class U> \
    void SoftmaxFlashV2(standin::Local<T> dst, standin::Local<U> sum, standin::Local<U> max, standin::Local<T> src, \
                        standin::Local<T> factor, standin::Local<U> oldSum, standin::Local<U> oldMax, \
                        __VA_ARGS__ STANDIN_SOFTMAX_SHAPE) { \
        standin::softmax(site, "SoftmaxFlashV2", {dst.at, sum.at, max.at, src.at, factor.at, oldSum.at, oldMax.at}, \
                         src, tiling, info, updates, isNz, config); \
    } \
    template <class T, bool = false, bool isNz = false> \
    void SoftmaxGrad(standin::Local<T> dst, standin::Local<T> grad, standin::Local<T> src, __VA_ARGS__ \
                     const SoftMaxTiling& tiling, bool isFront = false, const SoftMaxShapeInfo& info = {}, STANDIN_SITE) { \
        standin::softmax(site, "SoftmaxGrad", {dst.at, grad.at, src.at}, src, tiling, info, isFront, isNz); \
    } \
    template <class T, bool = false, bool isNz = false> \
    void SoftmaxGradFront(standin::Local<T> dst, standin::Local<T> grad, standin::Local<T> src, \
                          __VA_ARGS__ STANDIN_SOFTMAX_SHAPE) { \
        standin::softmax(site, "SoftmaxGrad", {dst.at, grad.at, src.at}, src, tiling, info, true, isNz); \
    }

#define STANDIN_PATTERN(Name, ...) \
    template <class T, class Axes, bool = false> \
    void Name(standin::Local<T> dst, standin::Local<T> src, __VA_ARGS__ const uint32_t shape[], bool isPadded, \
              STANDIN_SITE) { \
        uint32_t block = isPadded || __NPU_ARCH__ != 3510 ? ONE_BLK_SIZE / sizeof(T) : 1; \
        standin::composite(site, #Name, {dst.at, src.at}, {1.0 * shape[0], 1.0 * ((shape[1] + block - 1) / block * block), \
                           1.0 * shape[1], 1.0 * std::is_same_v<Axes, Pattern::Reduce::RA>}); \
    }

#define STANDIN_REDUCTIONS(...) \
    STANDIN_PATTERN(ReduceSum, __VA_ARGS__) STANDIN_PATTERN(ReduceMean, __VA_ARGS__) \
    STANDIN_PATTERN(ReduceMax, __VA_ARGS__) STANDIN_PATTERN(ReduceMin, __VA_ARGS__) \
    STANDIN_PATTERN(ReduceProd, __VA_ARGS__) STANDIN_PATTERN(ReduceAny, __VA_ARGS__) \
    STANDIN_PATTERN(ReduceAll, __VA_ARGS__) \
    template <class T, auto...> \
    void Sum(standin::Local<T> dst, standin::Local<T> src, __VA_ARGS__ const SumParams& p, STANDIN_SITE) { \
        standin::composite(site, "Sum", {dst.at, src.at}, {1.0 * p.outter, 1.0 * p.inner, 1.0 * p.n, 0}); \
    } \
    template <class T, class = T, auto...> \
    void Mean(standin::Local<T> dst, standin::Local<T> src, __VA_ARGS__ const MeanParams& p, STANDIN_SITE) { \
        standin::composite(site, "Mean", {dst.at, src.at}, {1.0 * p.outter, 1.0 * p.inner, 1.0 * p.n, 0}); \
    } \
    template <class T, CumSumConfig config = defaultCumSumConfig> \
    void CumSum(standin::Local<T> dst, standin::Local<T> lastRow, standin::Local<T> src, __VA_ARGS__ \
                const CumSumInfo& p, STANDIN_SITE) { \
        standin::composite(site, "CumSum", {dst.at, config.outputLastRow ? lastRow.at : standin::Ub(), src.at}, \
                           {1.0 * p.outter, 1.0 * p.inner, 1.0 * config.isLastAxis}); \
    } \
    template <class T, bool hasIndices = false, bool hasFinished = false, auto...> \
    void TopK(standin::Local<T> values, standin::Local<int32_t> indices, standin::Local<T> src, \
              standin::Local<int32_t> labels, standin::Local<bool> finished, __VA_ARGS__ int32_t k, const TopkTiling&, \
              const TopKInfo& p, bool largest = true, STANDIN_SITE) { \
        standin::composite(site, "TopK", {values.at, indices.at, src.at, hasIndices ? labels.at : standin::Ub(), \
                           hasFinished ? finished.at : standin::Ub()}, \
                           {1.0 * p.outter, 1.0 * p.inner, 1.0 * p.n, 1.0 * k, 1.0 * largest}); \
    }

#define STANDIN_BYTES_MASK(Name, ...) \
    template <class T, class U, bool = true> \
    void Name(standin::Local<T> dst, standin::Local<T> src, standin::Same<T> value, standin::Local<U> mask, \
              __VA_ARGS__ const SelectWithBytesMaskShapeInfo& p, STANDIN_SITE) { \
        standin::composite(site, "Select", {dst.at, src.at, mask.at}, \
                           {1.0 * p.firstAxis, 1.0 * p.srcLastAxis, 1.0 * p.maskLastAxis, 0, value, 1, 0}); \
    } \
    template <class T, class U, bool = true> \
    void Name(standin::Local<T> dst, standin::Same<T> value, standin::Local<T> src, standin::Local<U> mask, \
              __VA_ARGS__ const SelectWithBytesMaskShapeInfo& p, STANDIN_SITE) { \
        standin::composite(site, "Select", {dst.at, src.at, mask.at}, \
                           {1.0 * p.firstAxis, 1.0 * p.srcLastAxis, 1.0 * p.maskLastAxis, 1, value, 1, 0}); \
    }

#define STANDIN_FILTERS(...) \
    STANDIN_BYTES_MASK(Select, __VA_ARGS__) STANDIN_BYTES_MASK(SelectWithBytesMask, __VA_ARGS__) \
    template <class T, bool = false, uint32_t mode = 0> \
    void DropOut(standin::Local<T> dst, standin::Local<T> src, standin::Local<uint8_t> mask, __VA_ARGS__ float kept, \
                 const DropOutShapeInfo& p, STANDIN_SITE) { \
        bool is_bits = mode ? mode > 2 : p.maskLastAxis < p.srcLastAxis; \
        standin::composite(site, "DropOut", {dst.at, src.at, mask.at}, \
                           {1.0 * p.firstAxis, 1.0 * p.srcLastAxis, 1.0 * p.maskLastAxis, 1, 0, 1.0 / kept, 1.0 * is_bits}); \
    } \
    template <class T> \
    void Pad(standin::Local<T> dst, standin::Local<T> src, const PadParams& p, __VA_ARGS__ const PadTiling& t, \
             STANDIN_SITE) { \
        uint32_t block = ONE_BLK_SIZE / sizeof(T), pitch = (t.srcWidth + block - 1) / block * block; \
        standin::composite(site, "Pad", {dst.at, src.at}, {1.0 * t.srcHeight, 1.0 * t.srcWidth, 1.0 * t.srcOriWidth, \
                           1.0 * pitch, t.srcWidth == pitch ? 0.0 : p.leftPad, 1.0 * p.padValue}); \
    } \
    template <class T> \
    void UnPad(standin::Local<T> dst, standin::Local<T> src, const UnPadParams& p, __VA_ARGS__ const UnPadTiling& t, \
               STANDIN_SITE) { \
        double width = t.srcWidth - p.rightPad; \
        standin::composite(site, "UnPad", {dst.at, src.at}, {1.0 * t.srcHeight, 1.0 * t.srcWidth, width, width, 0, 0}); \
    }

#define STANDIN_QUANT(scales, offsets, period, count, scale, offset, ...) \
    template <class T, auto...> \
    void AscendQuant(standin::Local<int8_t> dst, standin::Local<T> src, __VA_ARGS__, STANDIN_SITE) { \
        standin::composite(site, "AscendQuant", {dst.at, src.at, scales, offsets}, \
                           {1.0 * (count), 1.0 * (period), scale, offset}); \
    }
#define STANDIN_QUANTS(...) \
    STANDIN_QUANT({}, {}, 1, n ? n : src.GetSize(), a, b, __VA_ARGS__ float a, float b, uint32_t n = 0) \
    STANDIN_QUANT(a.at, {}, a.GetSize(), src.GetSize(), 0, b, __VA_ARGS__ standin::Local<T> a, standin::Same<T> b) \
    STANDIN_QUANT(a.at, b.at, a.GetSize(), src.GetSize(), 0, 0, __VA_ARGS__ standin::Local<T> a, standin::Local<T> b) \
    STANDIN_QUANT(a.at, {}, channels, n, 0, b, __VA_ARGS__ standin::Local<T> a, standin::Same<T> b, \
                  uint32_t channels, uint32_t n) \
    STANDIN_QUANT(a.at, b.at, channels, n, 0, 0, __VA_ARGS__ standin::Local<T> a, standin::Local<T> b, \
                  uint32_t channels, uint32_t, uint32_t n)

#define STANDIN_DEQUANTS(...) \
    template <class T, class U, auto...> \
    void AscendDequant(standin::Local<T> dst, standin::Local<int32_t> src, standin::Local<U> scales, __VA_ARGS__ \
                       DequantParams p, STANDIN_SITE) { \
        if (sizeof(U) == 8) standin::not_modelled(site, "AscendDequant with packed scales"); \
        standin::composite(site, "AscendDequant", {dst.at, src.at, scales.at}, {1.0 * p.m, 1.0 * p.n, 1.0 * p.calCount}); \
    }

#define STANDIN_ANTIQUANT(offsets, scales, count, offset, scale, ...) \
    template <class From, class To, bool isTranspose> \
    void AscendAntiQuant(standin::Local<To> dst, standin::Local<From> src, __VA_ARGS__ uint32_t k, \
                         AntiQuantShapeInfo info = {}, STANDIN_SITE) { \
        standin::antiquantise<From, To>(site, dst, src, offsets, scales, count, offset, scale, k, isTranspose); \
    }
#define STANDIN_SCALES (info.scaleHeight ? info.scaleHeight * info.scaleWidth : b.GetSize())
#define STANDIN_ANTIQUANTS(...) \
    STANDIN_ANTIQUANT(a.at, b.at, STANDIN_SCALES, 0, 1, standin::Local<To> a, standin::Local<To> b, __VA_ARGS__) \
    STANDIN_ANTIQUANT({}, b.at, STANDIN_SCALES, 0, 1, standin::Local<To> b, __VA_ARGS__) \
    STANDIN_ANTIQUANT({}, {}, 0, a, b, standin::Same<To> a, standin::Same<To> b, __VA_ARGS__) \
    STANDIN_ANTIQUANT({}, {}, 0, 0, b, standin::Same<To> b, __VA_ARGS__)

// Replaces the rows whose maximum has the bits `from`, and says whether there were any.
template <class T, class U, auto...>
bool AdjustSoftMaxRes(standin::Local<T> result, standin::Local<U> max, uint32_t from, standin::Same<T> to,
                      const SoftMaxShapeInfo& info, STANDIN_SITE) {
    bool found = false;
    standin::barrier(PIPE_ALL);
    for (uint32_t row = 0; row < info.srcM; ++row) {
        if (standin::get_value(site, max[row * ONE_BLK_SIZE / sizeof(U)].at) != from) continue;
        standin::lanewise(site, "Duplicate", result[row * info.srcK].at, {standin::scalar(to)}, info.srcK);
        found = true;
    }
    return found;
}

STANDIN_BOTH_FORMS(STANDIN_ANTIQUANTS)
STANDIN_BOTH_FORMS(STANDIN_QUANTS)
STANDIN_BOTH_FORMS(STANDIN_DEQUANTS)
STANDIN_BOTH_FORMS(STANDIN_SOFTMAXES)
STANDIN_BOTH_FORMS(STANDIN_REDUCTIONS)
STANDIN_BOTH_FORMS(STANDIN_FILTERS)
// clang-format on

}  // namespace AscendC
