// The vendor's high-level functions of whole rows and matrices.
#pragma once

#include "library.h"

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

}  // namespace AscendC
