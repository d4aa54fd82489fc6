// Instructions in which each element of the result depends on the same element of the operands.
#pragma once

#include "vector.h"

namespace standin {

// The first `total` lanes of a call, less those that the mask leaves out.
struct Lanes {
    int64_t total;
    int per_repeat;
    uint64_t mask[2] = {~0ull, ~0ull};

    bool has(int64_t index) const {
        if ((mask[0] & mask[1]) == ~0ull) return true;
        int lane = index % per_repeat;
        return mask[lane / 64 % 2] >> lane % 64 & 1;
    }
};

Lanes lanes_of(const Rule& rule, Span span, int per_repeat) {
    if (!span.is_masked)
        return restore_mask(), Lanes{checked_count(rule, span.count, per_repeat), per_repeat};
    if (rule.whole_repeats) return {span.count * per_repeat, per_repeat};
    if (span.sets_mask) {
        if (!span.mask.is_bits && !core->counter_mode) within("the mask", span.mask.low, 0, per_repeat);
        set_mask(span.mask);
    }
    if (!core->counter_mode) return {span.count * per_repeat, per_repeat, {core->mask[0], core->mask[1]}};
    // In counter mode the mask is the total, except that Copy takes that many in each repeat.
    int64_t count = checked_count(rule, std::min<int32_t>(core->mask[0], 1 << 24), per_repeat);
    return among(rule.name, "Copy") ? Lanes{span.count * count, int(count)} : Lanes{count, per_repeat};
}

// One operand, lane by lane. A `size` of 0 stands for one bit to a lane.
class Stream {
public:
    Stream(const Operand& operand, const Lanes& lanes, int size, bool writes)
        : operand_(operand), per_repeat_(lanes.per_repeat), size_(size) {
        if (operand.is_scalar) return;
        if (operand.repeat == NONE) {
            regions_.push_back(
                vector_region(operand.at, size ? lanes.total * size : (lanes.total + 7) / 8, writes));
            return;
        }
        int64_t extent = 0;
        for (int64_t i = 0; i < lanes.total; ++i)
            extent = lanes.has(i) ? std::max(extent, offset(i) + size) : extent;
        regions_.push_back(Region(operand.at, extent, V, writes));
        for (int64_t i = 0; i < lanes.total; ++i) {
            if (lanes.has(i)) regions_[0].touch(offset(i), size);
        }
    }

    const Region* region() const { return operand_.is_scalar ? nullptr : &regions_[0]; }

    Cell get(int64_t i) const {
        if (operand_.is_scalar) return {operand_.bits, 0};
        return size_ ? read(regions_[0], offset(i), size_) : read_bit(regions_[0], i);
    }

    void put(int64_t i, Cell cell) const {
        size_ ? write(regions_[0], offset(i), size_, cell) : write_bit(regions_[0], i, cell);
    }

private:
    int64_t offset(int64_t i) const {
        if (operand_.repeat == NONE) return i * size_;
        return strided(i / per_repeat_, i % per_repeat_ * size_, operand_.block, operand_.repeat);
    }

