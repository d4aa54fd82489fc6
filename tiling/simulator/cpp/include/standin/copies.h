// Copies between GM and UB, and within UB.
#pragma once

#include "tensors.h"

namespace standin {

// The vendor's code counts by sizeof, so a count of int4b_t is one of bytes.
template <class T>
Pieces in_one_piece(uint32_t count) {
    return {false, 1, int64_t(count * sizeof(T)), 0, 0};
}

template <class Params>
Pieces padded_load(const Params& p, AscendC::PaddingMode mode) {
    return {true,
            p.blockCount,
            p.blockLen,
            p.srcStride,
            p.dstStride,
            sizeof p.blockLen,
            mode == AscendC::PaddingMode::Compact};
}

template <class Params>
Pieces padded_store(const Params& p, AscendC::PaddingMode mode) {
    return {true,
            p.blockCount,
            p.blockLen,
            p.dstStride,
            p.srcStride,
            sizeof p.blockLen,
            mode == AscendC::PaddingMode::Compact};
}

}  // namespace standin

namespace AscendC {

template <class T>
void DataCopy(standin::Local<T> dst, standin::Global<T> src, uint32_t count, STANDIN_SITE) {
    standin::load(site, dst.at, src.at, standin::in_one_piece<T>(count));
}

template <class T>
void DataCopy(standin::Global<T> dst, standin::Local<T> src, uint32_t count, STANDIN_SITE) {
    standin::store(site, dst.at, src.at, standin::in_one_piece<T>(count));
}

template <class T>
void DataCopy(standin::Local<T> dst, standin::Local<T> src, uint32_t count, STANDIN_SITE) {
    standin::move(site, dst.at, src.at, 1, count * sizeof(T), 0, 0);
}

template <class T>
void DataCopy(standin::Local<T> dst, standin::Global<T> src, const DataCopyParams& p, STANDIN_SITE) {
    standin::load(site, dst.at, src.at,
                  {false, p.blockCount, p.blockLen * ONE_BLK_SIZE, p.srcGap * ONE_BLK_SIZE, p.dstGap, 2});
}

template <class T>
void DataCopy(standin::Global<T> dst, standin::Local<T> src, const DataCopyParams& p, STANDIN_SITE) {
    standin::store(site, dst.at, src.at,
                   {false, p.blockCount, p.blockLen * ONE_BLK_SIZE, p.dstGap * ONE_BLK_SIZE, p.srcGap, 2});
}

template <class T>
void DataCopy(standin::Local<T> dst, standin::Local<T> src, const DataCopyParams& p, STANDIN_SITE) {
    standin::move(site, dst.at, src.at, p.blockCount, p.blockLen * ONE_BLK_SIZE, p.srcGap, p.dstGap);
}

template <class T, PaddingMode mode = PaddingMode::Normal>
void DataCopyPad(standin::Local<T> dst, standin::Global<T> src, const DataCopyExtParams& p,
                 const DataCopyPadExtParams<T>& pad, STANDIN_SITE) {
    standin::Padding padding{pad.isPad, pad.leftPadding, pad.rightPadding,
                             standin::to_bits(pad.paddingValue)};
    standin::load(site, dst.at, src.at, standin::padded_load(p, mode), padding);
}

template <class T, PaddingMode mode = PaddingMode::Normal>
void DataCopyPad(standin::Local<T> dst, standin::Global<T> src, const DataCopyParams& p,
                 const DataCopyPadParams& pad, STANDIN_SITE) {
    standin::Padding padding{pad.isPad, pad.leftPadding, pad.rightPadding, pad.paddingValue};
    standin::load(site, dst.at, src.at, standin::padded_load(p, mode), padding);
}

template <class T, PaddingMode mode = PaddingMode::Normal>
void DataCopyPad(standin::Global<T> dst, standin::Local<T> src, const DataCopyExtParams& p, STANDIN_SITE) {
    standin::store(site, dst.at, src.at, standin::padded_store(p, mode));
}

template <class T, PaddingMode mode = PaddingMode::Normal>
void DataCopyPad(standin::Global<T> dst, standin::Local<T> src, const DataCopyParams& p, STANDIN_SITE) {
    standin::store(site, dst.at, src.at, standin::padded_store(p, mode));
}

// The vendor's operators call these insides of DataCopyPad, to copy a type as another.
template <class T>
void DataCopyPadGm2UBImpl(T* dst, T* src, const DataCopyExtParams& p, const DataCopyPadExtParams<T>& pad,
                          STANDIN_SITE) {
    GlobalTensor<T> from;
    from.SetGlobalBuffer(src);
    DataCopyPad(LocalTensor<T>(standin::ub_at(site, uint64_t(dst), {}), 0), from, p, pad, site);
}

template <class T>
void DataCopyPadUB2GMImpl(T* dst, T* src, const DataCopyExtParams& p, STANDIN_SITE) {
    GlobalTensor<T> to;
    to.SetGlobalBuffer(dst);
    DataCopyPad(to, LocalTensor<T>(standin::ub_at(site, uint64_t(src), {}), 0), p, site);
}

template <class T, bool isSetMask = true>
void Copy(standin::Local<T> dst, standin::Local<T> src, standin::Mask mask, standin::Byte repeats,
          const CopyRepeatParams& p, STANDIN_SITE) {
    standin::lanewise(site, "Copy", {dst.at, p.dstStride, p.dstRepeatSize},
                      {{src.at, p.srcStride, p.srcRepeatSize}}, {mask, repeats, isSetMask});
}

template <class T, bool isSetMask = true>
void Copy(standin::Local<T> dst, standin::Local<T> src, uint32_t count, STANDIN_SITE) {
    standin::lanewise(site, "Copy", dst.at, {src.at}, int32_t(count));
}

// The 950 repeats each copy over two outer loops.
inline void SetLoopModePara(const LoopModeParams& p, DataCopyMVType type) {
    standin::set_loops(type == DataCopyMVType::UB_TO_OUT, p);
}
inline void ResetLoopModePara(DataCopyMVType type) { SetLoopModePara({1, 1}, type); }

// The 950's load of up to five axes, innermost first. Strides count elements.
template <uint8_t rank>
struct NdDmaLoopInfo {
    uint64_t loopSrcStride[rank] = {};
    uint32_t loopDstStride[rank] = {}, loopSize[rank] = {};
    uint8_t loopLpSize[rank] = {}, loopRpSize[rank] = {};
};

template <class T, uint8_t rank>
struct NdDmaParams {
    NdDmaLoopInfo<rank> loopInfo;
    T constantValue{};
};

struct NdDmaConfig {
    static constexpr uint16_t unsetPad = 0xffff;
    bool isNearestValueMode = false;
    uint16_t loopLpSize = unsetPad, loopRpSize = unsetPad;
    bool ascOptimize = false;
};

template <uint8_t rank>
using MultiCopyLoopInfo = NdDmaLoopInfo<rank>;
template <class T, uint8_t rank>
using MultiCopyParams = NdDmaParams<T, rank>;
using MultiCopyConfig = NdDmaConfig;
inline constexpr NdDmaConfig kDefaultNdDmaConfig, kDefaultMultiCopyConfig;
inline void NdDmaDci() {}

template <class T, uint8_t rank, const NdDmaConfig& config = kDefaultNdDmaConfig>
void DataCopy(standin::Local<T> dst, standin::Global<T> src, const NdDmaParams<T, rank>& p, STANDIN_SITE) {
    const NdDmaLoopInfo<rank>& loops = p.loopInfo;
    int64_t axes[rank][5];
    for (int i = 0; i < rank; ++i) {
        axes[i][0] = loops.loopSize[i], axes[i][1] = loops.loopSrcStride[i],
        axes[i][2] = loops.loopDstStride[i];
        axes[i][3] = config.loopLpSize == config.unsetPad ? loops.loopLpSize[i] : config.loopLpSize;
        axes[i][4] = config.loopRpSize == config.unsetPad ? loops.loopRpSize[i] : config.loopRpSize;
    }
    standin::load_strided(site, dst.at, src.at, rank, axes, standin::to_bits(p.constantValue),
                          config.isNearestValueMode);
}

template <class T>
void Fill(standin::Global<T> dst, uint64_t count, standin::Same<T> value, STANDIN_SITE) {
    standin::fill(site, dst.at, count, standin::to_bits(value));
}

template <class T>
void InitGlobalMemory(standin::Global<T> dst, uint64_t count, standin::Same<T> value, STANDIN_SITE) {
    Fill(dst, count, value, site);
}

template <class T>
void InitOutput(standin::Global<T> dst, uint32_t count, standin::Same<T> value = 0, STANDIN_SITE) {
    Fill(dst, count, value, site);
}

template <class T, TPosition = TPosition::MAX>
void SetPadValue(T value) {
    standin::set_pad_value(standin::to_bits(value));
}

template <class T>
void SetAtomicAdd(STANDIN_SITE) {
    standin::set_atomic(site, "SetAtomicAdd", standin::type_of<T>);
}

template <class T>
void SetAtomicMax(STANDIN_SITE) {
    standin::set_atomic(site, "SetAtomicMax", standin::type_of<T>);
}

template <class T>
void SetAtomicMin(STANDIN_SITE) {
    standin::set_atomic(site, "SetAtomicMin", standin::type_of<T>);
}

template <class T>
void SetAtomicType(STANDIN_SITE) {
    standin::set_atomic(site, "", standin::type_of<T>);
}

inline void SetAtomicNone(STANDIN_SITE) { standin::set_atomic(site, nullptr, {}); }
inline void DisableDmaAtomic(STANDIN_SITE) { SetAtomicNone(site); }

}  // namespace AscendC
