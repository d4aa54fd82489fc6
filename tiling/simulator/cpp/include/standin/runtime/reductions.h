// Reductions of a whole tensor, of each repeat, of each block and of each pair.
#pragma once

#include "lanes.h"

namespace standin {

// The reduction of some lanes, and the first lane that holds an extreme.
struct Partial {
    Cell cell;
    int64_t index = NONE;  // NONE if the mask leaves no lane
};

Partial combine(const Meaning& meaning, Type type, Partial a, Partial b) {
    if (a.index == NONE || b.index == NONE) return a.index == NONE ? b : a;
    uint64_t bits = apply(meaning, type, type, a.cell.bits, b.cell.bits) & ~0ull >> (64 - width_of(type));
    if (strstr(meaning.name, "Sum")) bits = saturated(type, bits);
    return {{bits, spoiled(a.cell.unset | b.cell.unset)}, bits == a.cell.bits ? a.index : b.index};
}

// The chip combines neighbours, as a binary tree. The lanes lie in one repeat.
Partial reduce_tree(const Meaning& meaning, Type type, const Stream& in, const Lanes& lanes, int64_t first,
                    int width) {
    Partial parts[REPEAT_BYTES / 2];
    int64_t repeat = first / lanes.per_repeat, lane = first % lanes.per_repeat;
    for (int i = 0; i < width; ++i) {
        if (first + i < lanes.total && lanes.has(lane + i)) parts[i] = {in.get(repeat, lane + i), first + i};
    }
    for (int step = 1; step < width; step *= 2) {
        for (int i = 0; i < width; i += 2 * step)
            parts[i] = combine(meaning, type, parts[i], parts[i + step]);
    }
    return parts[0];
}

void keep_in_registers(Partial total) {
    core->reduced = total.cell, core->reduced_index = {uint64_t(total.index)};
}
uint64_t last_reduction(bool index) { return (index ? core->reduced_index : core->reduced).bits; }

// A repeat takes 7 cycles, by the vendor's table of theoretical rates.
constexpr int REDUCE_CYCLES = 7;

// The bytes of scratch that the vendor's pages ask for. Each round keeps a result for each repeat; with an
// index, the rounds lie one after another.
int64_t scratch_bytes(bool sums, int64_t repeats, int size, bool with_index) {
    int64_t bytes = 0, results = repeats * (sums ? 1 : 2);
    for (; with_index && results > REPEAT_BYTES / size; results = 2 * ceil_div(results * size, REPEAT_BYTES))
        bytes += round_up(results * size, BLOCK);
    return bytes + round_up(results * size, BLOCK);
}

// Scratch may be the source or the result. Other data in it is lost, which is a fault if it is used again.
void reduce(Site site, const char* name, Ub dst, Operand src, Ub work, Span span, bool with_index) {
    begin(site, name);
    Rule rule = rule_for(launch.arch, name);
    Type type = src.at.type;
    int size = size_of(type), per_repeat = REPEAT_BYTES / size;
    bool sums = among(name, "ReduceSum"), in_register = sums && launch.arch == 2201 && !span.is_masked;
    if (!takes(rule, type)) return;
    Lanes lanes = lanes_of(rule, span, per_repeat);
    int64_t repeats = ceil_div(lanes.total, per_repeat);
    if (!issue(rule, dst, lanes.total, repeats * REDUCE_CYCLES)) return;
    Stream in(src, lanes, 8 * size, false);
    Region to(dst, size << with_index, V, true, size);
    Partial total;
    for (int64_t first = 0; !in.is_missing() && first < lanes.total; first += per_repeat)
        total = combine(*meaning_of(name), type, total,
                        reduce_tree(*meaning_of(name), type, in, lanes, first, per_repeat));
    if (!in_register && launch.arch != 3510) {
        Region scratch = vector_region(work, scratch_bytes(sums, repeats, size, with_index), true);
        int64_t own = std::min(repeats * size * (sums ? 1 : 2), buffer_bytes(work.buffer) - work.offset);
        if (scratch.start != NONE) clobber(scratch.start, own);
        if (scratch.start > in.region()->start && scratch.overlaps(*in.region()))
            add_fault(repeats > 1, "aliasing", "source",
                      {"the scratch of ", name, " starts inside its source"});
    }
    if (to.touch(0, to.bytes).start == NONE || total.index == NONE) return;
    keep_in_registers(total);
    write(to, 0, size, {saturated(type, total.cell.bits), total.cell.unset});
    if (with_index) write(to, size, size, {uint64_t(total.index), total.cell.unset});
    // These forms end on the scalar unit, which waits for pipe V.
    if (in_register || with_index) learn(SCALAR, set_event(V).progress);
}

void reduce_parts(Site site, const char* name, Ub dst, int64_t dst_stride, Operand src, Span span,
                  AscendC::ReduceOrder order) {
    using Order = AscendC::ReduceOrder;
    begin(site, name);
    Rule rule = rule_for(launch.arch, name);
    Type type = src.at.type;
    if (!takes(rule, type) || !within("repeatTime", span.count, 0, 255) ||
        !within("dstRepStride", dst_stride, 0, 65535) || !within("srcBlkStride", src.block, 0, 65535) ||
        !within("srcRepStride", src.repeat, 0, 65535)) {
        return;
    }
    int size = size_of(type), per_repeat = REPEAT_BYTES / size;
    rule.whole_repeats = false;
    Lanes lanes = lanes_of(rule, span, per_repeat);
    int cycles = name[0] == 'W' || (name[0] == 'B' && size == 2) ? REDUCE_CYCLES : 1;
    if (!issue(rule, dst, lanes.total, ceil_div(lanes.total, per_repeat) * cycles)) return;
    int width = name[0] == 'W' ? per_repeat : name[0] == 'B' ? BLOCK / size : 2, parts = per_repeat / width;
    int result = order == Order::ORDER_ONLY_VALUE ? size : order == Order::ORDER_ONLY_INDEX ? 4 : 2 * size;
    // A block with no lane under the mask keeps its old result, but on archs 3002 and 3510.
    bool fills = name[0] == 'P' || (name[0] == 'B' && launch.arch > 3000);
    Stream in(src, lanes, 8 * size, false);
    if (in.region()->start == NONE) return;

    const char* operation = strstr(name, "Reduce");
    const Meaning& meaning = *meaning_of(operation);
    double neutral = operation[7] == 'u' ? 0 : operation[7] == 'a' ? -HUGE_VAL : HUGE_VAL;
    std::vector<std::pair<int64_t, Partial>> results;
    int64_t extent = 0;
    Partial total;
    for (int64_t part = 0; part * width < lanes.total; ++part) {
        Partial found = reduce_tree(meaning, type, in, lanes, part * width, width);
        total = combine(meaning, type, total, found);
        if (found.index == NONE && !fills) continue;
        if (found.index == NONE) found.cell = {bits_of(type, neutral)};
        found.cell.bits = saturated(type, found.cell.bits);
        results.push_back({(part / parts * dst_stride * parts + part % parts) * result, found});
        extent = std::max(extent, results.back().first + result);
    }
    keep_in_registers(total);
    Region to(dst, extent, V, true, std::min(parts * result, BLOCK));
    if (to.start == NONE) return;
    for (auto& [at, found] : results) {
        to.touch(at, result);
        Cell index{uint64_t(found.index % per_repeat), found.cell.unset};
        if (order == Order::ORDER_ONLY_INDEX) write(to, at, 4, index);
        else write(to, at + size * (order == Order::ORDER_INDEX_VALUE), size, found.cell);
        if (order <= Order::ORDER_INDEX_VALUE)
            write(to, at + size * (order == Order::ORDER_VALUE_INDEX), size, index);
    }
}

}  // namespace standin
