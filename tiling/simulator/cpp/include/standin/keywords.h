// The keywords, built-in names and macros that the vendor's compiler supplies.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>
#include <utility>

// The engine knows an entry, and one for vector cores alone, by these attributes, which change nothing.
#define __global__ __attribute__((no_icf))
#define __vector__ __attribute__((no_reorder))
#define __mix__(cube, vector)
#define __schedmode__(mode)
#define __aicore__
#define __host__
#define __host_aicore__
#define __kfc_workspace__
#define __BLOCK_LOCAL__
#define __inout_pipe__(...)
#define __sync_alias__
#define __sync_noalias__
#define __gm__
#define __ubuf__
#define __forceinline__ inline
#define GM_ADDR uint8_t*

// The guards that keep <<<...>>> launches and device-only code out of a CPU build.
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
#define __DAV_C220_VEC__ 1
#elif __NPU_ARCH__ == 3002
#define __CCE_AICORE__ 300
#else
#define __CCE_AICORE__ 310
#define __DAV_C310__ 1
#endif

#define ASCEND_IS_AIV constexpr(true)
#define ASCEND_IS_AIC constexpr(false)
#define ASCEND_IS_NOT_AIV constexpr(false)
#define ASCEND_IS_NOT_AIC constexpr(true)
#define likely(x) (x)
#define unlikely(x) (x)

// A device build drops these.
#define KERNEL_LOG(...)
#define ASCENDC_DEBUG_ASSERT(...)
#define PRELOAD(...)
#define ASSERT(...)
#define ASCENDC_ASSERT(...)

#include "codes.h"

enum pipe_t { PIPE_S, PIPE_V, PIPE_M, PIPE_MTE1, PIPE_MTE2, PIPE_MTE3, PIPE_ALL, PIPE_FIX };
enum event_t : int { EVENT_ID0, EVENT_ID1, EVENT_ID2, EVENT_ID3, EVENT_ID4, EVENT_ID5, EVENT_ID6, EVENT_ID7 };

enum KernelMetaType : uint8_t {
    KERNEL_TYPE_AIV_ONLY,
    KERNEL_TYPE_AIC_ONLY,
    KERNEL_TYPE_MIX_AIV_1_0,
    KERNEL_TYPE_MIX_AIC_1_0,
    KERNEL_TYPE_MIX_AIC_1_1,
    KERNEL_TYPE_MIX_AIC_1_2,
    KERNEL_TYPE_AICORE,
    KERNEL_TYPE_VECTORCORE,
    KERNEL_TYPE_MIX_AICORE,
    KERNEL_TYPE_MIX_VECTOR_CORE,
    KERNEL_TYPE_MAX,
};

// The compiler's scalar functions. With a parameter pack, they yield to any that a source defines.
namespace standin_builtins {

template <class A, class B, class... None>
constexpr std::common_type_t<A, B> min(A a, B b, None...) {
    return b < a ? b : a;
}

template <class A, class B, class... None>
constexpr std::common_type_t<A, B> max(A a, B b, None...) {
    return a < b ? b : a;
}

template <class T, class... None>
constexpr T abs(T value, None...) {
    return value < 0 ? -value : value;
}

template <class T, class... None>
T sqrt(T value, None...) {
    return __builtin_sqrt(double(value));
}

}  // namespace standin_builtins
using namespace standin_builtins;

namespace AscendC {

constexpr int32_t MIX = 0, AIC = 1, AIV = 2;

template <class T, class U>
struct IsSameType : std::is_same<T, U> {};

template <bool condition, class T, class U>
struct Conditional : std::conditional<condition, T, U> {};

template <class T, class... Others>
constexpr bool SupportType() {
    return (std::is_same_v<T, Others> || ...);
}

template <class T>
using PrimT = T;

namespace Std {
using standin_builtins::abs, standin_builtins::max, standin_builtins::min, standin_builtins::sqrt;
using std::add_const, std::add_const_t;
using std::add_cv, std::add_cv_t, std::add_volatile, std::add_volatile_t;
using std::add_lvalue_reference, std::add_lvalue_reference_t, std::add_rvalue_reference,
    std::add_rvalue_reference_t;
using std::add_pointer, std::add_pointer_t;
using std::bool_constant, std::false_type, std::integral_constant, std::true_type;
using std::conditional, std::conditional_t;
using std::decay, std::decay_t;
using std::declval, std::forward, std::index_sequence, std::make_index_sequence, std::move;
using std::enable_if, std::enable_if_t;
using std::is_array, std::is_array_v;
using std::is_base_of, std::is_base_of_v;
using std::is_const, std::is_const_v;
using std::is_convertible, std::is_convertible_v;
using std::is_floating_point, std::is_floating_point_v;
using std::is_integral, std::is_integral_v;
using std::is_pointer, std::is_pointer_v;
using std::is_reference, std::is_reference_v;
using std::is_same, std::is_same_v;
using std::is_signed, std::is_signed_v;
using std::is_unsigned, std::is_unsigned_v;
using std::is_void, std::is_void_v;
using std::remove_const, std::remove_const_t;
using std::remove_cv, std::remove_cv_t;
using std::remove_pointer, std::remove_pointer_t;
using std::remove_reference, std::remove_reference_t;
using std::remove_volatile, std::remove_volatile_t;

template <class T, class... Others>
constexpr bool is_one_of_v = SupportType<T, Others...>();

template <class A, class B>
constexpr auto ceil_div(A a, B b) {
    return (a + b - 1) / b;
}

template <class A, class B>
constexpr auto ceil_division(A a, B b) {
    return ceil_div(a, b);
}

template <class A, class B>
constexpr auto ceil_align(A a, B b) {
    return ceil_div(a, b) * b;
}
}  // namespace Std

}  // namespace AscendC

constexpr int32_t g_coreType = AscendC::AIV;
