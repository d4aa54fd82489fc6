// The vendor's high-level functions. Here each is one exact operation; on the chip it is a polynomial.
#pragma once

#include "tensors.h"

namespace AscendC {

#define STANDIN_COUNTED(Name)                                                               \
    template <class T, bool isReuseSource = false>                                          \
    void Name(standin::Local<T> dst, standin::Local<T> src, uint32_t count, STANDIN_SITE) { \
        standin::library(site, #Name, dst.at, {src.at}, nullptr, int32_t(count));           \
    }

#define STANDIN_WITH_TEMPORARY(Name)                                                           \
    STANDIN_COUNTED(Name)                                                                      \
    template <class T, bool isReuseSource = false>                                             \
    void Name(standin::Local<T> dst, standin::Local<T> src, standin::Local<uint8_t> temporary, \
              uint32_t count, STANDIN_SITE) {                                                  \
        standin::library(site, #Name, dst.at, {src.at}, &temporary.at, int32_t(count));        \
    }

#define STANDIN_WHOLE(Name)                                                 \
    template <class T, bool isReuseSource = false>                          \
    void Name(standin::Local<T> dst, standin::Local<T> src, STANDIN_SITE) { \
        Name(dst, src, src.GetSize(), site);                                \
    }

#define STANDIN_EVERY_FORM(Name)                                                               \
    STANDIN_WITH_TEMPORARY(Name)                                                               \
    STANDIN_WHOLE(Name)                                                                        \
    template <class T, bool isReuseSource = false>                                             \
    void Name(standin::Local<T> dst, standin::Local<T> src, standin::Local<uint8_t> temporary, \
              STANDIN_SITE) {                                                                  \
        Name(dst, src, temporary, src.GetSize(), site);                                        \
    }

STANDIN_COUNTED(Log)
STANDIN_WHOLE(Log)
STANDIN_WITH_TEMPORARY(Ceil)
STANDIN_WITH_TEMPORARY(Floor)
STANDIN_WITH_TEMPORARY(Round)
STANDIN_EVERY_FORM(Atan)
STANDIN_EVERY_FORM(Cos)
STANDIN_EVERY_FORM(Erf)
STANDIN_EVERY_FORM(Sigmoid)
STANDIN_EVERY_FORM(Sign)
STANDIN_EVERY_FORM(Sin)
STANDIN_EVERY_FORM(Tan)
STANDIN_EVERY_FORM(Tanh)
STANDIN_EVERY_FORM(Trunc)
#undef STANDIN_COUNTED
#undef STANDIN_WITH_TEMPORARY
#undef STANDIN_WHOLE
#undef STANDIN_EVERY_FORM

template <class T, int32_t rank, int32_t axis, bool isReuseSource = false>
void Broadcast(standin::Local<T> dst, standin::Local<T> src, const uint32_t dstShape[], const uint32_t[],
               STANDIN_SITE) {
    static_assert((rank == 1 || rank == 2) && 0 <= axis && axis < rank,
                  "Broadcast takes one axis of rank 1 or 2");
    standin::broadcast(site, dst.at, src.at, rank == 2 ? dstShape[0] : 1, dstShape[rank - 1],
                       axis == rank - 1);
}

template <class T, int32_t rank, int32_t axis, bool isReuseSource = false>
void Broadcast(standin::Local<T> dst, standin::Local<T> src, const uint32_t dstShape[],
               const uint32_t srcShape[], LocalTensor<uint8_t>&, STANDIN_SITE) {
    Broadcast<T, rank, axis>(dst, src, dstShape, srcShape, site);
}

template <class T>
void Fill(GlobalTensor<T>& dst, uint64_t count, T value, STANDIN_SITE) {
    standin::fill(site, dst.at, count, standin::to_bits(value));
}

template <class T>
void InitGlobalMemory(GlobalTensor<T>& dst, uint64_t count, T value, STANDIN_SITE) {
    Fill(dst, count, value, site);
}

}  // namespace AscendC
