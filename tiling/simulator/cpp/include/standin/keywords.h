// The keywords, built-in names and macros that the vendor's compiler supplies.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>

// The engine finds a source's entries by this attribute, which changes nothing in them.
#define __global__ __attribute__((no_icf))
#define __aicore__
#define __vector__
#define __gm__
#define __ubuf__
#define __forceinline__ inline
#define GM_ADDR uint8_t*

// The guards that keep <<<...>>> launches out of a CPU build.
#ifndef ASCENDC_CPU_DEBUG
#define ASCENDC_CPU_DEBUG 1
#endif
#ifndef __CCE_KT_TEST__
#define __CCE_KT_TEST__ 1
#endif

#ifndef __NPU_ARCH__
#define __NPU_ARCH__ 2201
#endif
#if __NPU_ARCH__ == 1001
#define __CCE_AICORE__ 100
#elif __NPU_ARCH__ == 2002
#define __CCE_AICORE__ 200
#elif __NPU_ARCH__ == 2201
#define __CCE_AICORE__ 220
#elif __NPU_ARCH__ == 3002
#define __CCE_AICORE__ 300
#else
#define __CCE_AICORE__ 310
#endif

#define ASCEND_IS_AIV constexpr(true)
#define ASCEND_IS_AIC constexpr(false)
#define KERNEL_TASK_TYPE_DEFAULT(type)
#define KERNEL_TASK_TYPE(key, type)
#define likely(x) (x)
#define unlikely(x) (x)

// A device build drops these two.
#define ASSERT(...)
#define ASCENDC_ASSERT(...)

// The values that ORIG_DTYPE_X and its like take.
#define DT_FLOAT 0
#define DT_FLOAT16 1
#define DT_INT8 2
#define DT_INT32 3
#define DT_UINT8 4
#define DT_INT16 6
#define DT_UINT16 7
#define DT_UINT32 8
#define DT_INT64 9
#define DT_UINT64 10
#define DT_DOUBLE 11
#define DT_BOOL 12
#define DT_COMPLEX64 16
#define DT_COMPLEX128 17
#define DT_BF16 27
#define DT_COMPLEX32 33

enum pipe_t { PIPE_S, PIPE_V, PIPE_M, PIPE_MTE1, PIPE_MTE2, PIPE_MTE3, PIPE_ALL, PIPE_FIX };
enum event_t : int { EVENT_ID0, EVENT_ID1, EVENT_ID2, EVENT_ID3, EVENT_ID4, EVENT_ID5, EVENT_ID6, EVENT_ID7 };

namespace AscendC {

template <class T, class U>
struct IsSameType : std::is_same<T, U> {};

template <class T>
using PrimT = T;

namespace Std {
using std::conditional, std::conditional_t, std::enable_if, std::enable_if_t, std::false_type, std::true_type;
using std::is_floating_point, std::is_integral, std::is_same, std::is_same_v;

template <class T>
constexpr T min(T a, T b) {
    return b < a ? b : a;
}

template <class T>
constexpr T max(T a, T b) {
    return a < b ? b : a;
}
}  // namespace Std

}  // namespace AscendC
