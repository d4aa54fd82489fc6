// Transposes of 16 blocks at a time.
#pragma once

#include "vector.h"

namespace standin {

// The instruction loads its lists itself, on pipe V.
void read_addresses(Site site, Ub list, uint64_t (&into)[16]) {
    begin(site, "TransDataTo5HD");
    if (!launch.has_values) needs_values();
    Region region(list, sizeof into, V, false);
    if (region.start == NONE) halt();
    memcpy(into, region.data(), sizeof into);
}

// Element i of the 16 source blocks makes row i of the result. A row is half a block of 8-bit elements, a
// block of 16-bit ones, or two blocks of 32-bit ones.
void transpose_blocks(Site site, const char* name, const Ub (&dst)[16], const Ub (&src)[16],
                      const AscendC::TransDataTo5HDParams& p) {
    begin(site, name);
    Rule rule = rule_for(launch.arch, name);
    int size = size_of(src[0].type), repeats = p.repeatTimes, rows = size == 4 ? 8 : 16;
    if (!takes(rule, src[0].type) || !issue(rule, dst[0], repeats * rows * 16, repeats * (size == 1 ? 1 : 2)))
        return;
    int64_t src_pitch = p.srcRepStride * BLOCK, dst_pitch = p.dstRepStride * BLOCK;
    int first = repeats == 1;  // a single repeat starts one stride in
    int width = size == 1 ? BLOCK / 2 : BLOCK, src_half = size == 1 && p.srcHighHalf ? width : 0,
        dst_half = size == 1 && p.dstHighHalf ? width : 0;
    std::vector<Region> from, to;
    for (int i = 0; i < 16; ++i) {
        from.emplace_back(src[i], (first + repeats - 1) * src_pitch + BLOCK, V, false);
        to.emplace_back(dst[i], (first + repeats - 1) * dst_pitch + BLOCK, V, true);
        if (from[i].start == NONE || to[i].start == NONE) return;
    }
    for (int repeat = first; repeat < first + repeats; ++repeat) {
        int64_t source = repeat * src_pitch + src_half, target = repeat * dst_pitch + dst_half;
        Cell cells[16][16];
        for (int i = 0; i < 16; ++i) {
            from[i].touch(source, width);
            for (int row = 0; row < rows; ++row) cells[row][i] = read(from[i], source + row * size, size);
        }
        const Cell* next = cells[0];
        for (int i = 0; i < 16; ++i) {
            to[i].touch(target, width);
            for (int at = 0; at < width; at += size) write(to[i], target + at, size, *next++);
        }
    }
}

}  // namespace standin
