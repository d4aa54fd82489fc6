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
    for (int i = 0; i < 16; ++i) to[i] = dst.GetValue(i, site), from[i] = src.GetValue(i, site);
    TransDataTo5HD<T>(to, from, p, site);
}

template <class T>
void Transpose(standin::Local<T> dst, standin::Local<T> src, STANDIN_SITE) {
    standin::Ub to[16], from[16];
    for (int i = 0; i < 16; ++i) to[i] = dst[16 * i].at, from[i] = src[16 * i].at;
    standin::transpose_blocks(site, "Transpose", to, from, {});
}

}  // namespace AscendC
