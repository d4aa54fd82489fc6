// The checks that all vector instructions share, and access to their elements.
#pragma once

#include "core.h"
#include "meanings.h"

namespace standin {

void set_counter_mode(bool on) { core->counter_mode = on; }
void set_deq_scale(float scale) { core->deq_scale = scale, core->has_deq_scale = true; }

void set_mask(Mask mask) {
    auto ones = [](int64_t count) { return count >= 64 ? ~0ull : count > 0 ? (1ull << count) - 1 : 0; };
    bool as_given = mask.is_bits || core->counter_mode;
    core->mask[0] = as_given ? mask.low : ones(mask.low);
    core->mask[1] = as_given ? mask.high : ones(mask.low - 64);
}

// A count form uses the mask register, and leaves it full and in normal mode.
void restore_mask() { core->counter_mode = false, core->mask[0] = core->mask[1] = ~0ull; }

bool takes(const Rule& rule, Type type) {
    if (!(rule.types & bit(type))) unsupported({rule.name, " for ", type});
    return rule.types & bit(type);
}

// How many of `count` elements the instruction works on.
int64_t checked_count(const Rule& rule, int64_t count, int per_repeat) {
    if (count < 0 || (count == 0 && launch.arch == 3510)) {
        fault("bad_count", "", {"the count is ", count, count ? "" : ", which arch 3510 may not skip"});
    }
    if (int64_t rest = count % per_repeat; rest > 0 && rule.whole_repeats) {
        fault("misaligned", "",
              {rule.name, " works in whole repeats of ", per_repeat, " elements, so it leaves out ", rest,
               " of ", count},
              NONE, rest);
        count -= rest;
    }
    if (rule.max_repeats && count / per_repeat > rule.max_repeats) {
        fault("instruction_limit", "",
              {count, " elements are ", count / per_repeat, " repeats, and the limit is ", rule.max_repeats});
    }
    return count;
}

// Counts the instruction, and puts it on pipe V unless it has nothing to do.
bool issue(const Rule& rule, Ub dst, int64_t count) {
    report.vector_instructions += 1;
    trace({name_of(dst), "[", dst.offset / size_of(dst.type), "], ", count, " x ", dst.type});
    if (count <= 0) return false;
    core->time.at[V] += 1;
    if (int64_t scratch = rules_for(launch.arch).scratch_address; rule.scratch && core->allocated > scratch) {
        fault("ub_overflow", "scratch",
              {rule.name, " uses the ", SCRATCH_BYTES, " B of UB from ", scratch, ", and the buffers reach ",
               core->allocated},
              core->allocated - scratch);
        poison(scratch, SCRATCH_BYTES);
    }
    return true;
}

void check_overlap(const Rule& rule, const Region& source, const Region& target) {
    if (source.overlaps(target) &&
        (!rule.in_place || source.start != target.start || target.bytes > source.bytes)) {
        fault("aliasing", "overlap",
              {"the result overlaps an operand, which ", rule.name,
               rule.in_place ? " allows only if both start together and the result is no wider"
                             : " never allows"});
    }
}

inline Cell read(const Region& region, int64_t at, int size) {
    return {read_bits(region.data() + at, size), read_bits(region.unset() + at, size)};
}

inline void write(const Region& region, int64_t at, int size, Cell cell) {
    write_bits(region.data() + at, size, cell.bits), write_bits(region.unset() + at, size, cell.unset);
}

inline Cell read_bit(const Region& region, int64_t index) {
    return {uint64_t(region.data()[index / 8] >> index % 8 & 1),
            uint64_t(region.unset()[index / 8] >> index % 8 & 1)};
}

inline void write_bit(const Region& region, int64_t index, Cell cell) {
    uint8_t own = 1 << index % 8, &data = region.data()[index / 8], &unset = region.unset()[index / 8];
    data = cell.bits ? data | own : data & ~own, unset = cell.unset ? unset | own : unset & ~own;
}

// An element that depends on an unwritten bit is unwritten throughout.
inline uint64_t spoiled(uint64_t unset) { return unset ? ~0ull : 0; }

// Where a lane lies, in bytes from an operand's start, under the operand's strides.
inline int64_t strided(int64_t repeat, int64_t lane_bytes, int64_t block_stride, int64_t repeat_stride) {
    return (repeat * repeat_stride + lane_bytes / BLOCK * block_stride) * BLOCK + lane_bytes % BLOCK;
}

}  // namespace standin
