// Copies of a slice of a tensor, which the vendor makes as one strided copy for each row.
#pragma once

#include "copies.h"

namespace AscendC {

// One axis, innermost first. `stride` is the gap between pieces, and `burstLen` a piece's blocks.
struct SliceInfo {
    uint32_t startIndex = 0, endIndex = ONE_BLK_SIZE - 1, stride = 0, burstLen = ONE_BLK_SIZE, shapeValue = 0;
};

constexpr int32_t K_MAX_DIM = 8, K_MAX_SHAPE_DIM = 8;

}  // namespace AscendC

namespace standin {

// The element at which a row of a slice starts, or NONE past its last row.
inline int64_t slice_row(const AscendC::SliceInfo axes[], AscendC::ShapeInfo own, uint32_t rank,
                         int64_t row) {
    int64_t start = axes[0].startIndex, pitch = 1;
    for (uint32_t i = 1; i < rank; ++i) {
        int64_t step = 1 + axes[i].stride, count = (axes[i].endIndex - axes[i].startIndex + step) / step;
        pitch *= axes[0].shapeValue ? axes[i - 1].shapeValue : own.shape[i - 1];
        start += (axes[i].startIndex + row % count * step) * pitch, row /= count;
    }
    return row ? NONE : start;
}

// Calls `copy(to, from, pieces)` for each row.
template <class T, class Dst, class Src, class Copy>
void each_slice_row(const Dst& dst, const Src& src, const AscendC::SliceInfo to[],
                    const AscendC::SliceInfo from[], uint32_t rank, Copy copy) {
    constexpr bool loads = std::is_same_v<Dst, AscendC::LocalTensor<T>>;
    int64_t bytes = from[0].burstLen * AscendC::ONE_BLK_SIZE, gap = from[0].stride,
            count = (from[0].endIndex - from[0].startIndex + 1 + gap) / (bytes / sizeof(T) + gap),
            gm_gap = bytes_of<T>((loads ? from : to)[0].stride),
            ub_gap = bytes_of<T>((loads ? to : from)[0].stride) / AscendC::ONE_BLK_SIZE;
    for (int64_t row = 0, at; (at = slice_row(from, src.GetShapeInfo(), rank, row)) != NONE; ++row) {
        copy(dst[slice_row(to, dst.GetShapeInfo(), rank, row)].at, src[at].at,
             Pieces{gm_gap % AscendC::ONE_BLK_SIZE != 0, count, bytes, gm_gap, ub_gap});
    }
}

}  // namespace standin

namespace AscendC {

template <class T>
void DataCopy(standin::Local<T> dst, standin::Global<T> src, const SliceInfo to[], const SliceInfo from[],
              uint32_t rank = 1, STANDIN_SITE) {
    standin::each_slice_row<T>(dst, src, to, from, rank, [&](auto... row) { standin::load(site, row...); });
}

template <class T>
void DataCopy(standin::Global<T> dst, standin::Local<T> src, const SliceInfo to[], const SliceInfo from[],
              uint32_t rank = 1, STANDIN_SITE) {
    standin::each_slice_row<T>(dst, src, to, from, rank, [&](auto... row) { standin::store(site, row...); });
}

}  // namespace AscendC