    Operand operand_;
    int per_repeat_, size_;
    std::vector<Region> regions_;  // none for a scalar
};

enum class Kind { COMPUTES, ACCUMULATES, COUNTS, MOVES, CASTS, SCALES, COMPARES, SELECTS };

Kind kind_of(const char* name, Type result, Type type) {
    if (among(name, "Axpy MulAddDst")) return Kind::ACCUMULATES;
    if (among(name, "CreateVecIndex")) return Kind::COUNTS;
    if (among(name, "Duplicate Copy")) return Kind::MOVES;
    if (among(name, "Compare Compares")) return Kind::COMPARES;
    if (among(name, "Select")) return Kind::SELECTS;
    if (!among(name, "Cast")) return Kind::COMPUTES;
    bool scales = type == Type::int32_ && result == Type::float16_ && core->has_deq_scale;
    return scales && !has_cast(launch.arch, type, result, RoundMode::CAST_NONE) ? Kind::SCALES : Kind::CASTS;
}

bool is_supported(const Rule& rule, Kind kind, Type result, Type type, int mode) {
    if (kind == Kind::SCALES) return true;
    if (kind == Kind::CASTS) {
        constexpr const char* MODES[] = {"NONE", "RINT", "FLOOR", "CEIL", "ROUND", "TRUNC", "ODD"};
        if (has_cast(launch.arch, type, result, RoundMode(mode))) return true;
        return unsupported({"Cast from ", type, " to ", result, " in mode CAST_", MODES[mode % 7]}), false;
    }
    if (kind == Kind::COMPARES && AscendC::CMPMODE(mode) != AscendC::CMPMODE::EQ &&
        rules_for(launch.arch).equality_only & bit(type)) {
        return unsupported({rule.name, " for ", type, " in any mode but EQ"}), false;
    }
    if (kind == Kind::ACCUMULATES && result != type && (result != Type::float32_ || type != Type::float16_)) {
        return unsupported({rule.name, " from ", type, " to ", result}), false;
    }
    return takes(rule, type);
}

void lanewise(Site site, const char* name, Operand dst, Operands operands, Span span, int mode) {
    begin(site, name);
    Rule rule = rule_for(launch.arch, name);
    Type result = dst.at.type, type = operands.end()[-1].at.type;
    Kind kind = kind_of(name, result, type);
    if (!is_supported(rule, kind, result, type, mode)) return;
    // Mode 0 of Select takes one repeat's bits again for every repeat.
    bool reuses_bits = kind == Kind::SELECTS && AscendC::SELMODE(mode) == AscendC::SELMODE::VSEL_CMPMASK_SPR;
    rule.scratch &= !reuses_bits;
    int size = size_of(type), result_size = kind == Kind::COMPARES ? 0 : size_of(result);
    Lanes lanes = lanes_of(rule, span, REPEAT_BYTES / std::max(size, result_size));
    if (!issue(rule, dst.at, lanes.total)) return;

    std::vector<Stream> in;
    for (const Operand& operand : operands) {
        bool is_bits = kind == Kind::SELECTS && in.empty();
        Lanes own = lanes;
        if (is_bits && reuses_bits) own.total = std::min<int64_t>(own.total, own.per_repeat);
        in.push_back(Stream(operand, own, is_bits ? 0 : size, false));
    }
    Stream out(dst, lanes, result_size, true);
    if (out.region()->start == NONE) return;
    for (const Stream& source : in) {
        if (source.region() && source.region()->start == NONE) return;
        if (source.region() && !span.is_masked) check_overlap(rule, *source.region(), *out.region());
    }

    const Meaning *meaning = meaning_of(name), &add = *meaning_of("Add");
    for (int64_t i = 0; i < lanes.total; ++i) {
        if (!lanes.has(i)) continue;
        Cell a = in[0].get(reuses_bits ? i % lanes.per_repeat : i), b = in.size() > 1 ? in[1].get(i) : Cell{};
        Cell cell{a.bits, size == result_size ? a.unset | b.unset : spoiled(a.unset | b.unset)};
        switch (kind) {
            case Kind::COMPUTES: cell.bits = apply(*meaning, type, type, a.bits, b.bits); break;
            case Kind::ACCUMULATES:
                b = {apply(*meaning, result, type, a.bits, b.bits)}, a = out.get(i);
                cell = {apply(add, result, result, a.bits, b.bits), cell.unset | a.unset};
                break;
            case Kind::COUNTS:
                cell.bits = is_float(type) ? bits_of(type, real_of(type, a.bits) + i) : a.bits + i;
                break;
            case Kind::MOVES: break;
            case Kind::CASTS: cell.bits = cast(result, type, RoundMode(mode), a.bits); break;
            case Kind::SCALES: cell.bits = bits_of(result, double(int32_t(a.bits)) * core->deq_scale); break;
            case Kind::COMPARES: cell.bits = compare(AscendC::CMPMODE(mode), type, a.bits, b.bits); break;
            case Kind::SELECTS: cell = a.bits ? b : in[2].get(i), cell.unset |= spoiled(a.unset); break;
        }
        out.put(i, cell);
    }
}

// Without a temporary of its own, a high-level function takes what InitBuffer has left of UB.
void library(Site site, const char* name, Ub dst, Operands operands, const Ub* temporary, int64_t count) {
    lanewise(site, name, dst, operands, count);
    if (!rule_for(launch.arch, name).temporary || count <= 0) return;
    if (temporary) {
        Region region = vector_region(*temporary, REPEAT_BYTES, true);
        if (region.start != NONE) poison(region.start, region.bytes);
    } else if (int64_t lacking = core->allocated + REPEAT_BYTES - launch.ub_bytes; lacking > 0) {
        fault("ub_overflow", "temporary",
              {name, " needs at least ", REPEAT_BYTES, " B of free UB, and the buffers take ",
               core->allocated, " B of ", launch.ub_bytes},
              lacking);
    }
}

}  // namespace standin
