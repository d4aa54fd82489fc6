// The checks that all vector instructions share, and access to their elements.
#pragma once

#include "queues.h"

namespace standin {

void set_counter_mode(bool on) { core->counter_mode = on, core->counter_place = core->place; }
uint64_t& control_register() { return core->control; }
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
    if (type == Type::other_)
        end_early("unsupported", "source", 0,
                  {spell(core->place), " computes on an element type that the stand-in does not have"});
    if (!(rule.types & bit(type))) unsupported({rule.name, " for ", type});
    return rule.types & bit(type);
}

// How many of `count` elements the instruction works on.
int64_t checked_count(const Rule& rule, int64_t count, int per_repeat) {
    check_narrowed("the count", count, 2, as_count);
    if (count < 0 || (count == 0 && launch.arch == 3510)) {
        add_fault(count < 0, "bad_count", "",
                  {"the count is ", count, count ? "" : ", which arch 3510 may not skip"});
    }
    if (int64_t rest = count % per_repeat; rest > 0 && rule.whole_repeats) {
        // The pages ask for whole repeats on every chip, but the 950's code masks the last one.
        if (launch.arch == 3510 && !launch.from_plan && among(rule.name, "Compare Compares")) {
            warn("misaligned", "", {rule.name, " should get whole repeats of ", per_repeat, " elements"});
            return count;
        }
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
bool issue(const Rule& rule, Ub dst, int64_t count, int64_t cycles) {
    charge(VECTOR_INSTRUCTIONS, rule.steps);
    trace({name_of(dst), "[", dst.offset / size_of(dst.type), "], ", count, " x ", dst.type});
    if (count <= 0) return false;
    enqueue(V), charge(VECTOR_CYCLES, cycles * rule.steps);
    if (int64_t scratch = rules_for(launch.arch).scratch_address; rule.scratch && core->allocated > scratch) {
        doubt("ub_overflow", "scratch",
              {rule.name, " uses the ", SCRATCH_BYTES, " B of UB from ", scratch, ", and the buffers reach ",
               core->allocated},
              core->allocated - scratch);
        // The code of arch 2201 keeps up to 32 words there (kernel_operator_vec_cmpsel_impl.h).
        if (launch.from_plan) poison(scratch, SCRATCH_BYTES);
        else if (launch.has_values)
            clobber(scratch, std::min<int64_t>(launch.arch == 2201 ? 4 * BLOCK : SCRATCH_BYTES,
                                               launch.physical_ub - scratch));
    }
    return true;
}

constexpr int64_t ceil_div(int64_t size, int64_t unit) { return (size + unit - 1) / unit; }

// For an instruction that takes `usual` elements a cycle, unless its rule says otherwise.
int64_t cycles_of(const Rule& rule, int64_t count, int usual) {
    return ceil_div(count, rule.per_cycle ? rule.per_cycle : usual);
}

// A result that stays behind its operand never reaches what is still to be read. Nor does one repeat, which
// reads before it writes.
void check_overlap(const Rule& rule, const Region& source, const Region& target) {
    if (!source.overlaps(target) ||
        (rule.in_place && source.start == target.start && target.bytes <= source.bytes))
        return;
    bool stays_behind =
        target.start <= source.start &&
        (target.start + target.bytes <= source.start + source.bytes || target.bytes <= REPEAT_BYTES);
    add_fault(
        !stays_behind || !(rule.in_place || rule.is_library), "aliasing", "overlap",
        {"the result overlaps an operand, which ", rule.name,
         rule.in_place ? " allows only if both start together and the result is no wider" : " never allows"});
}

inline Cell read(const Region& region, int64_t at, int size) {
    return {read_bits(region.data() + at, size), read_bits(region.unset() + at, size)};
}

inline void write(const Region& region, int64_t at, int size, Cell cell) {
    write_bits(region.data() + at, size, cell.bits), write_bits(region.unset() + at, size, cell.unset);
}

// A lane of fewer than 8 bits, which starts at bit `first`.
inline Cell read_packed(const Region& region, int64_t first, int width = 1) {
    uint64_t ones = (1 << width) - 1;
    return {region.data()[first / 8] >> first % 8 & ones, region.unset()[first / 8] >> first % 8 & ones};
}

inline void write_packed(const Region& region, int64_t first, int width, Cell cell) {
    uint8_t own = ((1 << width) - 1) << first % 8, &data = region.data()[first / 8],
            &unset = region.unset()[first / 8];
    data = (data & ~own) | (cell.bits << first % 8 & own), unset = cell.unset ? unset | own : unset & ~own;
}

// An element that depends on an unwritten bit is unwritten throughout.
inline uint64_t spoiled(uint64_t unset) {
    return !unset ? 0 : uint8_t(unset) == CLOBBERED ? 0x0101010101010101ull * CLOBBERED : ~0ull;
}

// Some archs turn a float16 result of inf into the largest number, and one of NaN into 0.
inline uint64_t saturated(Type type, uint64_t bits) {
    if (type != Type::float16_ || (bits & 0x7c00) != 0x7c00 || !rules_for(launch.arch).saturates) return bits;
    return bits & 0x3ff ? 0 : bits - 1;
}

// Where a lane lies, in bytes from an operand's start, under the operand's strides.
inline int64_t strided(int64_t repeat, int64_t lane_bytes, int64_t block_stride, int64_t repeat_stride) {
    return (repeat * repeat_stride + lane_bytes / BLOCK * block_stride) * BLOCK + lane_bytes % BLOCK;
}

}  // namespace standin
