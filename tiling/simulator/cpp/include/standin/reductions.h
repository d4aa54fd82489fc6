// Reductions of each repeat, of each block and of each pair.
#pragma once

#include "tensors.h"

namespace AscendC {

template <class T, bool isSetMask = true>
void WholeReduceSum(standin::Local<T> dst, standin::Local<T> src, standin::Mask mask, int32_t repeats,
                    int32_t dstRepeat, int32_t srcBlock, int32_t srcRepeat, STANDIN_SITE) {
    standin::reduce_parts(site, "WholeReduceSum", dst.at, dstRepeat, {src.at, srcBlock, srcRepeat},
                          {mask, repeats, isSetMask});
}

#define STANDIN_WHOLE_EXTREME(Name)                                                              \
    template <class T, bool isSetMask = true>                                                    \
    void Name(standin::Local<T> dst, standin::Local<T> src, standin::Mask mask, int32_t repeats, \
              int32_t dstRepeat, int32_t srcBlock, int32_t srcRepeat,                            \
              ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX, STANDIN_SITE) {                \
        standin::reduce_parts(site, #Name, dst.at, dstRepeat, {src.at, srcBlock, srcRepeat},     \
                              {mask, repeats, isSetMask}, order);                                \
    }
STANDIN_WHOLE_EXTREME(WholeReduceMax)
STANDIN_WHOLE_EXTREME(WholeReduceMin)
#undef STANDIN_WHOLE_EXTREME

// These take the repeats before the mask.
#define STANDIN_PARTS(Name)                                                                      \
    template <class T, bool isSetMask = true>                                                    \
    void Name(standin::Local<T> dst, standin::Local<T> src, int32_t repeats, standin::Mask mask, \
              int32_t dstRepeat, int32_t srcBlock, int32_t srcRepeat, STANDIN_SITE) {            \
        standin::reduce_parts(site, #Name, dst.at, dstRepeat, {src.at, srcBlock, srcRepeat},     \
                              {mask, repeats, isSetMask});                                       \
    }
STANDIN_PARTS(BlockReduceSum)
STANDIN_PARTS(BlockReduceMax)
STANDIN_PARTS(BlockReduceMin)
STANDIN_PARTS(PairReduceSum)
#undef STANDIN_PARTS

}  // namespace AscendC
