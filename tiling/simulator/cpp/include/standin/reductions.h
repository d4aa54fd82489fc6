// Reductions of a whole tensor, of each repeat, of each block and of each pair.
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

template <class T, bool isSetMask = true>
void RepeatReduceSum(standin::Local<T> dst, standin::Local<T> src, int32_t repeats, int32_t mask, int32_t,
                     int32_t srcBlock, int32_t dstRepeat, int32_t srcRepeat, STANDIN_SITE) {
    WholeReduceSum<T, isSetMask>(dst, src, mask, repeats, dstRepeat, srcBlock, srcRepeat, site);
}

// The newer names of the same instructions.
#define STANDIN_BY_TYPE(Name, Older)                                                                    \
    template <ReduceType type, class T, class U = T, bool isSetMask = true>                             \
    void Name(standin::Local<T> dst, standin::Local<U> src, standin::Mask mask, int32_t repeats,        \
              int32_t dstRepeat, int32_t srcBlock, int32_t srcRepeat,                                   \
              ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX, STANDIN_SITE) {                       \
        const char* names[] = {Older "Sum", Older "Max", Older "Min"};                                  \
        if (type == ReduceType::SUM || Older[0] != 'W') order = ReduceOrder::ORDER_ONLY_VALUE;          \
        standin::reduce_parts(site, names[int(type)], dst.at, dstRepeat, {src.at, srcBlock, srcRepeat}, \
                              {mask, repeats, isSetMask}, order);                                       \
    }
STANDIN_BY_TYPE(ReduceRepeat, "WholeReduce")
STANDIN_BY_TYPE(ReduceDataBlock, "BlockReduce")
STANDIN_BY_TYPE(ReducePairElem, "PairReduce")
#undef STANDIN_BY_TYPE

template <class T, bool isSetMask = true>
void ReduceSum(standin::Local<T> dst, standin::Local<T> src, standin::Local<T> work, int32_t count,
               STANDIN_SITE) {
    standin::reduce(site, "ReduceSum", dst.at, src.at, work.at, count, false);
}

template <class T>
void ReduceSum(standin::Local<T> dst, standin::Local<T> src, standin::Local<T> work, standin::Mask mask,
               int32_t repeats, int32_t srcRepeat, STANDIN_SITE) {
    standin::reduce(site, "ReduceSum", dst.at, {src.at, 1, srcRepeat}, work.at, {mask, repeats, true}, false);
}

#define STANDIN_EXTREME(Name)                                                                           \
    template <class T>                                                                                  \
    void Name(standin::Local<T> dst, standin::Local<T> src, standin::Local<T> work, int32_t count,      \
              bool withIndex = false, STANDIN_SITE) {                                                   \
        standin::reduce(site, #Name, dst.at, src.at, work.at, count, withIndex);                        \
    }                                                                                                   \
    template <class T>                                                                                  \
    void Name(standin::Local<T> dst, standin::Local<T> src, standin::Local<T> work, standin::Mask mask, \
              int32_t repeats, int32_t srcRepeat, bool withIndex = false, STANDIN_SITE) {               \
        standin::reduce(site, #Name, dst.at, {src.at, 1, srcRepeat}, work.at, {mask, repeats, true},    \
                        withIndex);                                                                     \
    }
STANDIN_EXTREME(ReduceMax)
STANDIN_EXTREME(ReduceMin)
#undef STANDIN_EXTREME

// The registers in which the last reduction left its result over all repeats.
template <class T = int64_t>
T GetAccVal() {
    return standin::from_bits<T>(standin::last_reduction(false));
}

template <class T = int64_t>
T GetReduceRepeatSumSpr() {
    return GetAccVal<T>();
}

template <class T>
void GetReduceMaxMinCount(T& value) {
    value = GetAccVal<T>();
}

template <class T>
void GetReduceMaxMinCount(T& value, T& index) {
    value = GetAccVal<T>(), index = standin::from_bits<T>(standin::last_reduction(true));
}

template <class... T>
void GetReduceRepeatMaxMinSpr(T&... results) {
    GetReduceMaxMinCount(results...);
}

}  // namespace AscendC

inline int64_t get_acc_val() { return standin::last_reduction(false); }
