// The lanes that a vector instruction works on, and where an operand has them.
#pragma once

#include "vector.h"

namespace standin {

// The first `total` lanes of a call, less those that the mask leaves out.
struct Lanes {
    int64_t total;
    int per_repeat;
    uint64_t mask[2] = {~0ull, ~0ull};
    int64_t repeats = 0;  // if the call gives their number

    bool is_full() const { return (mask[0] & mask[1]) == ~0ull; }

    bool has(int64_t index) const {
        if (is_full()) return true;
        int lane = index % per_repeat;
        return mask[lane / 64 % 2] >> lane % 64 & 1;
    }
};

Lanes lanes_of(const Rule& rule, Span span, int per_repeat) {
    if (!span.is_masked)
        return restore_mask(), Lanes{checked_count(rule, span.count, per_repeat), per_repeat};
    if (span.sets_mask && !rule.whole_repeats) {
        // Kernels pass the mask of 16-bit elements for wider ones, which selects every lane.
        if (!span.mask.is_bits && !core->counter_mode && span.mask.low > uint64_t(per_repeat))
            add_fault(launch.from_plan || span.mask.low != 128, "instruction_limit", "the mask",
                      {"the mask is ", span.mask.low, ", outside 0 to ", per_repeat});
        set_mask(span.mask);
    }
    if (!core->counter_mode) {
        check_narrowed("repeatTime", span.count, 1, as_count);
        Lanes lanes{span.count * per_repeat, per_repeat, {~0ull, ~0ull}, span.count};
        if (rule.whole_repeats) return lanes;
        // Bits beyond a repeat's lanes mean nothing.
        lanes.mask[0] = core->mask[0] | (per_repeat < 64 ? ~0ull << per_repeat : 0);
        lanes.mask[1] = per_repeat > 64 ? core->mask[1] : ~0ull;
        return lanes;
    }
    // In counter mode the mask is the total, except that Copy takes that many in each repeat.
    int64_t count = std::min<int32_t>(span.sets_mask ? span.mask.low : core->mask[0], 1 << 24);
    if (rule.whole_repeats) return {round_up(count, per_repeat), per_repeat};
    count = checked_count(rule, count, per_repeat);
    return among(rule.name, "Copy") ? Lanes{span.count * count, int(count)} : Lanes{count, per_repeat};
}

// One operand, lane by lane. A lane has `width` bits: 1, 4 or whole bytes.
class Stream {
public:
    Stream(const Operand& operand, const Lanes& lanes, int width, bool writes, const Rewrite& rewrite = {})
        : operand_(operand), per_repeat_(lanes.per_repeat), width_(width) {
        if (operand.is_scalar) return;
        if (operand.repeat != NONE && lanes.total > per_repeat_)
            check_narrowed("a repeat stride", operand.repeat, 1, as_stride);
        is_dense = operand.repeat == NONE ||
                   (operand.block == 1 &&
                    (lanes.total <= per_repeat_ || operand.repeat * BLOCK * 8 == per_repeat_ * width));
        if (is_dense && (lanes.is_full() || width == 1)) {
            regions_.push_back(vector_region(operand.at, ceil_div(lanes.total * width, 8), writes, rewrite));
            return;
        }
        int64_t extent = 0;
        each_run(lanes, [&](int64_t, int64_t at, int64_t bytes) { extent = std::max(extent, at + bytes); });
        regions_.push_back(Region(operand.at, extent, V, writes));
        if (regions_[0].start != NONE)
            each_run(lanes,
                     [&](int64_t, int64_t at, int64_t bytes) { regions_[0].touch(at, bytes, rewrite); });
    }

    // Calls `visit(repeat, at, bytes)` for each run of lanes under the mask that lie in one block.
    template <class Visit>
    void each_run(const Lanes& lanes, Visit visit) const {
        int per_block = BLOCK * 8 / width_;
        struct Run {
            int first, count;
        };
        std::vector<Run> runs;
        for (int lane = 0; lane < per_repeat_; ++lane) {
            if (!lanes.has(lane)) continue;
            if (lane % per_block && lanes.has(lane - 1)) runs.back().count += 1;
            else runs.push_back({lane, 1});
        }
        for (int64_t repeat = 0, first = 0; first < lanes.total; ++repeat, first += per_repeat_) {
            for (Run run : runs) {
                int64_t count = std::min<int64_t>(run.count, lanes.total - first - run.first);
                if (count > 0) visit(repeat, bit_of(repeat, run.first) / 8, ceil_div(count * width_, 8));
            }
        }
    }

    const Region* region() const { return operand_.is_scalar ? nullptr : &regions_[0]; }
    bool is_missing() const { return region() && region()->start == NONE; }
    const Operand& operand() const { return operand_; }

    Cell get(int64_t repeat, int lane) const {
        if (operand_.is_scalar) return {operand_.bits, 0};
        int64_t bit = bit_of(repeat, lane);
        return width_ < 8 ? read_packed(regions_[0], bit, width_) : read(regions_[0], bit / 8, width_ / 8);
    }

    void put(int64_t repeat, int lane, Cell cell) const {
        int64_t bit = bit_of(repeat, lane);
        width_ < 8 ? write_packed(regions_[0], bit, width_, cell)
                   : write(regions_[0], bit / 8, width_ / 8, cell);
    }

    bool is_dense = true;

private:
    int64_t bit_of(int64_t repeat, int64_t lane) const {
        if (is_dense) return (repeat * per_repeat_ + lane) * width_;
        return strided(repeat, lane * width_ / 8, operand_.block, operand_.repeat) * 8 + lane * width_ % 8;
    }

    Operand operand_;
    int per_repeat_, width_;
    std::vector<Region> regions_;  // none for a scalar
};

// No repeat may read what an earlier one wrote, except to accumulate in place with a repeat stride of 0.
void check_repeats(const Rule& rule, const Stream& source, const Stream& target, const Lanes& lanes) {
    const Region &from = *source.region(), &to = *target.region();
    const Operand &a = source.operand(), &b = target.operand();
    bool is_same =
        from.start == to.start && a.block == b.block && a.repeat == b.repeat && from.bytes == to.bytes;
    if (!from.overlaps(to) || is_same || lanes.total <= lanes.per_repeat) return;
    std::vector<int64_t> first_write(to.bytes, INT64_MAX);
    target.each_run(lanes, [&](int64_t repeat, int64_t at, int64_t bytes) {
        for (int64_t i = at; i < at + bytes; ++i) first_write[i] = std::min(first_write[i], repeat);
    });
    bool clashes = false;
    source.each_run(lanes, [&](int64_t repeat, int64_t at, int64_t) {
        int64_t i = from.start + at - to.start;
        clashes |= i >= 0 && i < to.bytes && first_write[i] < repeat;
    });
    if (clashes)
        add_fault(a.repeat && b.repeat, "aliasing", "repeats",
                  {"a repeat of ", rule.name, " reads what an earlier one has written"});
}

}  // namespace standin
