// The form of the tables that the engine generates from tiling.kernel, and look-ups in them.
#pragma once

#include <cstring>
#include <unordered_map>

#include "../calls.h"

namespace standin {

using Types = uint32_t;

constexpr Types bit(Type type) { return 1u << int(type); }
constexpr uint32_t bit(RoundMode mode) { return 1u << int(mode); }

struct TypeFacts {
    const char* name;
    int bytes;
    char kind;  // NumPy's letter
};

struct CopyRules {
    Types types;
    int64_t length_bytes, gm_gap_bytes, ub_gap_blocks;
};

struct ArchRules {
    int arch, queue_buffers;
    int64_t scratch_address, narrow_gather_elements;
    bool saturates;
    Types equality_only;
    CopyRules plain, padded;
};

struct Rule {
    const char* name;
    int arch;
    Types types;
    bool in_place, whole_repeats, scratch, temporary;
    int max_repeats, per_cycle;
    int steps;  // the vector instructions that the call stands for
    bool is_library = false;
};

struct CastRule {
    int arch;
    Type from, to;
    uint32_t modes;
};

#include "standin_tables.h"

const ArchRules& rules_for(int arch) {
    const ArchRules* found = ARCH_RULES;
    while (found->arch != arch) ++found;
    return *found;
}

// An instruction that the arch lacks has no types. Names are literals, so their addresses serve as keys.
Rule rule_for(int arch, const char* name) {
    static std::unordered_map<const char*, Rule> known;
    auto [found, is_new] = known.try_emplace(name, Rule{name, arch, 0, true, false, false, false, 0, 0, 1});
    for (const Rule* rule = RULES; is_new && rule != std::end(RULES); ++rule) {
        if (rule->arch == arch && !strcmp(rule->name, name)) found->second = *rule;
    }
    return found->second;
}

bool has_cast(int arch, Type from, Type to, RoundMode mode) {
    for (const CastRule& rule : CAST_RULES) {
        if (rule.arch == arch && rule.from == from && rule.to == to) return rule.modes & bit(mode);
    }
    return false;
}

constexpr int size_of(Type type) { return facts(type).bytes; }
constexpr int64_t round_up(int64_t size, int64_t unit) { return (size + unit - 1) / unit * unit; }

}  // namespace standin
