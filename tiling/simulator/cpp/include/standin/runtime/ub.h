// Accesses to UB: their bounds, their alignment, and the order of the pipes that make them.
#pragma once

#include <functional>

#include "core.h"

namespace standin {

Buffer& held(Ub at) {
    if (at.buffer < 0 || size_t(at.buffer) >= core->buffers.size()) {
        fault("queue", "", {"a LocalTensor is used before it is given a buffer"});
        halt();
    }
    Buffer& buffer = core->buffers[at.buffer];
    if (buffer.loop != NONE) core->loop = buffer.loop;
    if (buffer.state != State::HELD) {
        doubt("queue", buffer.name,
              {"a tensor of ", buffer.name, " is used while it is ",
               buffer.state == State::FREE ? "free" : "queued"});
    }
    return buffer;
}

// Whether an access needs an event or a barrier after an earlier one, where one of the two writes. The
// scalar unit has its value before it issues anything else. Pipe V starts its instructions in order, so
// nothing overtakes a read; the 950 orders all of pipe V.
bool needs_order(Pipe pipe, bool writes, int other, bool wrote) {
    if (other == SCALAR) return pipe != SCALAR && wrote && !launch.auto_sync;
    if (pipe != other) return true;
    return pipe == V ? !launch.auto_sync && wrote && launch.arch != 3510 : pipe == MTE2;
}

// What Duplicate and Gather know of their result, whatever the kernel's inputs are. Values alone would not
// do, since a real race leaves them unchanged too when a test's inputs are constant.
struct Rewrite {
    std::function<bool(int64_t)> keeps;  // whether the byte at this address of UB stays as it is
    bool fills = false;

    bool keeps_all(int64_t block, uint32_t bytes) const {
        for (int i = 0; i < BLOCK; ++i) {
            if (bytes >> i & 1 && !(keeps && keeps(block + i))) return false;
        }
        return true;
    }
};

// One instruction's access to one operand. `start` is its address in UB, or NONE if it would leave UB or the
// launch has no values.
class Region {
public:
    Region(Ub at, int64_t bytes, Pipe pipe, bool writes, int alignment = BLOCK)
        : bytes(bytes), buffer_(held(at)), pipe_(pipe), writes_(writes) {
        const std::string& name = buffer_.name;
        int64_t low = buffer_.start + at.offset;
        bool in_ub =
            low >= 0 && low + bytes <= launch.physical_ub + (at.buffer == core->compare_register) * BLOCK;
        if (at.offset < 0 || at.offset + bytes > buffer_.bytes) {
            // Kernels round a count up to whole repeats, and never use the surplus lanes.
            bool is_surplus = pipe == V && !writes && in_ub && at.offset >= 0 &&
                              at.offset + bytes - buffer_.bytes < REPEAT_BYTES;
            add_fault(!is_surplus || launch.from_plan, "tile_overflow", name,
                      {bytes, " B at offset ", at.offset, " do not fit ", name, ", a buffer of ",
                       buffer_.bytes, " B"},
                      at.offset < 0 ? -at.offset : at.offset + bytes - buffer_.bytes);
        }
        if (pipe != SCALAR && low % alignment) {
            fault("misaligned", name,
                  {"offset ", at.offset, " B into ", name, " is not on a ", alignment, " B block"});
        }
        start = in_ub && launch.has_values ? low : NONE;
        if (start != NONE) core->used = std::max(core->used, start + bytes);
    }

    // Records the use of a part, and reports an earlier one that nothing orders.
    Region& touch(int64_t from, int64_t size, const Rewrite& rewrite = {}) {
        if (start == NONE || start >= launch.physical_ub) return *this;
        int64_t low = start + from, high = std::min(low + size, end());
        uint32_t now = core->time.at[pipe_], read_unchanged = 0;
        const uint32_t* known = core->knows[pipe_].at;
        for (int64_t at = low / BLOCK * BLOCK; low < high && at < high; at += BLOCK) {
            uint32_t own =
                (at < low ? ~0u << (low - at) : ~0u) & (at + BLOCK > high ? ~0u >> (at + BLOCK - high) : ~0u);
            Uses& uses = core->uses[at / BLOCK];
            for (Pipe other :
                 {V, MTE2, MTE3, SCALAR}) {  // V first: its event would order the load before it too
                for (int wrote = !writes_; wrote < 2; ++wrote) {
                    auto [then, theirs] = uses.at[other][wrote];
                    if (then <= known[other] || !(theirs & own) || (other == pipe_ && then == now)) continue;
                    if (other == MTE3 && rewrite.keeps_all(at, theirs & own)) read_unchanged = then;
                    else meet(other, wrote, then);
                }
            }
            if (writes_) uses.filled = rewrite.fills ? uses.filled | own : uses.filled & ~own;
            auto& last = uses.at[pipe_][writes_];
            last = {now, last.time > known[pipe_] ? last.bytes | own : own};
        }
        if (read_unchanged && !raced_[MTE3][false] && !std::exchange(raced_unchanged_, true))
            race(buffer_.name, pipe_, writes_, MTE3, false, read_unchanged, launch.from_plan,
                 "; the bytes that are stored keep their values");
        return *this;
    }

