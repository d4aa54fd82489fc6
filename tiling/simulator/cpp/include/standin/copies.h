// Copies between GM and UB, and within UB.
#pragma once

#include "tensors.h"

namespace standin {

template <class T>
Pieces in_one_piece(uint32_t count) {
    return {false, 1, int64_t(count * sizeof(T)), 0, 0};
}

template <class Params>
Pieces padded_load(const Params& p) {
    return {true, p.blockCount, p.blockLen, p.srcStride, p.dstStride};
}

template <class Params>
Pieces padded_store(const Params& p) {
    return {true, p.blockCount, p.blockLen, p.dstStride, p.srcStride};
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
                  {false, p.blockCount, p.blockLen * ONE_BLK_SIZE, p.srcGap * ONE_BLK_SIZE, p.dstGap});
}

template <class T>
void DataCopy(standin::Global<T> dst, standin::Local<T> src, const DataCopyParams& p, STANDIN_SITE) {
    standin::store(site, dst.at, src.at,
                   {false, p.blockCount, p.blockLen * ONE_BLK_SIZE, p.dstGap * ONE_BLK_SIZE, p.srcGap});
}

template <class T>
void DataCopy(standin::Local<T> dst, standin::Local<T> src, const DataCopyParams& p, STANDIN_SITE) {
    standin::move(site, dst.at, src.at, p.blockCount, p.blockLen * ONE_BLK_SIZE, p.srcGap, p.dstGap);
}

template <class T>
void DataCopyPad(standin::Local<T> dst, standin::Global<T> src, const DataCopyExtParams& p,
                 const DataCopyPadExtParams<T>& pad, STANDIN_SITE) {
    standin::Padding padding{pad.isPad, pad.leftPadding, pad.rightPadding,
                             standin::to_bits(pad.paddingValue)};
    standin::load(site, dst.at, src.at, standin::padded_load(p), padding);
}

template <class T>
void DataCopyPad(standin::Local<T> dst, standin::Global<T> src, const DataCopyParams& p,
                 const DataCopyPadParams& pad, STANDIN_SITE) {
    standin::Padding padding{pad.isPad, pad.leftPadding, pad.rightPadding, pad.paddingValue};
    standin::load(site, dst.at, src.at, standin::padded_load(p), padding);
}

template <class T>
void DataCopyPad(standin::Global<T> dst, standin::Local<T> src, const DataCopyExtParams& p, STANDIN_SITE) {
    standin::store(site, dst.at, src.at, standin::padded_store(p));
}

template <class T>
void DataCopyPad(standin::Global<T> dst, standin::Local<T> src, const DataCopyParams& p, STANDIN_SITE) {
    standin::store(site, dst.at, src.at, standin::padded_store(p));
}

template <class T, bool isSetMask = true>
void Copy(standin::Local<T> dst, standin::Local<T> src, standin::Mask mask, uint8_t repeats,
          const CopyRepeatParams& p, STANDIN_SITE) {
    standin::lanewise(site, "Copy", {dst.at, p.dstStride, p.dstRepeatSize},
                      {{src.at, p.srcStride, p.srcRepeatSize}}, {mask, repeats, isSetMask});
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

inline void SetAtomicNone(STANDIN_SITE) { standin::set_atomic(site, nullptr, {}); }
inline void DisableDmaAtomic(STANDIN_SITE) { SetAtomicNone(site); }

}  // namespace AscendC
