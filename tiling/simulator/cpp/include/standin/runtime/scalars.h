// The scalar unit's accesses to single elements, and to the tiling data.
#pragma once

#include "cores.h"
#include "gm.h"

namespace standin {

Region access_ub(Ub at, int64_t size, bool writes) {
    charge(SCALAR_ACCESSES), enqueue(SCALAR);
    trace({name_of(at), "[", at.offset / size, "]"});
    Region region(at, size, SCALAR, writes);
    if (region.start == NONE) {
        if (launch.has_values) halt();
        return region;
    }
    region.touch(0, size);
    if (writes) memset(region.unset(), 0, size);
    return region;
}

// A kernel may read an element and drop it, but nothing follows a value through the scalar unit.
void check_written(const uint8_t* unset, int64_t size, const char* name) {
    if (*unset == CLOBBERED && clobbered_by) report_clobbered();
    else if (!all_written(unset, size))
        fault("uninitialized", name, {"an element of ", name, " is read, but never written"});
}

// Without values a float reads as 0, since kernels compute their addresses from integers.
uint64_t no_value(Type type) {
    if (!is_float(type)) needs_values();
    return 0;
}

uint64_t get_value(Site site, Ub at) {
    begin(site, "GetValue");
    Region region = access_ub(at, size_of(at.type), false);
    if (region.start == NONE) return no_value(at.type);
    // A word of a comparison's bits may be written in part.
    if (is_float(at.type) || read_bits(region.unset(), 1) & 1)
        check_written(region.unset(), region.bytes, name_of(at));
    return read_bits(region.data(), region.bytes);
}

void set_value(Site site, Ub at, uint64_t value) {
    begin(site, "SetValue");
    Region region = access_ub(at, size_of(at.type), true);
    if (region.start != NONE) write_bits(region.data(), region.bytes, value);
}

// The access itself is seen when the reference is used.
void* reference(Site site, Ub at) {
    begin(site, "GetValue");
    if (Region(at, size_of(at.type), SCALAR, true).start == NONE && launch.has_values) halt();
    return (void*)pointer_to(at);
}

// A read just after a cache line is invalidated may be one turn of a loop that waits for another core's flag.
// It follows the store that it sees. True if the loop has turned before, so that its reads race by design.
bool is_polling(Tensor& tensor, int64_t at) {
    if (!std::exchange(core->has_invalidated, false)) return false;
    auto [first_read, is_new] = core->polled.try_emplace(tensor.data + at, report.accesses.size());
    bool has_turned = !is_new;
    if (has_turned) core->polling_place = core->place;
    auto found = cached_lines.find(uintptr_t(tensor.data + at) / LINE);
    if (found != cached_lines.end() && found->second.core != core->index &&
        found->second.flushed >= core->phase && found->second.flushed != UNFLUSHED) {
        if (core->polling_place != core->place)
            warn("race", tensor.name,
                 {"core ", found->second.core,
                  " writes this element, with no SyncAll between the two; that is sound only if this read is "
                  "in a loop that waits for it"});
        core->phase = found->second.flushed + 1;
    }
    if (has_turned) report.accesses[first_read->second].length = 0;
    else tensor.last_scalar[false] = SIZE_MAX;  // this read starts a row of its own
    return has_turned;
}

// Cores that share a cache line can keep it whole by each making all the stores in it.
// `flush_line` checks that this core has.
bool repeats_store(const Tensor& tensor, int64_t at, int64_t size, const void* value) {
    uintptr_t low = uintptr_t(tensor.data) + at;
    auto found = cached_lines.find(low / LINE);
    if (found == cached_lines.end() || !value || !tensor.has_values) return false;
    const CachedLine& line = found->second;
    uint64_t own = bytes_of_line(low / LINE, low, low + size);
    if (line.core == core->index || line.flushed < core->phase || own & ~line.bytes ||
        memcmp(tensor.data + at, value, size))
        return false;
    doubt("overlap", tensor.name,
          {"core ", line.core, " stores the same value in this element of ", tensor.name});
    auto& repeated = core->repeated_stores[low / LINE];
    if (!repeated.bytes) core->dirty_lines.push_back(low / LINE);
    repeated = {repeated.bytes | own, core->place};
    return true;
}

// Logs an access, and says whether it lies inside its tensor. Accesses to one element after another make one
// row of the log.
bool access_gm(Gm at, int64_t size, bool writes, const void* value = nullptr) {
    Tensor& tensor = tensor_of(at);
    bool is_inside = at.offset >= 0 && at.offset + size <= tensor.bytes;
    if (tensor.role == TILING && is_inside && !writes) return true;
    charge(SCALAR_ACCESSES);
    if (is_inside && !writes && tensor.role != INPUT && is_polling(tensor, at.offset)) return true;
    trace({tensor.name, "[", at.offset / size, "]"});
    if (is_inside && writes && repeats_store(tensor, at.offset, size, value)) return true;
    size_t& row = tensor.last_scalar[writes];
    Access* last = row < report.accesses.size() ? &report.accesses[row] : nullptr;
    bool follows = last && last->core == core->index && last->phase == core->phase &&
                   last->loop == core->loop && last->start <= at.offset &&
                   at.offset <= last->start + last->length;
    if (follows) {
        last->pitch = last->length = std::max(last->length, at.offset + size - last->start);
    } else {
        row = report.accesses.size();
        record(at, writes ? WRITES : READS, size, 1, size, writes ? SET_VALUE : GET_VALUE);
    }
    if (!launch.auto_sync) order_transfer(at.tensor, SCALAR, {at.offset, size, 1, size});
    if (!is_inside || !tensor.has_values) return is_inside;
    if (writes) {
        core->polls = 0, cache_store(tensor, at.offset, size);
        if (value) note_rewrite(tensor, at.offset, (const uint8_t*)value, size);
        else tensor.is_rewritten |= !tensor.unset || !tensor.unset[at.offset];
        if (tensor.unset) memset(tensor.unset + at.offset, 0, size);
    } else {
        check_flushed(tensor, at.offset, size, SCALAR);
        if (tensor.unset) check_written(tensor.unset + at.offset, size, tensor.name.c_str());
    }
    return true;
}

uint64_t get_value(Site site, Gm at) {
    begin(site, "GetValue");
    if (!access_gm(at, size_of(at.type), false)) return ~0ull;
    if (!launch.tensors[at.tensor].has_values) return no_value(at.type);
    return read_bits((uint8_t*)address_of(at), size_of(at.type));
}

void set_value(Site site, Gm at, uint64_t value) {
    begin(site, "SetValue");
    if (access_gm(at, size_of(at.type), true, &value) && launch.tensors[at.tensor].has_values)
        write_bits((uint8_t*)address_of(at), size_of(at.type), value);
}

void flush_cache(Site site, Gm at, bool entire) {
    begin(site, "DataCacheCleanAndInvalid");
    if (entire) flush_all_lines();
    else flush_line(uintptr_t(address_of(at)) / LINE);
    core->has_invalidated = true, poll();
}

// Cores signal each other with these accesses, so a read follows the write that it sees.
uint64_t uncached(Site site, const char* instruction, Gm at, uint64_t value, uint64_t other) {
    static std::unordered_map<void*, int64_t> phases;
    begin(site, instruction);
    const Tensor& tensor = tensor_of(at);
    int size = size_of(at.type);
    bool reads = among(instruction, "ReadGmByPassDCache"),
         replaces = among(instruction, "WriteGmByPassDCache");
    if (reads) poll();
    charge(SCALAR_ACCESSES);
    bool is_inside = at.offset >= 0 && at.offset + size <= tensor.bytes;
    if (!reads || !is_inside)
        record(at,
               reads      ? READS
               : replaces ? WRITES
                          : ACCUMULATES,
               size, 1, size, reads ? GET_VALUE : SET_VALUE);
    if (!is_inside) return ~0ull;
    if (!tensor.has_values) return replaces ? 0 : no_value(at.type);
    uint8_t* data = tensor.data + at.offset;
    uint64_t old = read_bits(data, size);
    if (!replaces && tensor.unset) check_written(tensor.unset + at.offset, size, tensor.name.c_str());
    if (reads) return core->phase = std::max(core->phase, phases[data]), old;
    if (replaces) phases[data] = ++core->phase;
    else if (among(instruction, "AtomicCas")) value = old == value ? other : old;
    else if (const Meaning* meaning = meaning_of(instruction + strlen("Atomic")))
        value = apply(*meaning, at.type, at.type, old, value);
    write_bits(data, size, value);
    if (tensor.unset) memset(tensor.unset + at.offset, 0, size);
    return old;
}

// Hosts give each key a struct of its own, so a kernel may copy more than its launch has and not use it.
void read_tiling(Site site, void* into, const void* from, size_t size) {
    Gm at = uintptr_t(from) - GM_START < GM_BYTES ? gm_at(from, {}) : Gm();
    begin(site, "GET_TILING_DATA");
    if (at.tensor == NONE || launch.tensors[at.tensor].role != TILING || at.offset < 0 ||
        at.offset + size > TILING_BYTES) {
        if (launch.from_plan)
            refuse("source",
                   {spell(site), " reads tiling data from an address that is not the entry's last argument"});
        refuse("args", {spell(site),
                        " reads tiling data from a parameter that is given neither bytes nor a mapping"});
    }
    int64_t given = launch.tensors[at.tensor].bytes - at.offset;
    if (launch.from_plan && round_up(size, 8) != round_up(given, 8)) {
        refuse("struct", {spell(site), " reads a tiling struct of ", size, " B, but the plan's has ", given,
                          " B; plan with the kernel's own header as `struct`"});
    }
    if (int64_t(size) > round_up(given, 8))
        warn("past_end", "tiling",
             {"a tiling struct of ", size, " B is read from ", given,
              " B of tiling data; the rest counts as 0"});
    memcpy(into, from, size);
}

Item list_item(Site site, List list, uint32_t index) {
    begin(site, "ListTensorDesc");
    if (index >= uint32_t(list.size)) {
        fault("past_end", "list", {"tensor ", index, " is taken from a list of ", list.size});
        halt();
    }
    const Tensor& tensor = launch.tensors[launch.arguments[list.argument].tensors[index]];
    return {tensor.data, tensor.shape.size(), tensor.shape.data()};
}

}  // namespace standin
