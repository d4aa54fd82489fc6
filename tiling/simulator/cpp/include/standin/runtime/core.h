// One core: its UB, its buffers, and what its pipes know of each other's progress.
#pragma once

#include <ucontext.h>

#include "launch.h"

namespace standin {

enum Pipe { MTE2, V, MTE3, PIPES, SCALAR = PIPES };
constexpr const char* PIPE_NAMES[] = {"MTE2", "V", "MTE3"};
constexpr int BLOCK = AscendC::ONE_BLK_SIZE, FLAGS = 8;

// How many instructions of each pipe are known to have finished.
struct Clock {
    uint32_t at[PIPES] = {};
};

struct Event {
    bool is_set = false;
    HardEvent kind{};
    Clock progress;
};

// When each pipe last read, and wrote, a piece of memory.
struct Uses {
    uint32_t at[PIPES][2] = {};
};

enum class State { FREE, HELD, QUEUED };

struct Buffer {
    std::string name;
    int64_t start, bytes;
    int queue;
    State state;
    Event event;
    int64_t loop = NONE;
};

// A TBuf is a queue whose depth is NONE.
struct Queue {
    HardEvent route;
    int depth, first, count;
    bool holds_events = true;
    int64_t turn = 0, taken = 0;
    std::vector<int> queued;
};

struct Core {
    explicit Core(int64_t index)
        : index(index),
          ub(launch.ub_bytes, POISON),
          unset(launch.ub_bytes, 0xff),
          uses(launch.ub_bytes / BLOCK + 1) {}

    int64_t index, phase = 0, loop = NONE, idle_copies = 0;
    const char* instruction = "";
    Site site{"", 0};

    std::vector<uint8_t> ub, unset;  // a set bit of `unset` has never been written
    std::vector<Uses> uses;          // by block
    void* pipe = nullptr;
    int64_t allocated = 0;
    std::vector<Buffer> buffers;
    std::vector<Queue> queues;
    size_t first_live_queue = 0;

    Clock time, knows[PIPES];
    Event flags[64][FLAGS];
    uint8_t taken_flags[64] = {};
    struct {
        uint32_t time = 0;
        int64_t low = INT64_MAX, high = 0;
    } workspace_uses[2];  // loads, stores

    uint64_t mask[2] = {~0ull, ~0ull}, pad_value = 0;
    bool counter_mode = false, has_pad_value = false, has_deq_scale = false;
    float deq_scale = 1;
    const char* atomic = nullptr;
    Type atomic_type{};

