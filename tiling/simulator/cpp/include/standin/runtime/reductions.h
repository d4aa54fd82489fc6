// Reductions of each repeat, of each block and of each pair.
#pragma once

#include "lanewise.h"

namespace standin {

// The reduction of some lanes, and the first lane that holds an extreme.
struct Partial {
    Cell cell;
    int64_t index = NONE;  // NONE if the mask leaves no lane
};

// The chip combines neighbours, as a binary tree.
Partial reduce_tree(const Meaning& meaning, Type type, const Stream& in, const Lanes& lanes, int64_t first,
                    int64_t width) {
    if (width == 1)
        return first < lanes.total && lanes.has(first) ? Partial{in.get(first), first} : Partial{};
    Partial a = reduce_tree(meaning, type, in, lanes, first, width / 2),
            b = reduce_tree(meaning, type, in, lanes, first + width / 2, width / 2);
    if (a.index == NONE || b.index == NONE) return a.index == NONE ? b : a;
    uint64_t bits = apply(meaning, type, type, a.cell.bits, b.cell.bits);
    return {{bits, spoiled(a.cell.unset | b.cell.unset)}, bits == a.cell.bits ? a.index : b.index};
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
    if (!issue(rule, dst, lanes.total)) return;
    int width = name[0] == 'W' ? per_repeat : name[0] == 'B' ? BLOCK / size : 2, parts = per_repeat / width;
    int result = order == Order::ORDER_ONLY_VALUE ? size : order == Order::ORDER_ONLY_INDEX ? 4 : 2 * size;
    // A block with no lane under the mask keeps its old result, but on archs 3002 and 3510.
    bool fills = name[0] == 'P' || (name[0] == 'B' && launch.arch > 3000);
    Stream in(src, lanes, size, false);
    if (in.region()->start == NONE) return;

    const char* operation = strstr(name, "Reduce");
    const Meaning& meaning = *meaning_of(operation);
    double neutral = operation[7] == 'u' ? 0 : operation[7] == 'a' ? -HUGE_VAL : HUGE_VAL;
    std::vector<std::pair<int64_t, Partial>> results;
    int64_t extent = 0;
    for (int64_t part = 0; part * width < lanes.total; ++part) {
        Partial found = reduce_tree(meaning, type, in, lanes, part * width, width);
        if (found.index == NONE && !fills) continue;
        if (found.index == NONE) found.cell = {bits_of(type, neutral)};
        results.push_back({(part / parts * dst_stride * parts + part % parts) * result, found});
        extent = std::max(extent, results.back().first + result);
    }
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
