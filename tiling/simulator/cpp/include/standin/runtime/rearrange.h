// Instructions that move elements between lanes: gathers, reductions and sorts.
#pragma once

#include "vector.h"

namespace standin {

void gather(Site site, Ub dst, Ub src, Ub offsets, int64_t base, int64_t count) {
    begin(site, "Gather");
    Rule rule = rule_for(launch.arch, "Gather");
    int size = size_of(dst.type);
    if (!takes(rule, dst.type) || !issue(rule, dst, checked_count(rule, count, REPEAT_BYTES / size))) return;
    int64_t reach = std::max<int64_t>(buffer_bytes(src.buffer) - src.offset, size), highest = 0;
    Region index = vector_region(offsets, count * 4, false);
    if (index.start == NONE) return;
    for (int64_t i = 0; i < count; ++i)
        highest = std::max<int64_t>(highest, base + read(index, i * 4, 4).bits);
    Region from = vector_region(src, std::min(reach, highest + size), false),
           to = vector_region(dst, count * size, true);
    if (from.start == NONE || to.start == NONE) return;
    check_overlap(rule, from, to), check_overlap(rule, index, to);
    bool aligned = true;
    for (int64_t i = 0; i < count; ++i) {
        Cell offset = read(index, i * 4, 4);
        int64_t at = base + offset.bits;
        aligned &= at % size == 0;
        Cell cell = read(from, std::min(at, from.bytes - size) / size * size, size);
        write(to, i * size, size, {cell.bits, cell.unset | spoiled(offset.unset)});
    }
    if (!aligned) fault("misaligned", "offsets", {"an offset is no multiple of the element's ", size, " B"});
    if (highest >= reach) {
        fault("tile_overflow", "offsets",
              {"an offset of ", highest, " B is outside the source, a buffer of ", reach, " B"});
    }
}

// Patterns 1 and 2 keep one element of every two, 3 to 6 one of every four, and 7 all.
bool pattern_keeps(int pattern, int64_t lane) {
    return pattern == 7 || (pattern <= 2 ? lane % 2 == pattern - 1 : lane % 4 == pattern - 3);
}

uint64_t gather_mask(Site site, Ub dst, Ub src, Operand pattern, bool counter, int64_t mask,
                     AscendC::GatherMaskParams p) {
    begin(site, "GatherMask");
    Rule rule = rule_for(launch.arch, "GatherMask");
    rule.scratch &= pattern.is_scalar;
    restore_mask();
    if (!takes(rule, dst.type)) return 0;
    if (pattern.is_scalar && !within("the pattern", pattern.bits, 1, launch.arch == 2002 ? 6 : 7)) return 0;
    int64_t size = size_of(dst.type), lanes = counter ? int32_t(mask) : REPEAT_BYTES / size,
            repeats = p.repeatTimes;
    if (counter && launch.arch == 2002) repeats = 1;  // there the mask is the total
    rule.whole_repeats = false;
    if (!issue(rule, dst, checked_count(rule, lanes * repeats, REPEAT_BYTES / size))) return 0;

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
    if (from.start == NONE || bits.start == NONE) return 0;
    std::vector<Cell> kept;
    for (int64_t repeat = 0; repeat < repeats; ++repeat) {
        for (int64_t lane = 0; lane < lanes && int64_t(kept.size()) <= launch.ub_bytes; ++lane) {
            Cell keeps = pattern.is_scalar ? Cell{pattern_keeps(pattern.bits, lane)}
                                           : read_bit(bits, repeat * bits_pitch + lane);
            Cell cell = read(from, place(repeat, lane), size);
            if (keeps.bits) kept.push_back({cell.bits, cell.unset | spoiled(keeps.unset)});
        }
    }
    Region to = vector_region(dst, kept.size() * size, true);
    if (to.start == NONE) return 0;
    check_overlap(rule, from, to);
    for (size_t i = 0; i < kept.size(); ++i) write(to, i * size, size, kept[i]);
    return kept.size();
}

// Brcb: each repeat fills 8 blocks, one from each of 8 elements.
void spread(Site site, Operand dst, Ub src, int repeats) {
    begin(site, "Brcb");
    Rule rule = rule_for(launch.arch, "Brcb");
    if (!takes(rule, src.type) || !issue(rule, dst.at, repeats * 8)) return;
    int size = size_of(src.type);
    Region from = vector_region(src, repeats * 8 * size, false);
    Region to =
        vector_region(dst.at, strided(repeats - 1, REPEAT_BYTES - 1, dst.block, dst.repeat) + 1, true);
    if (from.start == NONE || to.start == NONE) return;
    check_overlap(rule, from, to);
    for (int i = 0; i < repeats * 8; ++i) {
        for (int at = 0; at < BLOCK; at += size) {
            write(to, strided(i / 8, i % 8 * BLOCK + at, dst.block, dst.repeat), size,
                  read(from, i * size, size));
        }
    }
}

// The source is one column, repeated along each row, or else one row.
void broadcast(Site site, Ub dst, Ub src, int64_t rows, int64_t columns, bool along_rows) {
    begin(site, "Broadcast");
    Rule rule = rule_for(launch.arch, "Broadcast");
    int64_t size = size_of(src.type), count = rows >> 24 || columns >> 24 ? INT32_MAX : rows * columns;
    if (!takes(rule, src.type) || !issue(rule, dst, count)) return;
    if (!along_rows && launch.arch != 3510 && columns * size % BLOCK) {
        fault("misaligned", "", {"a row of ", columns * size, " B is no whole number of blocks"});
    }
    Region from = vector_region(src, (along_rows ? rows : columns) * size, false),
           to = vector_region(dst, count * size, true);
    if (from.start == NONE || to.start == NONE) return;
    check_overlap(rule, from, to);
    for (int64_t i = 0; i < count; ++i)
        write(to, i * size, size, read(from, (along_rows ? i / columns : i % columns) * size, size));
}

// A binary tree within each repeat, and then the repeats in turn.
void reduce(Site site, const char* name, Ub dst, Ub src, Ub work, int64_t count, bool with_index) {
    begin(site, name);
    Rule rule = rule_for(launch.arch, name);
    Type type = src.type;
    int size = size_of(type), per_repeat = REPEAT_BYTES / size;
    restore_mask();
    if (!takes(rule, type) || !issue(rule, dst, checked_count(rule, count, per_repeat))) return;
    held(work);
    Region from = vector_region(src, count * size, false), to(dst, size << with_index, V, true, size);
    to.touch(0, to.bytes);
    if (from.start == NONE || to.start == NONE) return;
    const Meaning& meaning = *meaning_of(name);
    auto combine = [&](Cell a, Cell b) {
        return Cell{apply(meaning, type, type, a.bits, b.bits), spoiled(a.unset | b.unset)};
    };
    Cell total, lanes[REPEAT_BYTES];
    for (int64_t first = 0; first < count; first += per_repeat) {
        int width = std::min<int64_t>(per_repeat, count - first);
        for (int i = 0; i < width; ++i) lanes[i] = read(from, (first + i) * size, size);
        for (int step = 1; step < width; step *= 2) {
            for (int i = 0; i + step < width; i += 2 * step) lanes[i] = combine(lanes[i], lanes[i + step]);
        }
        total = first ? combine(total, lanes[0]) : lanes[0];
    }
    uint64_t index = 0;
    for (; with_index && int64_t(index) + 1 < count; ++index) {
        uint64_t bits = read(from, index * size, size).bits;
        if (compare(AscendC::CMPMODE::EQ, type, bits, total.bits) ||
            !compare(AscendC::CMPMODE::EQ, type, bits, bits))
            break;
    }
    write(to, 0, size, total);
    if (with_index) write(to, size, size, {index, total.unset});
}

// Sorted data is records of 8 B: the score in the low bytes, and the index in the high four.
constexpr int SORT_RUN = 32, RECORD_BYTES = 8;

// NaN sorts first.
double sort_key(Type type, uint64_t bits) {
    double score = real_of(type, bits);
    return score != score ? HUGE_VAL : fmin(score, 0x1p200);
}

// Stable and descending: in runs of 32, or with `merge` throughout.
void sort(Site site, const char* name, Ub dst, Ub scores, Ub indices, int repeats, bool merge) {
    begin(site, name);
    Rule rule = rule_for(launch.arch, name);
    Type type = scores.type;
    int size = size_of(type), count = repeats * SORT_RUN;
    if (!takes(rule, type) || !within("repeatTime", repeats, 0, 255) || !issue(rule, dst, count)) return;
    Region values = vector_region(scores, count * size, false),
           labels = vector_region(indices, count * 4, false);
    Region to = vector_region(dst, count * RECORD_BYTES, true);
    if (values.start == NONE || labels.start == NONE || to.start == NONE) return;
    check_overlap(rule, values, to), check_overlap(rule, labels, to);
    struct Entry {
        double score;
        int64_t position;
    };
    std::vector<Entry> entries(count);
    for (int i = 0; i < count; ++i) entries[i] = {sort_key(type, read(values, i * size, size).bits), i};
    for (int first = 0, run = merge ? count : SORT_RUN; first < count; first += run) {
        qsort(&entries[first], run, sizeof(Entry), [](const void* left, const void* right) {
            const Entry &a = *static_cast<const Entry*>(left), &b = *static_cast<const Entry*>(right);
            return a.score != b.score ? (a.score < b.score ? 1 : -1) : int(a.position - b.position);
        });
    }
    for (int i = 0; i < count; ++i) {
        write(to, i * RECORD_BYTES, 4, read(values, entries[i].position * size, size));
        write(to, i * RECORD_BYTES + 4, 4, read(labels, entries[i].position * 4, 4));
    }
}

// Each step takes the greatest head of the runs; of equals, that of the earliest run.
void merge(Site site, Ub dst, const Ub (&sources)[4], const AscendC::MrgSort4Info& p) {
    begin(site, "MrgSort");
    Rule rule = rule_for(launch.arch, "MrgSort");
    if (!takes(rule, dst.type)) return;
    int runs = p.validBit == 3 ? 2 : p.validBit == 7 ? 3 : p.validBit == 15 ? 4 : 0;
    if (!runs)
        return fault("instruction_limit", "validBit",
                     {"validBit is ", int64_t(p.validBit), ", not 3, 7 or 15"});
    const uint16_t* lengths = p.elementLengths;
    int64_t total = 0;
    bool may_repeat = runs == 4 && !p.ifExhaustedSuspension;  // and the runs are alike and back to back
    for (int run = 0; run < runs; total += lengths[run++]) {
        if (!within("elementLengths", lengths[run], 0, 4095)) return;
        may_repeat &= lengths[run] == lengths[0] &&
                      address_of(sources[run]) == address_of(sources[0]) + total * RECORD_BYTES;
    }
    int64_t repeats = may_repeat ? p.repeatTimes : std::min<int>(p.repeatTimes, 1),
            pitch = total * RECORD_BYTES;
    if (!issue(rule, dst, checked_count(rule, repeats * total, 1))) return;
    Region to = vector_region(dst, repeats * pitch, true);
    if (to.start == NONE) return;
    std::vector<Region> from;
    for (int run = 0; run < runs; ++run) {
        from.emplace_back(sources[run], (repeats - 1) * pitch + lengths[run] * RECORD_BYTES, V, false,
                          RECORD_BYTES);
        if (from[run].touch(0, from[run].bytes).start == NONE) return;
        check_overlap(rule, from[run], to);
    }
    for (int64_t base = 0; base < repeats * pitch; base += pitch) {
        int64_t taken[4] = {};
        auto head = [&](int run, int size) {
            return read(from[run], base + taken[run] * RECORD_BYTES, size);
        };
        auto key = [&](int run) { return sort_key(dst.type, head(run, size_of(dst.type)).bits); };
        for (int64_t i = 0; i < total; ++i) {
            int best = -1;
            for (int run = 0; run < runs; ++run) {
                if (taken[run] < lengths[run] && (best < 0 || key(run) > key(best))) best = run;
            }
            write(to, base + i * RECORD_BYTES, RECORD_BYTES, head(best, RECORD_BYTES));
            if (++taken[best] == lengths[best] && p.ifExhaustedSuspension) break;
        }
    }
}

void extract(Site site, Ub scores, Ub indices, Ub records, int repeats) {
    begin(site, "Extract");
    Rule rule = rule_for(launch.arch, "Extract");
    int size = size_of(scores.type), count = repeats * SORT_RUN;
    if (!takes(rule, scores.type) || !within("repeatTime", repeats, 0, 255) || !issue(rule, scores, count))
        return;
    Region from = vector_region(records, count * RECORD_BYTES, false);
    Region values = vector_region(scores, count * size, true),
           labels = vector_region(indices, count * 4, true);
    if (from.start == NONE || values.start == NONE || labels.start == NONE) return;
    for (int i = 0; i < count; ++i) {
        Cell score = read(from, i * RECORD_BYTES, size), label = read(from, i * RECORD_BYTES + 4, 4);
        write(values, i * size, size, score), write(labels, i * 4, 4, label);
    }
}

}  // namespace standin
