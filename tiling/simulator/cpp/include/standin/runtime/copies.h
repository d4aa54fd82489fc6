// Copies and scalar accesses. Only the bytes of an access that lie inside its tensor touch host memory.
#pragma once

#include "core.h"
#include "meanings.h"

namespace standin {

Tensor& tensor_of(Gm at) {
    if (at.tensor == NONE) {
        fault("past_end", "", {"a GlobalTensor is used before SetGlobalBuffer gives it an address"});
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
        refuse("source",
               {"the kernel was stopped after ", MAX_ACCESSES, " accesses to GM, at ", spell(core->site),
                " on core ", core->index, "; if its loops do end, use a smaller shape or a larger tile"});
    }
    report.accesses.push_back(
        {at.tensor, direction, at.offset, length, rows, pitch, core->index, core->loop, core->phase, mover});
}

// Calls `visit(row, skipped, size)` for the part of each piece that is inside the tensor.
template <class Visit>
void inside(const Tensor& tensor, int64_t start, int64_t rows, int64_t length, int64_t pitch, Visit visit) {
    for (int64_t row = 0; row < rows; ++row, start += pitch) {
        int64_t low = std::max<int64_t>(-start, 0), high = std::min(tensor.bytes - start, length);
        if (low < high) visit(row, low, high - low);
    }
}

// A count that went negative arrives as a huge unsigned one.
bool check_count(Ub local, int64_t bytes, bool counts_bytes) {
    int32_t count = counts_bytes ? int32_t(bytes) / size_of(local.type) : bytes / size_of(local.type);
    if (count < 0) fault("bad_count", name_of(local), {"a copy of ", count, " elements"});
    return count >= 0;
}

void round_down(Ub local, int64_t& bytes) {
    if (int64_t rest = bytes % BLOCK) {
        fault("misaligned", name_of(local),
              {"DataCopy moves whole ", BLOCK, " B blocks, so ", bytes, " B become ", bytes - rest}, rest);
        bytes -= rest;
    }
}

void order_workspace(const Tensor& tensor, bool stores, int64_t low, int64_t high) {
    Pipe pipe = stores ? MTE3 : MTE2, other = stores ? MTE2 : MTE3;
    auto &theirs = core->workspace_uses[!stores], &own = core->workspace_uses[stores];
    if (theirs.time > core->knows[pipe].at[other] && theirs.low < high && low < theirs.high) {
        race(tensor.name, pipe, stores, other, !stores);
    }
    own = {core->time.at[pipe], std::min(low, own.low), std::max(high, own.high)};
}

// Checks a copy and logs it. False if nothing is left to move.
bool start_copy(Site site, Ub local, Gm global, Pieces& p, Padding padding, bool stores) {
    begin(site, p.padded ? "DataCopyPad" : "DataCopy");
    const CopyRules& rules = p.padded ? rules_for(launch.arch).padded : rules_for(launch.arch).plain;
    if (!(rules.types & bit(local.type)) || (p.padded && !launch.has_datacopypad)) {
        return unsupported({core->instruction, " for ", local.type}), false;
    }
    if (size_t(local.buffer) < core->buffers.size() && core->buffers[local.buffer].loop != NONE) {
        core->loop = core->buffers[local.buffer].loop;
    }
    const Tensor& tensor = tensor_of(global);
    int size = size_of(local.type);
    trace({name_of(local), "[", local.offset / size, stores ? "] -> " : "] <- ", tensor.name, "[",
           global.offset / size, "], ", p.rows, " x ", p.bytes, " B"});
    if (!check_count(local, p.bytes, p.padded)) p.bytes = 0;
    if (!p.padded) round_down(local, p.bytes);
    if (p.bytes % size)
        fault("misaligned", name_of(local),
              {"blockLen is ", p.bytes, " B, which is no whole number of elements"});
    within("blockLen in bytes", p.bytes, 0, rules.length_bytes);
    if (p.rows == 1) p.gm_gap_bytes = p.ub_gap_blocks = 0;
    int64_t least_gap = !stores && p.padded && launch.arch == 3510 ? -p.bytes : 0;
    if (!within("blockCount", p.rows, 0, MAX_ROWS) ||
        !within("the GM gap in bytes", p.gm_gap_bytes, least_gap, rules.gm_gap_bytes) ||
        !within("the UB gap in blocks", p.ub_gap_blocks, 0, rules.ub_gap_blocks) ||
        !within("leftPadding in bytes", padding.left * size, 0, MAX_PADDING_BYTES) ||
        !within("rightPadding in bytes", padding.right * size, 0, MAX_PADDING_BYTES)) {
        return false;
    }

    int64_t pitch = p.bytes + p.gm_gap_bytes;
    core->idle_copies += 1;
    inside(tensor, global.offset, p.rows, p.bytes, pitch,
           [](int64_t, int64_t, int64_t) { core->idle_copies = 0; });
    record(global,
           !stores        ? READS
           : core->atomic ? ACCUMULATES
                          : WRITES,
           p.bytes, p.rows, pitch, p.padded ? DATA_COPY_PAD : DATA_COPY);
    if (core->idle_copies >= RUNAWAY_COPIES) {
        fault("bad_count", "runaway",
              {"the core is stopped after ", RUNAWAY_COPIES,
               " copies in a row that move nothing of any tensor"});
        halt();
    }
    if (!p.bytes || !p.rows) return false;
    core->time.at[stores ? MTE3 : MTE2] += 1;
    if (tensor.role == WORKSPACE)
        order_workspace(tensor, stores, global.offset, global.offset + (p.rows - 1) * pitch + p.bytes);
    return true;
}

// With no padding asked for, the filler repeats the piece's first element; else it is the value, if any.
void pad(uint8_t* data, uint8_t* unset, int64_t length, int64_t width, int size, Padding padding) {
    Cell filler{~0ull, ~0ull};
    if (!padding.left && !padding.right) filler = {read_bits(data, size), read_bits(unset, size)};
    else if (padding.has_value) filler = {padding.value, 0};
    else if (core->has_pad_value) filler = {core->pad_value, 0};
    auto fill = [&](int64_t low, int64_t high) {
        for (; low + size <= high; low += size)
            write_bits(data + low, size, filler.bits), write_bits(unset + low, size, filler.unset);
    };
    fill(0, padding.left * size);
    fill(padding.left * size + length, width);
}

void load(Site site, Ub dst, Gm src, Pieces p, Padding padding) {
    if (!start_copy(site, dst, src, p, padding, false)) return;
    const Tensor& tensor = launch.tensors[src.tensor];
    int64_t size = size_of(dst.type), left = padding.left * size, pitch = p.bytes + p.gm_gap_bytes;
    int64_t width = round_up(left + p.bytes + padding.right * size, BLOCK),
            ub_pitch = width + p.ub_gap_blocks * BLOCK;
    Region region(dst, (p.rows - 1) * ub_pitch + width, MTE2, true);
    for (int64_t row = 0; row < p.rows; ++row) region.touch(row * ub_pitch, width);
    if (region.start == NONE) return;
    for (int64_t row = 0; row < p.rows; ++row) poison(region.start + row * ub_pitch, width);
    inside(tensor, src.offset, p.rows, p.bytes, pitch, [&](int64_t row, int64_t skipped, int64_t bytes) {
        int64_t from = src.offset + row * pitch + skipped, to = row * ub_pitch + left + skipped;
        memcpy(region.data() + to, tensor.data + from, bytes);
        if (tensor.unset) memcpy(region.unset() + to, tensor.unset + from, bytes);
        else memset(region.unset() + to, 0, bytes);
    });
    for (int64_t at = 0; width > p.bytes && at < region.bytes; at += ub_pitch) {
        pad(region.data() + at, region.unset() + at, p.bytes, width, size, padding);
    }
}

void write_gm(Tensor& tensor, int64_t at, const uint8_t* data, const uint8_t* unset, int64_t bytes,
              const char* atomic) {
    if (atomic) {
        Type type = core->atomic_type;
        const Meaning& meaning = *meaning_of(atomic);
        for (int64_t i = 0, size = size_of(type); i + size <= bytes; i += size) {
            uint8_t* target = tensor.data + at + i;
            write_bits(target, size,
                       apply(meaning, type, type, read_bits(target, size), read_bits(data + i, size)));
        }
    } else {
        memcpy(tensor.data + at, data, bytes);
    }
    int64_t bad = 0;
    for (int64_t i = 0; tensor.unset && i < bytes; ++i) {
        bad += bool(tensor.unset[at + i] = unset[i] | (atomic ? tensor.unset[at + i] : 0));
    }
    if (tensor.role == OUTPUT) memset(tensor.unset + at, 0, bytes);  // reported here, and not again
    if (bad && tensor.role == OUTPUT) {
        const char* what = atomic ? "an atomic store takes bytes that were never written into "
                                  : "bytes of UB that were never written reach ";
        fault("uninitialized", tensor.name, {what, tensor.name}, NONE,
              round_up(bad, tensor.itemsize) / tensor.itemsize);
    }
}

void store(Site site, Gm dst, Ub src, Pieces p) {
    if (!start_copy(site, src, dst, p, {}, true)) return;
    Tensor& tensor = launch.tensors[dst.tensor];
    int64_t pitch = p.bytes + p.gm_gap_bytes, ub_pitch = round_up(p.bytes, BLOCK) + p.ub_gap_blocks * BLOCK;
    Region region(src, (p.rows - 1) * ub_pitch + p.bytes, MTE3, false);
    for (int64_t row = 0; row < p.rows; ++row) region.touch(row * ub_pitch, p.bytes);
    if (region.start == NONE) return;
    inside(tensor, dst.offset, p.rows, p.bytes, pitch, [&](int64_t row, int64_t skipped, int64_t bytes) {
        int64_t from = row * ub_pitch + skipped;
        write_gm(tensor, dst.offset + row * pitch + skipped, region.data() + from, region.unset() + from,
                 bytes, core->atomic);
    });
}

void move(Site site, Ub dst, Ub src, int64_t rows, int64_t bytes, int64_t src_gap, int64_t dst_gap) {
    begin(site, "DataCopy");
    if (!(rules_for(launch.arch).plain.types & bit(dst.type)))
        return unsupported({"DataCopy for ", dst.type});
    report.vector_instructions += 1;
    trace({name_of(dst), " <- ", name_of(src), ", ", rows, " x ", bytes, " B"});
    if (!check_count(dst, bytes, false) || !within("blockCount", rows, 0, MAX_ROWS)) return;
    round_down(dst, bytes);
    if (!rows || !bytes) return;
    core->time.at[V] += 1;
    int64_t src_pitch = bytes + src_gap * BLOCK, dst_pitch = bytes + dst_gap * BLOCK;
    Region from(src, (rows - 1) * src_pitch + bytes, V, false),
        to(dst, (rows - 1) * dst_pitch + bytes, V, true);
    for (int64_t row = 0; from.start != NONE && to.start != NONE && row < rows; ++row) {
        from.touch(row * src_pitch, bytes), to.touch(row * dst_pitch, bytes);
        memmove(to.data() + row * dst_pitch, from.data() + row * src_pitch, bytes);
        memmove(to.unset() + row * dst_pitch, from.unset() + row * src_pitch, bytes);
    }
}

void set_pad_value(uint64_t value) { core->pad_value = value, core->has_pad_value = true; }

void set_atomic(Site site, const char* operation, Type type) {
    begin(site, operation ? operation : "SetAtomicNone");
    if (operation && !(rule_for(launch.arch, operation).types & bit(type)))
        return unsupported({operation, " for ", type});
    core->atomic = operation ? operation + strlen("SetAtomic") : nullptr, core->atomic_type = type;
}

void put(Gm at, uint64_t value) {
    Tensor& tensor = launch.tensors[at.tensor];
    uint64_t none = 0;
    inside(tensor, at.offset, 1, size_of(at.type), 0, [&](int64_t, int64_t skipped, int64_t bytes) {
        write_gm(tensor, at.offset + skipped, (uint8_t*)&value + skipped, (uint8_t*)&none, bytes, nullptr);
    });
}

// The vendor's Fill stores from the free end of UB and then waits for its stores.
void fill(Site site, Gm dst, uint64_t count, uint64_t value) {
    begin(site, "Fill");
    if (!(rule_for(launch.arch, "Fill").types & bit(dst.type))) return unsupported({"Fill for ", dst.type});
    const Tensor& tensor = tensor_of(dst);
    if (count >> 48) return fault("bad_count", "", {"the count is ", count});
    int64_t size = size_of(dst.type), bytes = count * size;
    trace({tensor.name, "[", dst.offset / size, "], ", bytes, " B"});
    record(dst, WRITES, bytes, 1, bytes, DATA_COPY_PAD);
    inside(tensor, dst.offset, 1, bytes, 0, [&](int64_t, int64_t skipped, int64_t length) {
        for (int64_t at = skipped; at < skipped + length; at += size)
            put({dst.tensor, dst.offset + at, dst.type}, value);
    });
}

// Scalars

Region element_at(Site site, Ub at, bool writes) {
    begin(site, writes ? "SetValue" : "GetValue");
    report.scalar_accesses += 1;
    trace({name_of(at), "[", at.offset / size_of(at.type), "]"});
    Region region(at, size_of(at.type), SCALAR, writes);
    if (region.start == NONE) halt();
    // The compiler makes the scalar unit wait for the pipes that use this element, and all later calls with
    // it.
    const Uses& uses = core->uses[region.start / BLOCK];
    for (int pipe = 0; pipe < PIPES; ++pipe) {
        uint32_t last = std::max(uses.at[pipe][true], writes ? uses.at[pipe][false] : 0);
        for (Clock& known : core->knows) known.at[pipe] = std::max(known.at[pipe], last);
    }
    return region;
}

// Accesses to one element after another make one row of the log.
Tensor& element_at(Site site, Gm at, bool writes) {
    begin(site, writes ? "SetValue" : "GetValue");
    report.scalar_accesses += 1;
    Tensor& tensor = tensor_of(at);
    int size = size_of(at.type);
    trace({tensor.name, "[", at.offset / size, "]"});
    size_t& row = tensor.last_scalar[writes];
    Access* last = row < report.accesses.size() ? &report.accesses[row] : nullptr;
    if (last && last->core == core->index && last->phase == core->phase && last->loop == core->loop &&
        last->start + last->length == at.offset) {
        last->pitch = last->length += size;
    } else {
        row = report.accesses.size();
        record(at, writes ? WRITES : READS, size, 1, size, writes ? SET_VALUE : GET_VALUE);
    }
    return tensor;
}

void never_written(const char* name) {
    fault("uninitialized", name, {"an element of ", name, " is read, but never written"});
}

uint64_t get_value(Site site, Ub at) {
    Region region = element_at(site, at, false);
    if (read_bits(region.unset(), region.bytes)) never_written(name_of(at));
    return read_bits(region.data(), region.bytes);
}

void set_value(Site site, Ub at, uint64_t value) {
    Region region = element_at(site, at, true);
    write_bits(region.data(), region.bytes, value);
    write_bits(region.unset(), region.bytes, 0);
}

uint64_t get_value(Site site, Gm at) {
    const Tensor& tensor = element_at(site, at, false);
    int size = size_of(at.type);
    if (at.offset < 0 || at.offset + size > tensor.bytes) return ~0ull;
    if (tensor.unset && read_bits(tensor.unset + at.offset, size)) never_written(tensor.name.c_str());
    return read_bits(tensor.data + at.offset, size);
}

void set_value(Site site, Gm at, uint64_t value) { element_at(site, at, true), put(at, value); }

Item list_item(Site site, List list, uint32_t index) {
    begin(site, "ListTensorDesc");
    if (index >= uint32_t(list.size)) {
        fault("past_end", "list", {"tensor ", index, " is taken from a list of ", list.size});
        halt();
    }
    const Tensor& tensor = launch.tensors[list.first + index];
    return {tensor.data, tensor.shape.size(), tensor.shape.data()};
}

}  // namespace standin
