// Instructions in which each element of the result depends on the same element of the operands.
#pragma once

#include "lanes.h"

namespace standin {

enum class Kind { COMPUTES, ACCUMULATES, COUNTS, MOVES, CASTS, SCALES, COMPARES, SELECTS };

Kind kind_of(const char* name, Type result, Type type) {
    if (among(name, "Axpy MulAddDst FusedMulAdd MulAddRelu FusedMulAddRelu")) return Kind::ACCUMULATES;
    if (among(name, "CreateVecIndex")) return Kind::COUNTS;
    if (among(name, "Duplicate Copy")) return Kind::MOVES;
    if (among(name, "Compare Compares")) return Kind::COMPARES;
    if (among(name, "Select")) return Kind::SELECTS;
    if (!among(name, "Cast")) return Kind::COMPUTES;
    bool scales =
        type == Type::int32_ && result == Type::float16_ && (core->has_deq_scale || launch.arch != 3002);
    return scales && !has_cast(launch.arch, type, result, RoundMode::CAST_NONE) ? Kind::SCALES : Kind::CASTS;
}

bool is_supported(const Rule& rule, Kind kind, Type result, Type type, int mode) {
    if (result == Type::other_ || type == Type::other_) return takes(rule, Type::other_);
    if (kind == Kind::SCALES) {
        if (!core->has_deq_scale)
            warn("uninitialized", "scale",
                 {"Cast from int32 to float16 multiplies by the scale of SetDeqScale, which is not set"});
        return true;
    }
    if (kind == Kind::CASTS) {
        constexpr const char* MODES[] = {"NONE", "RINT", "FLOOR", "CEIL", "ROUND", "TRUNC", "ODD", "HYBRID"};
        bool packs = (type == Type::int4_ && result == Type::float16_) ||
                     (type == Type::float16_ && result == Type::int4_);
        if (has_cast(launch.arch, type, result, RoundMode(mode)) || (packs && launch.arch >= 2201))
            return true;
        // The 950's code keeps the CAST_NONE of arch 2201 (dav_3510/kernel_operator_vec_vconv_impl.h).
        bool is_none = RoundMode(mode) == RoundMode::CAST_NONE;
        if (is_none && launch.arch == 3510 && has_cast(2201, type, result, RoundMode::CAST_NONE)) {
            doubt("unsupported", "mode",
                  {"CAST_NONE from ", type, " to ", result, " is undocumented here, and acts as CAST_RINT"});
            return true;
        }
        return unsupported({"Cast from ", type, " to ", result, " in mode CAST_", MODES[mode % 8]}), false;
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

// The usual case, as a plain loop: dense float operands, all of them written. False if it is another.
template <class T>
bool compute_dense(const Meaning& meaning, const std::vector<Stream>& in, const Stream& out, int64_t count) {
    T scalars[2] = {};
    const T* data[2] = {scalars, scalars};
    int64_t steps[2] = {};
    for (size_t i = 0; i < in.size(); ++i) {
        const Region* region = in[i].region();
        if (region && (!in[i].is_dense || !all_written(region->unset(), region->bytes))) return false;
        scalars[i] = from_bits<T>(in[i].operand().bits);
        data[i] = region ? (const T*)region->data() : scalars + i, steps[i] = region != nullptr;
    }
    T* result = (T*)out.region()->data();
    for (int64_t i = 0; i < count; ++i)
        result[i] = T(meaning.real(float(data[0][i * steps[0]]), float(data[1][i * steps[1]]), 0));
    memset(out.region()->unset(), 0, count * sizeof(T));
    return true;
}

// With one operand written, some results do not depend on the other.
uint64_t unset_of_bits(const char* name, Cell a, Cell b) {
    if (name[0] == 'A') return (a.unset & (b.bits | b.unset)) | (b.unset & a.bits);
    return (a.unset & (~b.bits | b.unset)) | (b.unset & ~a.bits);
}

// Duplicate keeps the bytes that an earlier one has filled with the same value.
Rewrite filling(uint64_t bits, int size) {
    auto keeps = [=](int64_t at) {
        return core->uses[at / BLOCK].filled >> at % BLOCK & 1 && !core->unset[at] &&
               core->ub[at] == uint8_t(bits >> at % size * 8);
    };
    return {keeps, true};
}

void run_lanes(Rule rule, Operand dst, Operands operands, Span span, int mode) {
    const char* name = rule.name;
    Type result = dst.at.type, type = operands.end()[-1].at.type;
    Kind kind = kind_of(name, result, type);
    // Before the 950 these take any tensor as 16-bit words, and count those.
    bool is_bitwise = among(name, "And Or");
    if (is_bitwise && launch.arch != 3510 && !(rule.types & bit(type)) && size_of(type) == 4)
        result = type = Type::uint16_;
    if (!is_supported(rule, kind, result, type, mode)) return;
    // Mode 0 of Select takes one repeat's bits again for every repeat.
    bool reuses_bits = kind == Kind::SELECTS && AscendC::SELMODE(mode) == AscendC::SELMODE::VSEL_CMPMASK_SPR;
    rule.scratch &= !reuses_bits;
    int width = width_of(type), result_width = kind == Kind::COMPARES ? 1 : width_of(result);
    int per_repeat = REPEAT_BYTES * 8 / std::max(width, result_width);
    Lanes lanes = lanes_of(rule, span, per_repeat);
    int64_t cycles = lanes.repeats ? lanes.repeats * cycles_of(rule, per_repeat, per_repeat)
                                   : cycles_of(rule, lanes.total, per_repeat);
    if (!issue(rule, dst.at, lanes.total, cycles)) return;

    std::vector<Stream> in;
    in.reserve(operands.size());
    for (const Operand& operand : operands) {
        bool is_bits = kind == Kind::SELECTS && in.empty();
        Lanes own = lanes;
        if (is_bits && reuses_bits) own.total = std::min<int64_t>(own.total, own.per_repeat);
        in.emplace_back(operand, own, is_bits ? 1 : width, false);
    }
    if (kind == Kind::ACCUMULATES) in.emplace_back(dst, lanes, result_width, false);
    bool fills = kind == Kind::MOVES && in[0].operand().is_scalar;
    Rewrite rewrite = fills ? filling(in[0].operand().bits, size_of(type)) : Rewrite();
    Stream out(dst, lanes, result_width, true, rewrite);
    if (out.is_missing()) return;
    for (const Stream& source : in) {
        if (source.is_missing()) return;
        if (!source.region() || (kind == Kind::SELECTS && &source == &in[0] && span.is_masked)) continue;
        span.is_masked ? check_repeats(rule, source, out, lanes)
                       : check_overlap(rule, *source.region(), *out.region());
    }

    const Meaning* meaning = meaning_of(name);
    if (kind == Kind::COMPUTES && result == type && in.size() < 3 && out.is_dense && lanes.is_full()) {
        if (type == Type::float32_ && compute_dense<float>(*meaning, in, out, lanes.total)) return;
        if (type == Type::float16_ && !rules_for(launch.arch).saturates &&
            compute_dense<half>(*meaning, in, out, lanes.total))
            return;
    }
    std::vector<Cell> cells(lanes.per_repeat);
    for (int64_t repeat = 0, first = 0; first < lanes.total; ++repeat, first += lanes.per_repeat) {
        int count = std::min<int64_t>(lanes.per_repeat, lanes.total - first);
        for (int i = 0; i < count; ++i) {
            if (!lanes.has(i)) continue;
            Cell a = in[0].get(reuses_bits ? 0 : repeat, i),
                 b = in.size() > 1 ? in[1].get(repeat, i) : Cell{},
                 c = in.size() > 2 ? in[2].get(repeat, i) : Cell{};
            Cell& cell = cells[i] = {a.bits, width == result_width ? a.unset | b.unset | c.unset
                                                                   : spoiled(a.unset | b.unset | c.unset)};
            switch (kind) {
                case Kind::COMPUTES:
                case Kind::ACCUMULATES:
                    cell.bits = apply(*meaning, result, type, a.bits, b.bits, c.bits);
                    if (is_bitwise) cell.unset = unset_of_bits(name, a, b);
                    break;
                case Kind::COUNTS:
                    cell.bits = is_float(type) ? bits_of(type, real_of(type, a.bits) + first + i)
                                               : a.bits + first + i;
                    break;
                case Kind::MOVES: break;
                case Kind::CASTS: cell.bits = cast(result, type, RoundMode(mode), a.bits); break;
                case Kind::SCALES:
                    cell.bits = bits_of(result, double(int32_t(a.bits)) * core->deq_scale);
                    break;
                case Kind::COMPARES: cell.bits = compare(AscendC::CMPMODE(mode), type, a.bits, b.bits); break;
                case Kind::SELECTS: cell = a.bits ? b : c, cell.unset |= spoiled(a.unset); break;
            }
            if (kind != Kind::MOVES && kind != Kind::SELECTS) cell.bits = saturated(result, cell.bits);
        }
        for (int i = 0; i < count; ++i) {
            if (lanes.has(i)) out.put(repeat, i, cells[i]);
        }
    }
}

void lanewise(Site site, const char* name, Operand dst, Operands operands, Span span, int mode) {
    begin(site, name);
    run_lanes(rule_for(launch.arch, name), dst, operands, span, mode);
}

Operand element(Site site, const char* name, Ub at) {
    begin(site, name), enqueue(V);
    Region region(at, size_of(at.type), V, false, size_of(at.type));
    if (region.touch(0, region.bytes).start == NONE) return {at.type, 0};
    Cell cell = read(region, 0, region.bytes);
    if (cell.unset) fault("uninitialized", name_of(at), {"the scalar in ", name_of(at), " is never written"});
    return {at.type, cell.bits};
}

// Without a temporary of its own, a high-level function takes what InitBuffer has left of UB.
void use_temporary(const Rule& rule, const Ub* temporary) {
    if (!rule.temporary) return;
    if (temporary) {
        Region region = vector_region(*temporary, REPEAT_BYTES, true);
        if (region.start != NONE) clobber(region.start, region.bytes);
    } else if (int64_t lacking = core->allocated + REPEAT_BYTES - launch.ub_bytes; lacking > 0) {
        fault("ub_overflow", "temporary",
              {rule.name, " needs at least ", REPEAT_BYTES, " B of free UB, and the buffers take ",
               core->allocated, " B of ", launch.ub_bytes},
              lacking);
    }
}

// The vendor's functions have barriers between their steps, and most have one at each end.
void library(Site site, const char* name, Ub dst, Operands operands, const Ub* temporary, int64_t count) {
    begin(site, name);
    Rule rule = rule_for(launch.arch, name);
    rule.is_library = true;
    barrier(PIPE_V);
    run_lanes(rule, dst, operands, count, 0);
    if (count > 0 && launch.arch != 3510) use_temporary(rule, temporary);
    barrier(PIPE_V);
}

// The register of Compare and Select is kept past the end of UB, where no buffer reaches.
Ub compare_register(Type type) {
    if (core->compare_register == NONE) {
        core->compare_register = core->buffers.size();
        core->buffers.push_back({"the compare register", launch.physical_ub, BLOCK, NONE, State::HELD, {}});
    }
    return {core->compare_register, 0, type};
}

uint64_t compare_register_bits() {
    if (!launch.has_values) needs_values();
    return read_bits(core->ub + launch.physical_ub, 8);
}

void copy_compare_register(Site site, Ub tensor, bool sets) {
    begin(site, sets ? "SetCmpMask" : "GetCmpMask");
    charge(VECTOR_INSTRUCTIONS), enqueue(V);
    Region own(compare_register({}), 16, V, sets), other = vector_region(tensor, 16, !sets);
    if (other.start == NONE) return;
    const Region &from = sets ? other : own, &to = sets ? own : other;
    memcpy(to.data(), from.data(), 16), memcpy(to.unset(), from.unset(), 16);
}

}  // namespace standin
