// Calls an entry with the runtime's array of addresses.
#pragma once

#include "tiling.h"

namespace standin {

// A direct launch passes the tiling struct by value.
template <class T>
T argument(void* address) {
    if constexpr (std::is_pointer_v<T>) return static_cast<T>(address);
    else return tiling_at<T>(address, Site("the entry", 0));
}

template <class... Parameters, class... Ready>
void call(void (*entry)(Parameters...), void** addresses, Ready... ready) {
    if constexpr (sizeof...(Ready) == sizeof...(Parameters)) entry(argument<Parameters>(ready)...);
    else call(entry, addresses + 1, ready..., *addresses);
}

}  // namespace standin
