// Instructions that move elements between lanes: gathers, scatters and broadcasts.
#pragma once

#include "lanes.h"

namespace standin {

// Checks the offsets of a gather or a scatter, and returns the part of `table` that they reach. An offset
// that was never written spoils its own lane only.
Region reached(Ub table, const Stream& index, const Lanes& lanes, int64_t base, int size, bool writes) {
    int64_t room = std::max<int64_t>(buffer_bytes(table.buffer) - table.offset, size), highest = 0;
    bool aligned = true;
    for (int64_t i = 0; i < lanes.total; ++i) {
        Cell offset = index.get(0, i);
        if (!lanes.has(i) || offset.unset) continue;
        int64_t at = uint32_t(base + offset.bits);
        highest = std::max(highest, at), aligned &= at % size == 0;
    }
    if (!aligned) fault("misaligned", "offsets", {"an offset is no multiple of the element's ", size, " B"});
    if (highest >= room)
        fault("tile_overflow", "offsets",
              {"an offset of ", highest, " B is outside the ", writes ? "result" : "source", ", a buffer of ",
               room, " B"});
    if (size <= 2 && !writes && highest < room)
        within("an offset", highest, 0, rules_for(launch.arch).narrow_gather_elements * size - 1);
    return Region(table, std::min(room, highest + size), V, writes, size);
}

int64_t place_in(const Region& table, int64_t base, Cell offset, int size) {
    return std::min<int64_t>(uint32_t(base + offset.bits), table.bytes - size) / size * size;
}

void gather(Site site, Operand dst, Ub src, Ub offsets, int64_t base, Span span) {
    begin(site, "Gather");
    Rule rule = rule_for(launch.arch, "Gather");
    if (!takes(rule, dst.at.type)) return;
    int size = size_of(dst.at.type), per_repeat = REPEAT_BYTES / size;
    Lanes lanes = lanes_of(rule, span, per_repeat);
    if (!issue(rule, dst.at, lanes.total, cycles_of(rule, lanes.total, per_repeat))) return;
    Stream index(offsets, lanes, 32, false);
    auto is_own_source = [&](int64_t at) {
        int64_t lane = (at - address_of(dst.at)) / size;
        return address_of(src) + uint32_t(base + index.get(0, lane).bits) == at / size * size;
    };
    bool is_dense = dst.repeat == NONE || dst.repeat * BLOCK == REPEAT_BYTES;
    Stream out(dst, lanes, 8 * size, true,
               is_dense && !index.is_missing() ? Rewrite{is_own_source} : Rewrite());
    if (index.is_missing() || out.is_missing()) return;
    Region from = reached(src, index, lanes, base, size, false);
    if (from.start == NONE) return;
    // The vendor's kernels spread elements in place, where each one that is read is written back as it was.
    auto source_of = [&](int64_t lane) {
        return from.start + place_in(from, base, index.get(0, lane), size) - out.region()->start;
    };
    bool keeps_sources = from.overlaps(*out.region());
    for (int64_t i = 0; keeps_sources && i < lanes.total; ++i) {
        int64_t at = source_of(i), own = at / size;
        keeps_sources = lanes.has(i) && at >= 0 && own < lanes.total && source_of(own) == at;
    }
    if (keeps_sources) doubt("aliasing", "overlap", {"Gather works in place, which its page does not allow"});
    else check_overlap(rule, from, *out.region());
    rule.in_place = size == 4;  // each offset is read before its lane is written
    check_overlap(rule, *index.region(), *out.region());
    for (int64_t i = 0; i < lanes.total; ++i) {
        if (!lanes.has(i)) continue;
        Cell offset = index.get(0, i);
        int64_t at = place_in(from, base, offset, size);
        if (!offset.unset) from.touch(at, size);
        Cell cell = read(from, at, size);
        out.put(i / per_repeat, i % per_repeat, {cell.bits, cell.unset | spoiled(offset.unset)});
    }
}

void scatter(Site site, Ub dst, Operand src, Ub offsets, int64_t base, Span span) {
    begin(site, "Scatter");
    Rule rule = rule_for(launch.arch, "Scatter");
    if (!takes(rule, dst.type)) return;
    int size = size_of(dst.type), per_repeat = REPEAT_BYTES / size;
    Lanes lanes = lanes_of(rule, span, per_repeat);
    if (!issue(rule, dst, lanes.total, cycles_of(rule, lanes.total, per_repeat))) return;
    Stream index(offsets, lanes, 32, false), in(src, lanes, 8 * size, false);
    if (index.is_missing() || in.is_missing()) return;
    Region to = reached(dst, index, lanes, base, size, true);
    for (int64_t i = 0; to.start != NONE && i < lanes.total; ++i) {
        if (!lanes.has(i)) continue;
        int64_t at = place_in(to, base, index.get(0, i), size);
        write(to.touch(at, size), at, size, in.get(i / per_repeat, i % per_repeat));
    }
}

// Each repeat takes 8 whole blocks.
void gather_blocks(Site site, Operand dst, Ub src, Ub offsets, int repeats) {
    begin(site, "Gatherb");
    Rule rule = rule_for(launch.arch, "Gatherb");
    Lanes blocks{repeats * 8, 8};
    if (!takes(rule, src.type) || !issue(rule, dst.at, blocks.total, 3 * repeats)) return;
    Stream index(offsets, blocks, 32, false);
    Region to(dst.at, strided(repeats - 1, REPEAT_BYTES - 1, dst.block, dst.repeat) + 1, V, true);
    if (index.is_missing() || to.start == NONE) return;
    Region from = reached(src, index, blocks, 0, BLOCK, false);
    for (int i = 0; from.start != NONE && i < blocks.total; ++i) {
        int64_t at = place_in(from, 0, index.get(0, i), BLOCK),
                target = strided(i / 8, i % 8 * BLOCK, dst.block, dst.repeat);
        memmove(to.touch(target, BLOCK).data() + target, from.touch(at, BLOCK).data() + at, BLOCK);
        memmove(to.unset() + target, from.unset() + at, BLOCK);
    }
}

uint64_t last_kept() { return core->kept; }

// Patterns 1 and 2 keep one element of every two, 3 to 6 one of every four, and 7 all.
bool pattern_keeps(int pattern, int64_t lane) {
    return pattern == 7 || (pattern <= 2 ? lane % 2 == pattern - 1 : lane % 4 == pattern - 3);
}

uint64_t gather_mask(Site site, Ub dst, Ub src, Operand pattern, bool counter, int64_t mask,
                     AscendC::GatherMaskParams p) {
    begin(site, "GatherMask");
    Rule rule = rule_for(launch.arch, "GatherMask");
    rule.scratch &= pattern.is_scalar;
    restore_mask(), core->kept = 0;
    if (!takes(rule, dst.type)) return 0;
    if (pattern.is_scalar && !within("the pattern", pattern.bits, 1, launch.arch == 2002 ? 6 : 7)) return 0;
    int64_t size = size_of(dst.type), lanes = counter ? int32_t(mask) : REPEAT_BYTES / size,
            repeats = p.repeatTimes;
    if (counter) rule.max_repeats = 0;
    if (counter && launch.arch == 2002) repeats = 1;  // there the mask is the total
    rule.whole_repeats = false;
    if (!issue(rule, dst, checked_count(rule, lanes * repeats, REPEAT_BYTES / size),
               repeats * ceil_div(lanes * size, REPEAT_BYTES)))
        return 0;

    auto place = [&](int64_t repeat, int64_t lane) {
        return strided(repeat, lane * size, p.src0BlockStride, p.src0RepeatStride);
    };
    int64_t last_block = std::max<int64_t>(round_up(lanes * size, BLOCK) - BLOCK, 1) - 1;
    Region from = vector_region(
        src, std::max(place(repeats - 1, lanes - 1), place(repeats - 1, last_block / size)) + size, false);
    int64_t bits_pitch = p.src1RepeatStride * BLOCK * 8;
    Region bits = pattern.is_scalar
                      ? from
                      : vector_region(pattern.at, ((repeats - 1) * bits_pitch + lanes + 7) / 8, false);
    if (!launch.has_values && !pattern.is_scalar) needs_values();
    if (!launch.has_values)
        return core->kept = lanes * repeats / (pattern.bits == 7 ? 1 : pattern.bits <= 2 ? 2 : 4);
    if (from.start == NONE || bits.start == NONE) return 0;
    std::vector<Cell> kept;
    for (int64_t repeat = 0; repeat < repeats; ++repeat) {
        for (int64_t lane = 0; lane < lanes && int64_t(kept.size()) <= launch.ub_bytes; ++lane) {
            Cell keeps = pattern.is_scalar ? Cell{pattern_keeps(pattern.bits, lane)}
                                           : read_packed(bits, repeat * bits_pitch + lane);
            Cell cell = read(from, place(repeat, lane), size);
            if (keeps.bits) kept.push_back({cell.bits, cell.unset | spoiled(keeps.unset)});
        }
    }
    Region to = vector_region(dst, kept.size() * size, true);
    if (to.start == NONE) return 0;
    check_overlap(rule, from, to);
    for (size_t i = 0; i < kept.size(); ++i) write(to, i * size, size, kept[i]);
    return core->kept = kept.size();
}

// Brcb: each repeat fills 8 blocks, one from each of 8 elements.
void spread(Site site, Operand dst, Ub src, int repeats) {
    begin(site, "Brcb");
    Rule rule = rule_for(launch.arch, "Brcb");
    if (!takes(rule, src.type) || !issue(rule, dst.at, repeats * 8, repeats)) return;
    check_narrowed("repeatTime", repeats, 1, as_count);
    int size = size_of(src.type);
    Region from = vector_region(src, repeats * 8 * size, false);
    Stream out(dst, {repeats * REPEAT_BYTES / size, int(REPEAT_BYTES / size)}, 8 * size, true);
    if (from.start == NONE || out.is_missing()) return;
    rule.in_place = repeats == 1;  // which is read before anything is written
    check_overlap(rule, from, *out.region());
    for (int repeat = 0; repeat < repeats; ++repeat) {
        Cell cells[8];
        for (int i = 0; i < 8; ++i) cells[i] = read(from, (repeat * 8 + i) * size, size);
        for (int lane = 0; lane < REPEAT_BYTES / size; ++lane)
            out.put(repeat, lane, cells[lane * size / BLOCK]);
    }
}

// The source is one column, repeated along each row, or else one row.
void broadcast(Site site, Ub dst, Ub src, int64_t rows, int64_t columns, bool along_rows) {
    begin(site, "Broadcast");
    Rule rule = rule_for(launch.arch, "Broadcast");
    int64_t size = size_of(src.type), count = rows >> 24 || columns >> 24 ? INT32_MAX : rows * columns;
    rule.is_library = true, barrier(PIPE_V);
    if (!takes(rule, src.type) || !issue(rule, dst, count, ceil_div(count * size, REPEAT_BYTES))) return;
    if (!along_rows && launch.arch != 3510 && columns * size % BLOCK) {
        fault("misaligned", "", {"a row of ", columns * size, " B is no whole number of blocks"});
    }
    Region from = vector_region(src, (along_rows ? rows : columns) * size, false),
           to = vector_region(dst, count * size, true);
    if (from.start == NONE || to.start == NONE) return;
    // A row that is repeated in place is never changed, and the vendor's RmsNorm counts on that.
    if (along_rows || from.start != to.start) check_overlap(rule, from, to);
    else doubt("aliasing", "overlap", {"the result starts at its source, which Broadcast does not allow"});
    for (int64_t i = 0; i < count; ++i)
        write(to, i * size, size, read(from, (along_rows ? i / columns : i % columns) * size, size));
    barrier(PIPE_V);
}

}  // namespace standin
