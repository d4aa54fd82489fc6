// The macros that hand a kernel its tiling data and key, and those that declare its task type.
#pragma once

#include "calls.h"

namespace standin {

template <class T>
T tiling_at(const void* address, STANDIN_SITE) {
    T data;
    read_tiling(site, &data, address, sizeof data);
    return data;
}

}  // namespace standin

// Where a kernel registers no struct, the engine declares standin_tiling_type, as the vendor's build would.
#define REGISTER_TILING_DEFAULT(...) using standin_tiling_type = __VA_ARGS__
#define REGISTER_TILING_FOR_TILINGKEY(condition, ...)
#define REGISTER_NONE_TILING
#define GET_TILING_DATA_WITH_STRUCT(type, name, address) type name = ::standin::tiling_at<type>(address);
#define GET_TILING_DATA(name, address) GET_TILING_DATA_WITH_STRUCT(standin_tiling_type, name, address)
#define GET_TILING_DATA_MEMBER(type, member, name, address)           \
    auto standin_around_##name = ::standin::tiling_at<type>(address); \
    auto& name = standin_around_##name.member;
#define __tiling_data_ptr__
#define GET_TILING_DATA_PTR_WITH_STRUCT(type, name, address) type* name = (type*)(address);
#define COPY_TILING_WITH_STRUCT(type, from, name) \
    const type standin_copy_##name = *(const type*)(from), *name = &standin_copy_##name;
#define COPY_TILING_WITH_ARRAY(type, count, from, name) \
    const type(*name)[count] = (const type(*)[count])(from);
#define TILING_KEY_IS(key) (::standin::tiling_key_is(key))
#define TILING_KEY_LIST(...) (::standin::tiling_key_among({__VA_ARGS__}))

#define STANDIN_JOINED(a, b) a##b
#define STANDIN_TASK(number, type, applies)                                    \
    [[maybe_unused]] static const bool STANDIN_JOINED(standin_task_, number) = \
        ::standin::declare_task(type, applies);
#define KERNEL_TASK_TYPE_DEFAULT(type) STANDIN_TASK(__COUNTER__, type, true)
#define KERNEL_TASK_TYPE(key, type) STANDIN_TASK(__COUNTER__, type, ::standin::launch_key() == (key))
