// The macros that hand a kernel its tiling data and key.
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
#define REGISTER_TILING_DEFAULT(type) using standin_tiling_type = type
#define REGISTER_TILING_FOR_TILINGKEY(condition, type)
#define REGISTER_NONE_TILING
#define GET_TILING_DATA_WITH_STRUCT(type, name, address) type name = ::standin::tiling_at<type>(address);
#define GET_TILING_DATA(name, address) GET_TILING_DATA_WITH_STRUCT(standin_tiling_type, name, address)
#define GET_TILING_DATA_MEMBER(type, member, name, address) \
    auto name = ::standin::tiling_at<type>(address).member;
#define TILING_KEY_IS(key) (::standin::tiling_key_is(key))
