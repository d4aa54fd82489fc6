// Sorts and merges.
#pragma once

#include "vector.h"

namespace standin {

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
    if ((rule.is_library = among(name, "Sort"))) barrier(PIPE_V);
    Type type = scores.type;
    int size = size_of(type), count = repeats * SORT_RUN;
    if (!takes(rule, type) || !within("repeatTime", repeats, 0, 255) ||
        !issue(rule, dst, count, ceil_div(count, 2)))
        return;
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
    if (!issue(rule, dst, checked_count(rule, repeats * total, 1), ceil_div(repeats * total, 2))) return;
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
        for (int run = 0; run < 4; ++run) core->merged[run] = taken[run];
    }
}

// The vendor's GetMrgSortResult waits for the merge.
void last_merged(uint16_t (&counts)[4]) {
    if (!launch.has_values) needs_values();
    learn(SCALAR, set_event(V).progress);
    memcpy(counts, core->merged, sizeof counts);
}

void extract(Site site, Ub scores, Ub indices, Ub records, int repeats) {
    begin(site, "Extract");
    Rule rule = rule_for(launch.arch, "Extract");
    int size = size_of(scores.type), count = repeats * SORT_RUN;
    if (!takes(rule, scores.type) || !within("repeatTime", repeats, 0, 255) ||
        !issue(rule, scores, count, repeats))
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
