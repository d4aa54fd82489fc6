// Instructions that compare elements, choose among them or put them in order.
#pragma once

#include "arithmetic.h"

namespace AscendC {

template <class T, class U>
void Compare(standin::Local<U> dst, standin::Local<T> src0, standin::Local<T> src1, CMPMODE mode,
             uint32_t count, STANDIN_SITE) {
    standin::lanewise(site, "Compare", dst.at, {src0.at, src1.at}, int32_t(count), int(mode));
}

template <class T, class U, bool isSetMask = true>
void Compare(standin::Local<U> dst, standin::Local<T> src0, standin::Local<T> src1, CMPMODE mode,
             standin::Mask mask, standin::Byte repeats, const BinaryRepeatParams& p, STANDIN_SITE) {
    standin::lanewise(site, "Compare", dst.at, {STANDIN_STRIDED(src0), STANDIN_STRIDED(src1)},
                      {mask, repeats, isSetMask}, int(mode));
}

#define STANDIN_COMPARE_SCALAR(Name)                                                                  \
    template <class T, class U>                                                                       \
    void Name(standin::Local<U> dst, standin::Local<T> src, standin::Scalar<T> value, CMPMODE mode,   \
              uint32_t count, STANDIN_SITE) {                                                         \
        standin::lanewise(site, "Compares", dst.at, {src.at, standin::scalar(value)}, int32_t(count), \
                          int(mode));                                                                 \
    }                                                                                                 \
    template <class T, class U, bool isSetMask = true>                                                \
    void Name(standin::Local<U> dst, standin::Local<T> src, standin::Scalar<T> value, CMPMODE mode,   \
              standin::Mask mask, standin::Byte repeats, const UnaryRepeatParams& p, STANDIN_SITE) {  \
        standin::lanewise(site, "Compares", dst.at, {STANDIN_STRIDED(src), standin::scalar(value)},   \
                          {mask, repeats, isSetMask}, int(mode));                                     \
    }
STANDIN_COMPARE_SCALAR(Compares)
STANDIN_COMPARE_SCALAR(CompareScalar)
#undef STANDIN_COMPARE_SCALAR

template <class T, class U>
void Select(standin::Local<T> dst, standin::Local<U> bits, standin::Local<T> src0, standin::Local<T> src1,
            SELMODE mode, uint32_t count, STANDIN_SITE) {
    standin::lanewise(site, "Select", dst.at, {bits.at, src0.at, src1.at}, int32_t(count), int(mode));
}

template <class T, class U>
void Select(standin::Local<T> dst, standin::Local<U> bits, standin::Local<T> src0, standin::Same<T> value,
            SELMODE mode, uint32_t count, STANDIN_SITE) {
    standin::lanewise(site, "Select", dst.at, {bits.at, src0.at, standin::scalar(value)}, int32_t(count),
                      int(mode));
}

template <class T, class U, bool isSetMask = true>
void Select(standin::Local<T> dst, standin::Local<U> bits, standin::Local<T> src0, standin::Local<T> src1,
            SELMODE mode, standin::Mask mask, standin::Byte repeats, const BinaryRepeatParams& p,
            STANDIN_SITE) {
    standin::lanewise(site, "Select", STANDIN_STRIDED(dst),
                      {bits.at, STANDIN_STRIDED(src0), STANDIN_STRIDED(src1)}, {mask, repeats, isSetMask},
                      int(mode));
}

template <class T, class U, bool isSetMask = true>
void Select(standin::Local<T> dst, standin::Local<U> bits, standin::Local<T> src0, standin::Same<T> value,
            SELMODE mode, standin::Mask mask, standin::Byte repeats, const BinaryRepeatParams& p,
            STANDIN_SITE) {
    standin::lanewise(site, "Select", STANDIN_STRIDED(dst),
                      {bits.at, STANDIN_STRIDED(src0), standin::scalar(value)}, {mask, repeats, isSetMask},
                      int(mode));
}

// These keep one repeat's bits in a register.
template <class T, bool isSetMask = true>
void Compare(standin::Local<T> src0, standin::Local<T> src1, CMPMODE mode, standin::Mask mask,
             const BinaryRepeatParams& p, STANDIN_SITE) {
    standin::lanewise(site, "Compare", standin::compare_register(standin::Type::uint8_),
                      {STANDIN_STRIDED(src0), STANDIN_STRIDED(src1)}, {mask, 1, isSetMask}, int(mode));
}

template <class T>
void GetCmpMask(standin::Local<T> dst, STANDIN_SITE) {
    standin::copy_compare_register(site, dst.at, false);
}

template <class T>
void SetCmpMask(standin::Local<T> src, STANDIN_SITE) {
    standin::copy_compare_register(site, src.at, true);
}

// In mode 2 the register holds the address of the bits.
template <class T, SELMODE mode>
void Select(standin::Local<T> dst, standin::Local<T> src0, standin::Local<T> src1, standin::Byte repeats,
            const BinaryRepeatParams& p, STANDIN_SITE) {
    standin::Ub bits = standin::compare_register(standin::Type::uint8_);
    if (mode != SELMODE::VSEL_CMPMASK_SPR)
        bits = standin::ub_at(site, standin::compare_register_bits(), bits.type);
    standin::lanewise(site, "Select", STANDIN_STRIDED(dst),
                      {bits, STANDIN_STRIDED(src0), STANDIN_STRIDED(src1)}, {uint64_t(0), repeats, false},
                      int(mode));
}

// Here it holds the scalar.
template <class T, class U>
void Select(standin::Local<T> dst, standin::Local<U> bits, standin::Local<T> src0, standin::Byte repeats,
            const BinaryRepeatParams& p, STANDIN_SITE) {
    Select<T, U, false>(dst, bits, src0, standin::from_bits<T>(standin::compare_register_bits()),
                        SELMODE::VSEL_TENSOR_SCALAR_MODE, MASK_PLACEHOLDER, repeats.value, p, site);
}

template <class T, GatherMaskMode = GatherMaskMode::VERSION_V2>
void GatherMask(standin::Local<T> dst, standin::Local<T> src, uint8_t pattern, bool counter, uint32_t mask,
                const GatherMaskParams& p, uint64_t& kept, STANDIN_SITE) {
    kept = standin::gather_mask(site, dst.at, src.at, standin::scalar(pattern), counter, mask, p);
}

template <class T, class U, GatherMaskMode = GatherMaskMode::VERSION_V2>
void GatherMask(standin::Local<T> dst, standin::Local<T> src, standin::Local<U> pattern, bool counter,
                uint32_t mask, const GatherMaskParams& p, uint64_t& kept, STANDIN_SITE) {
    kept = standin::gather_mask(site, dst.at, src.at, pattern.at, counter, mask, p);
}

template <class T>
void Gather(standin::Local<T> dst, standin::Local<T> src, standin::Local<uint32_t> offsets, uint32_t base,
            uint32_t count, STANDIN_SITE) {
    standin::gather(site, dst.at, src.at, offsets.at, base, int32_t(count));
}

template <class T>
void Gather(standin::Local<T> dst, standin::Local<T> src, standin::Local<uint32_t> offsets, uint32_t base,
            standin::Mask mask, standin::Byte repeats, uint16_t dstRepeat, STANDIN_SITE) {
    standin::gather(site, {dst.at, 1, dstRepeat}, src.at, offsets.at, base, {mask, repeats, true});
}

template <class T>
void Gatherb(standin::Local<T> dst, standin::Local<T> src, standin::Local<uint32_t> offsets,
             standin::Byte repeats, const GatherRepeatParams& p, STANDIN_SITE) {
    standin::gather_blocks(site, STANDIN_STRIDED(dst), src.at, offsets.at, repeats);
}

template <class T>
void Scatter(standin::Local<T> dst, standin::Local<T> src, standin::Local<uint32_t> offsets, uint32_t base,
             uint32_t count, STANDIN_SITE) {
    standin::scatter(site, dst.at, src.at, offsets.at, base, int32_t(count));
}

template <class T>
void Scatter(standin::Local<T> dst, standin::Local<T> src, standin::Local<uint32_t> offsets, uint32_t base,
             standin::Mask mask, standin::Byte repeats, standin::Byte srcRepeat, STANDIN_SITE) {
    standin::scatter(site, dst.at, {src.at, 1, srcRepeat}, offsets.at, base, {mask, repeats, true});
}

template <class T>
void Brcb(standin::Local<T> dst, standin::Local<T> src, standin::Byte repeats, const BrcbRepeatParams& p,
          STANDIN_SITE) {
    standin::spread(site, STANDIN_STRIDED(dst), src.at, repeats);
}

// From arch 2201 on, Sort takes its scores as they are, so Concat only passes the tensor on.
template <class T>
void Concat(LocalTensor<T>& concat, standin::Local<T> src, standin::Local<T>, int32_t) {
    concat = src;
}

template <class T>
void Sort32(standin::Local<T> dst, standin::Local<T> scores, standin::Local<uint32_t> indices,
            int32_t repeats, STANDIN_SITE) {
    standin::sort(site, "Sort32", dst.at, scores.at, indices.at, repeats, false);
}

template <class T>
struct MrgSortSrcList {
    MrgSortSrcList() {}
    MrgSortSrcList(standin::Local<T> a, standin::Local<T> b, standin::Local<T> c, standin::Local<T> d)
        : src1(a), src2(b), src3(c), src4(d) {}
    LocalTensor<T> src1, src2, src3, src4;
};

template <class T>
void MrgSort(standin::Local<T> dst, const MrgSortSrcList<T>& src, const MrgSort4Info& params, STANDIN_SITE) {
    standin::merge(site, dst.at, {src.src1.at, src.src2.at, src.src3.at, src.src4.at}, params);
}

template <class T, bool stopsEarly = false>
void MrgSort(standin::Local<T> dst, const MrgSortSrcList<T>& src, const uint16_t lengths[4],
             uint32_t (&taken)[4], uint16_t validBit, int32_t repeats, STANDIN_SITE) {
    MrgSort(dst, src, MrgSort4Info(lengths, stopsEarly, validBit, repeats), site);
    uint16_t counts[4];
    standin::last_merged(counts);
    for (int i = 0; stopsEarly && i < 4; ++i) taken[i] = counts[i];
}

inline void GetMrgSortResult(uint16_t& first, uint16_t& second, uint16_t& third, uint16_t& fourth) {
    uint16_t counts[4];
    standin::last_merged(counts);
    first = counts[0], second = counts[1], third = counts[2], fourth = counts[3];
}

template <class T, bool isFullSort>
void Sort(standin::Local<T> dst, standin::Local<T> scores, standin::Local<uint32_t> indices,
          standin::Local<T>, int32_t repeats, STANDIN_SITE) {
    standin::sort(site, "Sort", dst.at, scores.at, indices.at, repeats, isFullSort);
}

template <class T>
void Extract(standin::Local<T> scores, standin::Local<uint32_t> indices, standin::Local<T> sorted,
             int32_t repeats, STANDIN_SITE) {
    standin::extract(site, scores.at, indices.at, sorted.at, repeats);
}

template <class T>
uint32_t GetSortLen(uint32_t count) {
    return count * 8 / sizeof(T);
}

template <class T>
uint32_t GetSortOffset(uint32_t offset) {
    return GetSortLen<T>(offset);
}

}  // namespace AscendC