    enum { RUNNING, WAITING, HALTED, DONE } status = RUNNING;
    ucontext_t context;
    uint8_t* stack = nullptr;
}* core;

ucontext_t scheduler;

int64_t block_index() { return core->index; }

// Every call starts here, so that a fault, a crash or a hang can say where the core was.
void begin(Site site, const char* instruction) { core->site = site, core->instruction = instruction; }

void trace(Text details) {
    if (core->index != launch.traced_core || report.trace_lines > TRACE_LINES) return;
    if (report.trace_lines++ == TRACE_LINES)
        report.trace += join({"# the trace ends here, past ", TRACE_LINES, " lines\n"});
    else report.trace += join({core->instruction, " ", join(details), "  # ", spell(core->site), "\n"});
}

// One fault is one code from one instruction about one subject, such as a buffer. Repeats are counted.
void fault(const char* code, Part subject, Text text, int64_t bytes = NONE, int64_t elements = 0) {
    for (Fault& known : report.faults) {
        if (known.subject == subject.text && known.code == code && known.instruction == core->instruction) {
            known.count += 1, known.elements += elements;
            return;
        }
    }
    report.faults.push_back({code, core->instruction, subject.text, join(text),
                             core->site.line ? spell(core->site) : "", core->index, core->loop, bytes,
                             elements, 1});
}

void unsupported(Text what) {
    std::string lacking = join(what);
    fault("unsupported", lacking, {launch.platform, " has no ", lacking});
}

bool within(const char* what, int64_t value, int64_t low, int64_t high) {
    if (low <= value && value <= high) return true;
    fault("instruction_limit", what, {what, " is ", value, ", outside ", low, " to ", high});
    return false;
}

// This core cannot go on; the finding that says why has been recorded.
[[noreturn]] void halt() {
    core->status = Core::HALTED;
    setcontext(&scheduler);
    __builtin_unreachable();
}

// Events

Pipe pipe_of(int pipe) {
    return pipe == PIPE_MTE2 ? MTE2 : pipe == PIPE_V ? V : pipe == PIPE_MTE3 ? MTE3 : SCALAR;
}
HardEvent reverse(HardEvent kind) { return HardEvent(int(kind) % 8 * 8 + int(kind) / 8); }

Event set_event(HardEvent kind) {
    Pipe setter = pipe_of(int(kind) / 8);
    if (setter == SCALAR) return {true, kind, {}};
    Event event{true, kind, core->knows[setter]};
    event.progress.at[setter] = core->time.at[setter];
    return event;
}

// The scalar unit issues every instruction, so when it waits, all pipes do.
void wait_event(Event& event) {
    Pipe waiter = pipe_of(int(event.kind) % 8);
    for (int pipe = 0; event.is_set && pipe < PIPES; ++pipe) {
        for (int other = 0; (waiter == pipe || waiter == SCALAR) && other < PIPES; ++other) {
            core->knows[pipe].at[other] = std::max(core->knows[pipe].at[other], event.progress.at[other]);
        }
    }
    event.is_set = false;
}

void barrier(pipe_t pipe) {
    if (pipe == PIPE_ALL) {
        for (Clock& known : core->knows) known = core->time;
    } else if (Pipe own = pipe_of(pipe); own != SCALAR) {
        core->knows[own].at[own] = core->time.at[own];
    }
}

void race(const std::string& name, int pipe, bool writes, int other, bool wrote) {
    if (pipe == other) {
        return fault(
            "race", name,
            {"two loads into the same part of ", name, " are unordered without PipeBarrier<PIPE_MTE2>"});
    }
    fault("race", name,
          {PIPE_NAMES[pipe], writes ? " writes " : " reads ", name, ", which ", PIPE_NAMES[other],
           wrote ? " writes" : " reads", ", with no ", PIPE_NAMES[other], "_", PIPE_NAMES[pipe],
           " event between them"});
}

// UB

Buffer& held(Ub at) {
    if (at.buffer < 0 || size_t(at.buffer) >= core->buffers.size()) {
        fault("queue", "", {"a LocalTensor is used before it is given a buffer"});
        halt();
    }
    Buffer& buffer = core->buffers[at.buffer];
    if (buffer.loop != NONE) core->loop = buffer.loop;
    if (buffer.state != State::HELD) {
        fault("queue", buffer.name,
              {"a tensor of ", buffer.name, " is used while it is ",
               buffer.state == State::FREE ? "free" : "queued"});
    }
    return buffer;
}

// One instruction's access to one operand. `start` is its address in UB, or NONE if it would leave UB.
// The scalar unit needs no alignment, and the compiler orders it.
class Region {
public:
    Region(Ub at, int64_t bytes, Pipe pipe, bool writes, int alignment = BLOCK)
        : bytes(bytes), buffer_(held(at)), pipe_(pipe), writes_(writes), offset_(at.offset) {
        const std::string& name = buffer_.name;
        if (at.offset + bytes > buffer_.bytes) {
            fault("tile_overflow", name,
                  {bytes, " B at offset ", at.offset, " do not fit ", name, ", a buffer of ", buffer_.bytes,
                   " B"},
                  at.offset + bytes - buffer_.bytes);
        }
        if (pipe != SCALAR && (buffer_.start + at.offset) % alignment) {
            fault("misaligned", name,
                  {"offset ", at.offset, " B into ", name, " is not on a ", alignment, " B block"});
        }
        start = buffer_.start + at.offset + bytes <= launch.ub_bytes ? buffer_.start + at.offset : NONE;
    }

    // Records the use of a part, and reports an earlier one that nothing orders. Beyond its buffer an
    // access is a tile_overflow already.
    Region& touch(int64_t from, int64_t size) {
        int64_t low = buffer_.start + offset_ + from;
        int64_t high = std::min(std::min(low + size, buffer_.start + buffer_.bytes), launch.ub_bytes);
        uint32_t now = core->time.at[pipe_];
        for (int64_t block = low / BLOCK; low < high && block * BLOCK < high; ++block) {
            Uses& uses = core->uses[block];
            for (int other : {V, MTE2, MTE3}) {  // V first: its event would order the load before it too
                for (int wrote = !writes_; wrote < 2; ++wrote) {
                    uint32_t then = uses.at[other][wrote];
                    if (then <= core->knows[pipe_].at[other] ||
                        (other == pipe_ && (pipe_ != MTE2 || then == now)))
                        continue;
                    if (!raced_[other][wrote]) race(buffer_.name, pipe_, writes_, other, wrote);
                    raced_[other][wrote] = true;
                }
            }
            uses.at[pipe_][writes_] = now;
        }
        return *this;
    }

    bool overlaps(const Region& other) const {
        return start < other.start + other.bytes && other.start < start + bytes;
    }
    uint8_t* data() const { return core->ub.data() + start; }
    uint8_t* unset() const { return core->unset.data() + start; }

    int64_t start, bytes;

private:
    const Buffer& buffer_;
    Pipe pipe_;
    bool writes_, raced_[PIPES][2] = {};
    int64_t offset_;
};

Region vector_region(Ub at, int64_t bytes, bool writes) {
    return Region(at, bytes, V, writes).touch(0, bytes);
}

void poison(int64_t start, int64_t bytes) {
    if ((bytes = std::min(bytes, launch.ub_bytes - start)) <= 0) return;
    memset(&core->ub[start], POISON, bytes);
    memset(&core->unset[start], 0xff, bytes);
}

const char* name_of(Ub at) {
    return size_t(at.buffer) < core->buffers.size() ? core->buffers[at.buffer].name.c_str() : "no buffer";
}

}  // namespace standin
