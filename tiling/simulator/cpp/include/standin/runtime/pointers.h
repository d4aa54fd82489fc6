// Accesses through plain pointers, and reads of variables that were never set.
//
// A kernel is built with g++'s thread sanitizer, which calls a hook before each load and store, but with
// these hooks in place of the sanitizer's library. Its variables start filled with the byte UNSET.
#pragma once

#include "scalars.h"

namespace standin {

constexpr uint8_t UNSET = 0xfe;  // of -ftrivial-auto-var-init=pattern

uintptr_t library_start;

bool on_stack(const void* address) { return uintptr_t(address) - uintptr_t(core->stack) < STACK_BYTES; }

// The place of the code that `frame` returns to. A kernel is not optimised, so its frames are linked.
int place_of_code(void* const* frame) {
    Place place;
    uint64_t key = 0;
    for (uintptr_t& code : place.code) {
        if (!on_stack(frame)) break;
        code = uintptr_t(frame[1]) - library_start - 1, key = key * 0x9e3779b97f4a7c15 + code;
        frame = static_cast<void* const*>(frame[0]);
    }
    return place_number(key, place);
}

__attribute__((noinline)) Site caller() {
    return Site("", -place_of_code(static_cast<void* const*>(__builtin_frame_address(0))));
}

// A stray access is logged, and then needs memory to land in.
void map_stray(const void* address, int64_t size) {
    uintptr_t page = sysconf(_SC_PAGESIZE);
    for (uintptr_t at = uintptr_t(address) / page * page; at < uintptr_t(address) + size; at += page)
        mmap((void*)at, page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1,
             0);
}

__attribute__((noinline)) void access_device(const void* address, int64_t size, bool writes, int place) {
    begin(place, writes ? "SetValue" : "GetValue");
    if (uintptr_t(address) < GM_START) {
        Ub at = ub_at(uintptr_t(address), {});
        Region region = access_ub(at, size, writes);
        if (!writes && region.start == NONE) needs_values();
        if (!writes) check_written(region.unset(), size, name_of(at));
        return;
    }
    Gm at = gm_at(address, {});
    if (!access_gm(at, size, writes)) map_stray(address, size);
    else if (!writes && !launch.tensors[at.tensor].has_values) needs_values();
}

// The engine runs the kernel again with zeros in its variables, to see whether this read matters.
__attribute__((noinline)) void suspect(int place, int size) {
    static std::vector<bool> seen;
    seen.resize(report.places.size());
    if (!seen[place]) add_record({"unset", place, size});
    seen[place] = true;
}

template <bool writes>
__attribute__((always_inline)) inline void on_access(const void* address, int64_t size, bool is_scalar) {
    auto frame = static_cast<void* const*>(__builtin_frame_address(0));
    if (!core) return;
    if (uintptr_t(address) - UB_START < GM_START + GM_BYTES - UB_START)
        return access_device(address, size, writes, place_of_code(frame));
    if (writes || !is_scalar || !on_stack(address)) return;
    if (read_bits(static_cast<const uint8_t*>(address), size) ==
        0x0101010101010101ull * UNSET >> (64 - 8 * size))
        suspect(place_of_code(frame), size);
}

}  // namespace standin

extern "C" {

// A volatile variable that is no core's own may be a flag that this core waits for.
#define STANDIN_HOOKS(size)                                                                             \
    void __tsan_read##size(const void* at) { standin::on_access<false>(at, size, size <= 8); }          \
    void __tsan_write##size(const void* at) { standin::on_access<true>(at, size, size <= 8); }          \
    void __tsan_volatile_write##size(const void* at) { standin::on_access<true>(at, size, size <= 8); } \
    void __tsan_volatile_read##size(const void* at) {                                                   \
        if (standin::core && !standin::on_stack(at)) standin::poll();                                   \
        standin::on_access<false>(at, size, size <= 8);                                                 \
    }
STANDIN_HOOKS(1)
STANDIN_HOOKS(2)
STANDIN_HOOKS(4)
STANDIN_HOOKS(8)
STANDIN_HOOKS(16)
#undef STANDIN_HOOKS

void __tsan_read_range(const void* at, size_t size) { standin::on_access<false>(at, size, false); }
void __tsan_write_range(const void* at, size_t size) { standin::on_access<true>(at, size, false); }
void __tsan_init() {}
void __tsan_vptr_update(void*, void*) {}
uint8_t __tsan_atomic8_load(const volatile uint8_t* guard, int) { return *guard; }  // of a static variable

// Under -fsanitize=bool. Such a value is neither true nor false, so no second run is needed.
void __ubsan_handle_load_invalid_value(const standin::Site* site, uintptr_t value) {
    using namespace standin;
    if (!core || uint8_t(value) != UNSET || strstr(site->file, "/standin/")) return;
    begin(*site, "a bool");
    fault("uninitialized", spell(*site), {"a variable is read before it is set"});
}

}  // extern "C"
