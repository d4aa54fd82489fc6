// Transposes of 16 blocks at a time.
#pragma once

#include "tensors.h"

namespace AscendC {

constexpr int NCHW_CONV_ADDR_LIST_SIZE = 16;

template <class T>
void TransDataTo5HD(const LocalTensor<T> (&dst)[16], const LocalTensor<T> (&src)[16],
                    const TransDataTo5HDParams& p, STANDIN_SITE) {
    standin::Ub to[16], from[16];
    for (int i = 0; i < 16; ++i) to[i] = dst[i].at, from[i] = src[i].at;
    standin::transpose_blocks(site, "TransDataTo5HD", to, from, p);
}

template <class T>
void TransDataTo5HD(uint64_t dst[16], uint64_t src[16], const TransDataTo5HDParams& p, STANDIN_SITE) {
    standin::Ub to[16], from[16];
    for (int i = 0; i < 16; ++i) {
        to[i] = standin::ub_at(site, dst[i], standin::type_of<T>);
        from[i] = standin::ub_at(site, src[i], standin::type_of<T>);
    }
    standin::transpose_blocks(site, "TransDataTo5HD", to, from, p);
}

template <class T>
void TransDataTo5HD(standin::Local<uint64_t> dst, standin::Local<uint64_t> src, const TransDataTo5HDParams& p,
                    STANDIN_SITE) {
    uint64_t to[16], from[16];
    standin::read_addresses(site, dst.at, to), standin::read_addresses(site, src.at, from);
    TransDataTo5HD<T>(to, from, p, site);
}

template <class T>
void Transpose(standin::Local<T> dst, standin::Local<T> src, STANDIN_SITE) {
    standin::Ub to[16], from[16];
    for (int i = 0; i < 16; ++i) to[i] = dst[16 * i].at, from[i] = src[16 * i].at;
    standin::transpose_blocks(site, "Transpose", to, from, {});
}

enum class TransposeType : uint8_t {
    TRANSPOSE_TYPE_NONE,
    TRANSPOSE_ND2ND_B16 = 10,
    TRANSPOSE_NCHW2NHWC,
    TRANSPOSE_NHWC2NCHW
};

struct TransposeParamsExt {
    uint16_t nSize = 0, cSize = 0, hSize = 0, wSize = 0;
    TransposeType transposeType = TransposeType::TRANSPOSE_ND2ND_B16;
};

template <class T>
void Transpose(standin::Local<T> dst, standin::Local<T> src, standin::Local<uint8_t>,
               const TransposeParamsExt& p, STANDIN_SITE) {
    if (p.transposeType == TransposeType::TRANSPOSE_ND2ND_B16) return Transpose(dst, src, site);
    double plane = p.hSize * p.wSize, channels = p.cSize;
    bool forward = p.transposeType == TransposeType::TRANSPOSE_NCHW2NHWC;
    standin::composite(site, "Transpose", {dst.at, src.at},
                       {double(p.nSize), forward ? channels : plane, forward ? plane : channels});
}

}  // namespace AscendC