    bool overlaps(const Region& other) const { return start < other.end() && other.start < end(); }
    uint8_t* data() const { return core->ub + start; }
    uint8_t* unset() const { return core->unset + start; }

    int64_t start, bytes;

private:
    // What lies beyond the buffer is judged as a tile_overflow, and not as a race or an overlap too.
    int64_t end() const { return std::min(start + bytes, buffer_.start + buffer_.bytes); }

    void meet(Pipe other, bool wrote, uint32_t then) {
        if (raced_[other][wrote] || !needs_order(pipe_, writes_, other, wrote)) return;
        // Under auto-sync the compiler makes the scalar unit wait, and all later calls with it.
        if (pipe_ == SCALAR && launch.auto_sync) return learn(SCALAR, set_event(other).progress);
        // The vendor's kernels count on any later event to cover a scalar store, and often on pipe V to keep
        // two writes in order, or to finish a write while it waits for a later load.
        bool is_settled = writes_ || (then <= core->vector_at_awaited_load && !launch.from_plan);
        bool is_likely_done =
            other == SCALAR ? then <= core->issued_before[pipe_] : pipe_ == V && other == V && is_settled;
        if (!is_likely_done || other != V || !core->has_raced)
            race(buffer_.name, pipe_, writes_, other, wrote, then, !is_likely_done);
        core->has_raced = true;
        raced_[other][wrote] = true;
    }

    const Buffer& buffer_;
    Pipe pipe_;
    bool writes_, raced_[PIPES][2] = {}, raced_unchanged_ = false;
};

Region vector_region(Ub at, int64_t bytes, bool writes, const Rewrite& rewrite = {}) {
    return Region(at, bytes, V, writes).touch(0, bytes, rewrite);
}

void poison(int64_t start, int64_t bytes) {
    if ((bytes = std::min(bytes, launch.physical_ub - start)) <= 0 || !launch.has_values) return;
    memset(core->ub + start, POISON, bytes);
    memset(core->unset + start, 0xff, bytes);
}

// Data that an instruction's scratch has replaced counts as unwritten. If it reaches a result, the fault is
// that instruction's, so such bytes have a mark of their own.
constexpr uint8_t CLOBBERED = 0x7f;
int clobbered_at;
const char* clobbered_by;

void clobber(int64_t start, int64_t bytes) {
    for (int64_t at = start; at < start + bytes; ++at) {
        if (!core->unset[at])
            core->unset[at] = CLOBBERED, clobbered_at = core->place, clobbered_by = core->instruction;
        core->ub[at] = POISON;
    }
}

void report_clobbered() {
    int place = core->place;
    const char* instruction = core->instruction;
    begin(clobbered_at, clobbered_by);
    fault("aliasing", "scratch",
          {"the scratch of ", clobbered_by, " holds data that is still needed, and that is used at ",
           spell(place)});
    begin(place, instruction);
}

const char* name_of(Ub at) {
    return size_t(at.buffer) < core->buffers.size() ? core->buffers[at.buffer].name.c_str() : "no buffer";
}

int64_t address_of(Ub at) { return at.buffer == NONE ? 0 : core->buffers[at.buffer].start + at.offset; }
uint64_t pointer_to(Ub at) { return uintptr_t(core->ub) + address_of(at); }

// Of buffers that share an address, the latest is the live one.
Ub ub_at(uint64_t address, Type type) {
    for (int i = core->buffers.size(); i--;) {
        const Buffer& buffer = core->buffers[i];
        int64_t offset = uint32_t(address) - buffer.start;
        if (0 <= offset && offset < buffer.bytes) return {i, offset, type};
    }
    fault("tile_overflow", "", {"address ", uint32_t(address), " of UB lies in no buffer"});
    halt();
}

Ub ub_at(Site site, uint64_t address, Type type) { return begin(site, "GetPhyAddr"), ub_at(address, type); }

}  // namespace standin
