// Accesses to GM: the log, the order of one core's copies, and the scalar unit's data cache.
// Only the bytes of an access that lie inside its tensor touch host memory.
#pragma once

#include "ub.h"

namespace standin {

Tensor& tensor_of(Gm at) {
    if (at.tensor == NONE) {
        fault(
            "past_end", "",
            {"a GlobalTensor has no address: SetGlobalBuffer was not called, or was given an absent tensor"});
        halt();
    }
    Tensor& tensor = launch.tensors[at.tensor];
    if (at.offset >= 1ll << 61 || at.offset <= -(1ll << 61)) {
        fault("int_overflow", tensor.name, {"an address ", at.offset, " B into ", tensor.name});
        halt();
    }
    return tensor;
}

void record(Gm at, Direction direction, int64_t length, int64_t rows, int64_t pitch, Mover mover) {
    if (report.accesses.size() >= MAX_ACCESSES) {
        end_early(launch.has_values ? "refused" : "unsupported", "source", 0,
                  {"the kernel was stopped after ", MAX_ACCESSES, " accesses to GM, at ", spell(core->place),
                   " on core ", core->index, "; if its loops do end, use a smaller shape or a larger tile"});
    }
    report.accesses.push_back({at.tensor, direction, at.offset, length, rows, pitch, core->index, core->loop,
                               core->phase, mover, core->place});
}

// Calls `visit(row, skipped, size)` for the part of each piece that is inside the tensor.
template <class Visit>
void inside(const Tensor& tensor, int64_t start, int64_t rows, int64_t length, int64_t pitch, Visit visit) {
    for (int64_t row = 0; row < rows; ++row, start += pitch) {
        int64_t low = std::max<int64_t>(-start, 0), high = std::min(tensor.bytes - start, length);
        if (low < high) visit(row, low, high - low);
    }
}

// Whether `test(row, skipped, size)` holds for a part of some row of `now` that `earlier` covers too.
template <class Test>
bool any_shared(const Transfer& now, const Transfer& earlier, Test test) {
    auto end = [](const Transfer& t) { return t.start + (t.rows - 1) * t.pitch + t.length; };
    if (end(now) <= earlier.start || end(earlier) <= now.start) return false;
    int64_t pitch = std::max<int64_t>(earlier.pitch, 1),
            shift = ((now.start - earlier.start) % pitch + pitch) % pitch;
    if (now.pitch == pitch && shift >= earlier.length && shift + now.length <= pitch) return false;
    for (int64_t row = 0; row < now.rows; ++row) {
        int64_t low = now.start + row * now.pitch - earlier.start, high = low + now.length;
        for (int64_t i = std::max<int64_t>((low - earlier.length) / pitch, 0);
             i < earlier.rows && i * pitch < high; ++i) {
            int64_t from = std::max(low, i * pitch), to = std::min(high, i * pitch + earlier.length);
            if (from < to && test(row, from - low, to - from)) return true;
        }
    }
    return false;
}

// Reports an earlier copy of this core that touches the same bytes and may still be under way. Two stores of
// the same values give the same result in either order; `changes` tells them from the rest.
template <class Changes>
void order_transfer(int number, Pipe pipe, Transfer now, Changes changes) {
    constexpr size_t DEPTH = 256;  // more copies than any pipe holds
    const Tensor& tensor = launch.tensors[number];
    if (tensor.role == INPUT || tensor.role == TILING) return;
    bool stores = pipe == MTE3;
    for (int stored = !stores; stored < 2; ++stored) {
        Pipe other = stored ? MTE3 : MTE2;
        std::vector<Transfer>& earlier = core->transfers[stored][number];
        for (size_t i = earlier.size(); i-- && earlier[i].time > core->knows[pipe].at[other];) {
            if (now.is_atomic && earlier[i].is_atomic) continue;
            if (!any_shared(now, earlier[i], [](int64_t, int64_t, int64_t) { return true; })) continue;
            bool matters = pipe != other || now.is_atomic || earlier[i].is_atomic ||
                           any_shared(now, earlier[i], changes);
            race(tensor.name, pipe, stores, other, stored, earlier[i].time, matters);
            break;
        }
    }
    if (pipe == SCALAR) return;
    std::vector<Transfer>& own = core->transfers[stores][number];
    if (own.size() == 2 * DEPTH) own.erase(own.begin(), own.begin() + DEPTH);
    own.push_back(now);
}

void order_transfer(int number, Pipe pipe, Transfer now) {
    order_transfer(number, pipe, now, [](int64_t, int64_t, int64_t) { return true; });
}

// A scalar store stays in its core's cache until that is cleaned or the kernel ends. Then the whole line is
// written back.
constexpr int64_t LINE = 64, UNFLUSHED = INT64_MAX;

struct CachedLine {
    int64_t core = NONE, stored, flushed;  // the two are phases
    uint64_t bytes;
    int place;
};
std::unordered_map<uintptr_t, CachedLine> cached_lines;

uint64_t bytes_of_line(uintptr_t line, uintptr_t low, uintptr_t high) {
    uintptr_t from = std::max(low, line * LINE), to = std::min(high, line * LINE + LINE);
    return ~0ull >> (LINE - (to - from)) << from % LINE;
}

void report_shared_line(const CachedLine& line, const Tensor& tensor) {
    fault("race", tensor.name,
          {"core ", line.core, " has a scalar store, at ", spell(line.place), ", in the same ", LINE,
           " B cache line of ", tensor.name, ", and each core writes the whole line back"});
}

void cache_store(Tensor& tensor, int64_t at, int64_t size) {
    uintptr_t low = uintptr_t(tensor.data) + at, high = low + size;
    tensor.has_scalar_stores = true;
    for (uintptr_t number = low / LINE; number * LINE < high; ++number) {
        CachedLine& line = cached_lines[number];
        uint64_t own = bytes_of_line(number, low, high);
        // Stores to the very same bytes are an overlap already.
        if (line.core != NONE && line.core != core->index && line.flushed >= core->phase && line.bytes != own)
            report_shared_line(line, tensor);
        if (line.core != core->index || line.flushed != UNFLUSHED) {
            line = {core->index, core->phase, UNFLUSHED, 0};
            core->dirty_lines.push_back(number);
        }
        line.bytes |= own, line.place = core->place;
    }
}

// Within one phase, the log shows a clash between two cores.
void check_flushed(const Tensor& tensor, int64_t at, int64_t size, Pipe pipe) {
    uintptr_t low = uintptr_t(tensor.data) + at, high = low + size;
    for (uintptr_t number = low / LINE; tensor.has_scalar_stores && number * LINE < high; ++number) {
        auto found = cached_lines.find(number);
        if (found == cached_lines.end() || !(found->second.bytes & bytes_of_line(number, low, high)))
            continue;
        const CachedLine& line = found->second;
        if (line.core == core->index ? pipe != SCALAR && line.flushed == UNFLUSHED
                                     : line.stored < core->phase && line.flushed >= core->phase) {
            return fault("race", tensor.name,
                         {"the scalar store to ", tensor.name, " at ", spell(line.place),
                          " may still be in the cache of core ", line.core,
                          "; clean it with DataCacheCleanAndInvalid first"});
        }
    }
}

void flush_line(uintptr_t number) {
    auto found = cached_lines.find(number);
    auto repeated = core->repeated_stores.extract(number);
    if (repeated && found->second.core != core->index && repeated.mapped().bytes != found->second.bytes) {
        begin(repeated.mapped().place, "SetValue");
        report_shared_line(found->second, tensor_of(gm_at((void*)(number * LINE), {})));
    }
    if (found != cached_lines.end() && found->second.core == core->index &&
        found->second.flushed == UNFLUSHED)
        found->second.flushed = core->phase;
}

void flush_all_lines() {
    for (uintptr_t number : core->dirty_lines) flush_line(number);
    core->dirty_lines.clear();
}

// Unwritten bytes in an output are a fault only if no later store replaces them.
struct Spoiled {
    int tensor, place;
    int64_t start, bytes, core, loop;
    const char* instruction;
    bool is_atomic, is_clobbered = false;
};
std::vector<Spoiled> spoiled_stores;

void note_rewrite(Tensor& tensor, int64_t at, const uint8_t* data, int64_t bytes) {
    tensor.is_rewritten |= !tensor.is_output();
    if (tensor.is_rewritten ||
        (tensor.unset[at] && !memcmp(tensor.unset + at, tensor.unset + at + 1, bytes - 1)))
        return;
    for (int64_t i = 0; i < bytes; ++i)
        tensor.is_rewritten |= !tensor.unset[at + i] && tensor.data[at + i] != data[i];
}

void write_gm(int number, int64_t at, const uint8_t* data, const uint8_t* unset, int64_t bytes,
              const char* atomic) {
    Tensor& tensor = launch.tensors[number];
    if (atomic) {
        Type type = core->atomic_type;
        const Meaning& meaning = *meaning_of(atomic);
        for (int64_t i = 0, size = size_of(type); i + size <= bytes; i += size) {
            uint8_t* target = tensor.data + at + i;
            write_bits(target, size,
                       apply(meaning, type, type, read_bits(target, size), read_bits(data + i, size)));
        }
    } else {
        note_rewrite(tensor, at, data, bytes);
        memcpy(tensor.data + at, data, bytes);
    }
    if (!tensor.unset) {
        if (all_written(unset, bytes)) return;
        tensor.unset = map_bytes(tensor.bytes + 1);
    }
    if (!atomic) memcpy(tensor.unset + at, unset, bytes);
    for (int64_t i = 0; atomic && i < bytes; ++i) tensor.unset[at + i] |= unset[i];
    if (tensor.role == WORKSPACE || all_written(tensor.unset + at, bytes)) return;
    tensor.was_spoiled = true;
    spoiled_stores.push_back(
        {number, core->place, at, bytes, core->index, core->loop, core->instruction, atomic != nullptr});
}

void report_spoiled_stores() {
    Core stand_in{};
    core = &stand_in;
    for (size_t i = spoiled_stores.size(); i--;) {  // the last store to a byte answers for it
        Spoiled& store = spoiled_stores[i];
        uint8_t* unset = launch.tensors[store.tensor].unset + store.start;
        int64_t bad = 0;
        store.is_clobbered = clobbered_by && memchr(unset, CLOBBERED, store.bytes);
        for (int64_t at = 0; at < store.bytes; ++at) bad += unset[at] != 0, unset[at] = 0;
        store.bytes = bad;
    }
    for (const Spoiled& store : spoiled_stores) {
        const Tensor& tensor = launch.tensors[store.tensor];
        core->index = store.core, core->loop = store.loop, begin(store.place, store.instruction);
        const char* what = store.is_atomic ? "an atomic store takes bytes that were never written into "
                                           : "bytes of UB that were never written reach ";
        if (store.is_clobbered) report_clobbered();
        // Kernels store a whole block for a few results, and the rest of a partial output means nothing.
        else if (store.bytes)
            add_fault(tensor.role != PARTIAL || store.is_atomic, "uninitialized", tensor.name,
                      {what, tensor.name}, NONE, round_up(store.bytes, tensor.itemsize) / tensor.itemsize);
    }
    core = nullptr;
}

}  // namespace standin
