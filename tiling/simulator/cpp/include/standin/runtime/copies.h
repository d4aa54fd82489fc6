// Copies between GM and UB, and within UB.
#pragma once

#include "gm.h"

namespace standin {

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

// A copy moves bytes, whatever they stand for, and kernels copy bool on every chip.
bool copies(const CopyRules& rules, Type type) {
    return rules.types & bit(type) || type == Type::bool_ || type >= Type::int4_;
}

// Checks a copy and logs it. False if nothing is left to move.
bool start_copy(Site site, Ub local, Gm global, Pieces& p, Padding padding, bool stores) {
    begin(site, p.padded ? "DataCopyPad" : "DataCopy");
    const CopyRules& rules = p.padded ? rules_for(launch.arch).padded : rules_for(launch.arch).plain;
    if (!copies(rules, local.type) || (p.padded && !launch.has_datacopypad)) {
        return unsupported({core->instruction, " for ", local.type}), false;
    }
    if (size_t(local.buffer) < core->buffers.size() && core->buffers[local.buffer].loop != NONE) {
        core->loop = core->buffers[local.buffer].loop;
    }
    const Tensor& tensor = tensor_of(global);
    int size = size_of(local.type);
    trace({name_of(local), "[", local.offset / size, stores ? "] -> " : "] <- ", tensor.name, "[",
           global.offset / size, "], ", p.rows, " x ", p.bytes, " B"});
    if (p.field_bytes) {
        int64_t unit = p.padded ? 1 : BLOCK;
        check_narrowed("blockCount", p.rows, 2, as_block_count);
        check_narrowed("blockLen", p.bytes / unit, p.field_bytes, as_block_len);
        if (p.rows > 1)
            check_narrowed("the GM gap", p.gm_gap_bytes / unit, p.field_bytes, as_stride),
                check_narrowed("the UB gap", p.ub_gap_blocks, p.field_bytes, as_stride);
    } else {
        check_narrowed("the count", p.bytes / size, 2, as_count);
    }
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
    charge(stores ? STORES : LOADS), charge(stores ? BYTES_OUT : BYTES_IN, p.rows * p.bytes);
    charge(stores ? BURSTS_OUT : BURSTS_IN, p.gm_gap_bytes ? p.rows : 1);
    core->loading |= !stores;
    if (stores) core->polls = 0;
    return p.bytes && p.rows;
}

// Calls `copy` for each turn of the 950's two outer loops, which make one instruction together.
template <class Copy>
void each_turn(bool stores, Copy copy) {
    const AscendC::LoopModeParams& p = core->loops[stores];
    for (uint64_t outer = 0; outer < p.loop2Size; ++outer) {
        for (uint64_t inner = 0; inner < p.loop1Size; ++inner) {
            copy(int64_t(outer * p.loop2DstStride + inner * p.loop1DstStride),
                 int64_t(outer * p.loop2SrcStride + inner * p.loop1SrcStride));
        }
    }
}

void set_loops(bool stores, AscendC::LoopModeParams p) { core->loops[stores] = p; }

// With no padding asked for, the filler repeats the piece's first element; else it is the value, if any.
// The vendor's example for the 950 expects the value even then (data_copy_pad_gm2ub_ub2gm).
void pad(uint8_t* data, uint8_t* unset, int64_t length, int64_t width, int size, Padding padding) {
    Cell filler{~0ull, ~0ull};
    bool is_asked_for = padding.left || padding.right || (padding.has_value && launch.arch == 3510);
    if (!is_asked_for) filler = {read_bits(data, size), read_bits(unset, size)};
    else if (padding.has_value) filler = {padding.value, 0};
    else if (core->has_pad_value) filler = {core->pad_value, 0};
    auto fill = [&](int64_t low, int64_t high) {
        for (; low + size <= high; low += size)
            write_bits(data + low, size, filler.bits), write_bits(unset + low, size, filler.unset);
    };
    fill(0, padding.left * size);
    fill(padding.left * size + length, width);
}

void read_gm(const Tensor& tensor, int64_t from, const Region& region, int64_t to, int64_t bytes) {
    check_flushed(tensor, from, bytes, MTE2);
    memcpy(region.data() + to, tensor.data + from, bytes);
    if (tensor.unset) memcpy(region.unset() + to, tensor.unset + from, bytes);
    else memset(region.unset() + to, 0, bytes);
}

void load_once(Site site, Ub dst, Gm src, Pieces p, Padding padding) {
    if (!start_copy(site, dst, src, p, padding, false)) return;
    const Tensor& tensor = launch.tensors[src.tensor];
    int64_t size = size_of(dst.type), left = padding.left * size, pitch = p.bytes + p.gm_gap_bytes;
    order_transfer(src.tensor, MTE2, {src.offset, p.bytes, p.rows, pitch, core->time.at[MTE2]});
    // A compact load pads once, as if its pieces were one.
    int64_t rows = p.compact ? 1 : p.rows, length = p.compact ? p.rows * p.bytes : p.bytes;
    int64_t width = round_up(left + length + padding.right * size, BLOCK),
            ub_pitch = width + p.ub_gap_blocks * BLOCK;
    Region region(dst, (rows - 1) * ub_pitch + width, MTE2, true);
    if (region.start == NONE) return;
    for (int64_t row = 0; row < rows; ++row)
        region.touch(row * ub_pitch, width), poison(region.start + row * ub_pitch, width);
    inside(tensor, src.offset, p.rows, p.bytes, pitch, [&](int64_t row, int64_t skipped, int64_t bytes) {
        read_gm(tensor, src.offset + row * pitch + skipped, region,
                row * (p.compact ? p.bytes : ub_pitch) + left + skipped, bytes);
    });
    for (int64_t at = 0; width > length && at < region.bytes; at += ub_pitch) {
        pad(region.data() + at, region.unset() + at, length, width, size, padding);
    }
}

void load(Site site, Ub dst, Gm src, Pieces p, Padding padding) {
    begin(site, "DataCopy"), enqueue(MTE2);
    each_turn(false, [&](int64_t to, int64_t from) {
        load_once(site, {dst.buffer, dst.offset + to, dst.type}, {src.tensor, src.offset + from, src.type}, p,
                  padding);
    });
}

// Each axis is its size, its strides in GM and in UB, and its padding on the left and on the right.
void load_strided(Site site, Ub dst, Gm src, int rank, const int64_t (*axes)[5], uint64_t value,
                  bool nearest) {
    begin(site, "DataCopy"), enqueue(MTE2);
    if (launch.arch != 3510) return unsupported({"DataCopy with NdDmaParams"});
    const Tensor& tensor = tensor_of(src);
    int64_t size = size_of(dst.type), total = 1, extent = 1, span = 1;
    for (int i = 0; i < rank; ++i) {
        int64_t padded = axes[i][0] + axes[i][3] + axes[i][4];
        if (!axes[i][0] || !within("the elements of a copy", total *= padded, 0, 1 << 24)) return;
        extent += (padded - 1) * axes[i][2], span += (axes[i][0] - 1) * axes[i][1];
    }
    // The log has the first and the last element, which is enough for the bounds.
    record(src, READS, size, span > 1 ? 2 : 1, (span - 1) * size, DATA_COPY_PAD);
    charge(LOADS), charge(BYTES_IN, total * size),
        charge(BURSTS_IN, axes[0][1] == 1 ? total / axes[0][0] : total);
    core->loading = true;
    Region region(dst, extent * size, MTE2, true);
    for (int64_t element = 0; region.start != NONE && element < total; ++element) {
        int64_t from = src.offset, to = 0, rest = element;
        bool is_padding = false;
        for (int i = 0; i < rank; ++i) {
            auto [length, gm_stride, ub_stride, left, right] = axes[i];
            int64_t index = rest % (left + length + right),
                    inner = std::min(std::max<int64_t>(index - left, 0), length - 1);
            rest /= left + length + right, is_padding |= inner != index - left;
            from += inner * gm_stride * size, to += index * ub_stride * size;
        }
        region.touch(to, size);
        if (is_padding && !nearest)
            write_bits(region.data() + to, size, value), write_bits(region.unset() + to, size, 0);
        else if (from >= 0 && from + size <= tensor.bytes) read_gm(tensor, from, region, to, size);
        else poison(region.start + to, size);
    }
}

void store_once(Site site, Gm dst, Ub src, Pieces p) {
    if (!start_copy(site, src, dst, p, {}, true)) return;
    Tensor& tensor = launch.tensors[dst.tensor];
    int64_t pitch = p.bytes + p.gm_gap_bytes,
            ub_pitch = p.compact ? p.bytes : round_up(p.bytes, BLOCK) + p.ub_gap_blocks * BLOCK;
    Region region(src, (p.rows - 1) * ub_pitch + p.bytes, MTE3, false);
    for (int64_t row = 0; region.start != NONE && row < p.rows; ++row) region.touch(row * ub_pitch, p.bytes);
    Transfer transfer{dst.offset, p.bytes, p.rows, pitch, core->time.at[MTE3], core->atomic != nullptr};
    order_transfer(dst.tensor, MTE3, transfer, [&](int64_t row, int64_t skipped, int64_t bytes) {
        int64_t at = dst.offset + row * pitch + skipped;
        return region.start != NONE && at >= 0 && at + bytes <= tensor.bytes &&
               memcmp(tensor.data + at, region.data() + row * ub_pitch + skipped, bytes);
    });
    if (region.start == NONE) return;
    inside(tensor, dst.offset, p.rows, p.bytes, pitch, [&](int64_t row, int64_t skipped, int64_t bytes) {
        int64_t from = row * ub_pitch + skipped, to = dst.offset + row * pitch + skipped;
        check_flushed(tensor, to, bytes, MTE3);
        write_gm(dst.tensor, to, region.data() + from, region.unset() + from, bytes, core->atomic);
    });
}

void store(Site site, Gm dst, Ub src, Pieces p) {
    begin(site, "DataCopy"), enqueue(MTE3);
    each_turn(true, [&](int64_t to, int64_t from) {
        store_once(site, {dst.tensor, dst.offset + to, dst.type}, {src.buffer, src.offset + from, src.type},
                   p);
    });
}

void move(Site site, Ub dst, Ub src, int64_t rows, int64_t bytes, int64_t src_gap, int64_t dst_gap) {
    begin(site, "DataCopy");
    if (!copies(rules_for(launch.arch).plain, dst.type)) return unsupported({"DataCopy for ", dst.type});
    charge(VECTOR_INSTRUCTIONS);
    trace({name_of(dst), " <- ", name_of(src), ", ", rows, " x ", bytes, " B"});
    if (!check_count(dst, bytes, false) || !within("blockCount", rows, 0, MAX_ROWS)) return;
    round_down(dst, bytes);
    if (!rows || !bytes) return;
    enqueue(V), charge(VECTOR_CYCLES, round_up(rows * bytes, REPEAT_BYTES) / REPEAT_BYTES);
    int64_t src_pitch = bytes + src_gap * BLOCK, dst_pitch = bytes + dst_gap * BLOCK;
    Region from(src, (rows - 1) * src_pitch + bytes, V, false),
        to(dst, (rows - 1) * dst_pitch + bytes, V, true);
    // The vendor's page has no rule on overlap, but a copy that runs ahead of its source reads its own
    // result.
    if (rows == 1 && bytes > REPEAT_BYTES && from.start != NONE && to.start > from.start && to.overlaps(from))
        warn("aliasing", "overlap", {"the destination starts inside the source, which is still to be read"});
    for (int64_t row = 0; from.start != NONE && to.start != NONE && row < rows; ++row) {
        from.touch(row * src_pitch, bytes), to.touch(row * dst_pitch, bytes);
        memmove(to.data() + row * dst_pitch, from.data() + row * src_pitch, bytes);
        memmove(to.unset() + row * dst_pitch, from.unset() + row * src_pitch, bytes);
    }
}

void set_pad_value(uint64_t value) { core->pad_value = value, core->has_pad_value = true; }

// An empty operation changes the type alone.
void set_atomic(Site site, const char* operation, Type type) {
    begin(site, operation ? operation : "SetAtomicNone");
    core->atomic_type = type;
    if (operation && !*operation) return;
    if (operation && !(rule_for(launch.arch, operation).types & bit(type)))
        return unsupported({operation, " for ", type});
    core->atomic = operation ? operation + strlen("SetAtomic") : nullptr, core->atomic_place = core->place;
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
    charge(STORES), charge(BURSTS_OUT), charge(BYTES_OUT, bytes), enqueue(MTE3);
    if (bytes) order_transfer(dst.tensor, MTE3, {dst.offset, bytes, 1, bytes, core->time.at[MTE3]});
    learn(SCALAR, set_event(MTE3).progress);
    inside(tensor, dst.offset, tensor.has_values, bytes, 0, [&](int64_t, int64_t skipped, int64_t length) {
        for (int64_t at = skipped; at < skipped + length; ++at)
            tensor.data[dst.offset + at] = value >> at % size * 8;
        if (tensor.unset) memset(tensor.unset + dst.offset + skipped, 0, length);
    });
}

}  // namespace standin
