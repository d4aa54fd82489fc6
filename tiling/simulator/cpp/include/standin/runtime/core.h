// One core: its UB, its buffers, and what its pipes know of each other's progress.
#pragma once

#include <ucontext.h>

#include "launch.h"

namespace standin {

enum Pipe { MTE2, V, MTE3, SCALAR, PIPES };
constexpr const char* PIPE_NAMES[] = {"MTE2", "V", "MTE3", "S"};
constexpr int BLOCK = AscendC::ONE_BLK_SIZE, FLAGS = 8;
// Each live core's UB starts at a multiple of 2^32, so the low half of a pointer is the chip's address.
constexpr uintptr_t UB_START = 1ull << 43, UB_SPACING = 1ull << 32;

// How many instructions of each pipe are known to have finished.
struct Clock {
    uint32_t at[PIPES] = {};
};

struct Event {
    bool is_set = false;
    HardEvent kind{};
    Clock progress;
    uint32_t issued = 0;
};

// When each pipe last read, and wrote, a block of UB, and which of its bytes.
struct Uses {
    struct {
        uint32_t time, bytes;
    } at[PIPES][2];
    uint32_t filled;  // the bytes that Duplicate was the last to write
};

enum class State { FREE, HELD, QUEUED };

struct Buffer {
    std::string name;
    int64_t start, bytes;
    int queue;
    State state;
    Event event;
    int64_t loop = NONE;
    int32_t tag = 0;
    int taken_at = 0;
};

// A TBuf is a queue whose depth is NONE.
struct Queue {
    HardEvent route;
    int depth, first, count, pool;
    bool holds_events = true;
    int64_t turn = 0, taken = 0;
    std::vector<int> queued;
};

struct Pool {
    int64_t start, bytes, allocated = 0;
};

// A copy to or from GM, which another pipe may not know to have finished.
struct Transfer {
    int64_t start, length, rows, pitch;
    uint32_t time;
    bool is_atomic;
};

// A value that did not fit on its way into a parameter.
struct Narrowing {
    int place, bytes;
    int64_t given;
    Reach reach;
};

// A core's UB and stack, which the next core takes over. Only the first `used` bytes of UB need clearing.
struct Memory {
    uint8_t *ub, *unset, *stack;  // a set bit of `unset` has never been written
    Uses* uses;                   // by block
    int64_t used;
};

struct Core : Memory {
    int64_t index, phase = 0, loop = NONE, idle_copies = 0, polls = 0, syncs = 0;
    const char* instruction = "";
    int place = 0;
    Work work;
    bool loading = false, has_invalidated = false;
    std::unordered_map<const uint8_t*, size_t> polled;  // each flag that was read, and its row of the log
    int polling_place = NONE;

    void* pipe = nullptr;
    int64_t allocated = 0;
    std::vector<Buffer> buffers;
    std::vector<Queue> queues;
    std::vector<Pool> pools;
    size_t first_live_queue = 0;
    int compare_register = NONE, last_init = 0, flag_places[64] = {};

    Clock time, knows[PIPES];
    uint32_t issued_before[PIPES] =
        {};                  // the scalar unit's time when the last event that a pipe waited for was set
    // The time of pipe V when the last load was issued, and when the last one that V has waited for was.
    uint32_t vector_at_load = 0, vector_at_awaited_load = 0;
    bool has_raced = false;  // in the current instruction
    std::vector<int> places[PIPES];       // of each pipe's instructions
    std::vector<Event> flags[64][FLAGS];  // those that are set, oldest first
    uint8_t taken_flags[64] = {};
    std::unordered_map<int, std::vector<Transfer>> transfers[2];  // loads and stores, by tensor
    std::vector<uintptr_t> dirty_lines;
    struct Repeated {
        uint64_t bytes;
        int place;
    };
    std::unordered_map<uintptr_t, Repeated> repeated_stores;  // of another core, by cache line
    std::unordered_map<int64_t, int64_t> signals_taken;
    std::vector<Narrowing> narrowings;

    uint64_t mask[2] = {~0ull, ~0ull}, pad_value = 0, control = 0, kept = 0;
    bool counter_mode = false, has_pad_value = false, has_deq_scale = false;
    float deq_scale = 1;
    const char* atomic = nullptr;
    Type atomic_type{};
    int atomic_place = 0, counter_place = 0;
    Cell reduced, reduced_index;
    uint16_t merged[4] = {};
    AscendC::LoopModeParams loops[2] = {{1, 1}, {1, 1}};  // of loads, and of stores

    enum { RUNNING, WAITING, POLLING, HALTED, DONE } status = RUNNING;
    ucontext_t context;
}* core;

ucontext_t scheduler;

int64_t block_index() { return core->index; }

// Every call starts here, so that a fault, a crash or a hang can say where the core was.
void begin(int place, const char* instruction) { core->place = place, core->instruction = instruction; }
void begin(Site site, const char* instruction) { begin(place_of(site), instruction); }

void charge(Count what, int64_t amount = 1) {
    core->work.of[what] += amount, report.places[core->place].work.of[what] += amount;
}

// Puts the current instruction on a pipe.
void enqueue(Pipe pipe) {
    core->time.at[pipe] += 1, core->has_raced = false;
    if (pipe == MTE2) core->vector_at_load = core->time.at[V];
    if (launch.has_values || pipe == MTE2 || pipe == MTE3) core->places[pipe].push_back(core->place);
}

void trace(Text details) {
    if (core->index != launch.traced_core || report.trace_lines > TRACE_LINES) return;
    if (report.trace_lines++ == TRACE_LINES)
        report.trace += join({"# the trace ends here, past ", TRACE_LINES, " lines\n"});
    else report.trace += join({core->instruction, " ", join(details), "  # ", spell(core->place), "\n"});
}

// One fault is one code from one instruction about one subject, such as a buffer. Repeats are counted.
void add_fault(bool is_error, const char* code, Part subject, Text text, int64_t bytes = NONE,
               int64_t elements = 0) {
    for (Fault& known : report.faults) {
        if (known.subject == subject.text && known.code == code && known.instruction == core->instruction &&
            known.is_error == is_error) {
            known.count += 1, known.elements += elements;
            return;
        }
    }
    report.faults.push_back({code, core->instruction, subject.text, join(text), is_error, core->place,
                             core->index, core->loop, bytes, elements, 1});
}

void fault(const char* code, Part subject, Text text, int64_t bytes = NONE, int64_t elements = 0) {
    add_fault(true, code, subject, text, bytes, elements);
}

// For what need not spoil a result.
void warn(const char* code, Part subject, Text text) { add_fault(false, code, subject, text); }

// For a rule that the vendor's pages state and its own kernels break. A plan's launch is held to it.
void doubt(const char* code, Part subject, Text text, int64_t bytes = NONE) {
    add_fault(launch.from_plan, code, subject, text, bytes);
}

[[noreturn]] void needs_values() {
    end_early("unsupported", "args", 0,
              {"the kernel reads its data at ", spell(core->place),
               ", so its addresses may depend on values; give arrays, not shapes"});
}

// A negative length of 32 bits is left to the checks of counts.
void note_value(Site site, Reach reach, int64_t value, int bytes) {
    bool fits = value >> 8 * bytes == 0 || (bytes == 4 && value == int32_t(value));
    if (!core || (fits && core->narrowings.empty())) return;
    int place = place_of(site);
    std::vector<Narrowing>& known = core->narrowings;
    for (size_t i = known.size(); i--;) {
        // One line may hold several parameters, so a value that fits clears only its own kind.
        if (known[i].place == place && known[i].bytes == bytes && known[i].reach.lines == reach.lines &&
            known[i].reach.parameters == reach.parameters &&
            (fits ? uint8_t(known[i].given) == uint8_t(value) : known[i].given == value))
            known.erase(known.begin() + i);
    }
    if (known.size() > 16) known.erase(known.begin());
    if (!fits) known.push_back({place, bytes, value, reach});
}

// A value that wraps may never be used, and another parameter may be equal to it by chance.
bool reaches(Reach reach, Parameter parameter) {
    if (!(reach.parameters & parameter)) return false;
    int line = report.places[core->place].line;  // 0 for a call through a pointer
    if (!reach.lines || !line || (reach.structs && parameter != as_count)) return true;
    return strstr(reach.lines, (" " + std::to_string(line) + " ").c_str());
}

void check_narrowed(const char* what, int64_t value, int bytes, Parameter parameter) {
    for (const Narrowing& known : core->narrowings) {
        if (known.bytes != bytes || (known.given & ((1ll << 8 * bytes) - 1)) != value) continue;
        if (!reaches(known.reach, parameter)) continue;
        return fault("int_overflow", what,
                     {what, " is given ", known.given, " at ", spell(known.place), ", which wraps to ", value,
                      " in its uint", 8 * bytes, "_t"});
    }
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

Event set_event(Pipe setter, HardEvent kind = {}) {
    Event event{true, kind, core->knows[setter], core->time.at[SCALAR]};
    event.progress.at[setter] = core->time.at[setter];
    return event;
}

Event set_event(HardEvent kind) { return set_event(pipe_of(int(kind) / 8), kind); }

// The scalar unit issues every instruction, so when it waits, all pipes do.
void learn(Pipe waiter, const Clock& progress) {
    for (int pipe = 0; pipe < PIPES; ++pipe) {
        for (int other = 0; (waiter == pipe || waiter == SCALAR) && other < PIPES; ++other) {
            core->knows[pipe].at[other] = std::max(core->knows[pipe].at[other], progress.at[other]);
        }
    }
}

void wait_event(Event& event) {
    if (!std::exchange(event.is_set, false)) return;
    Pipe waiter = pipe_of(int(event.kind) % 8);
    learn(waiter, event.progress);
    if (waiter == V && event.progress.at[MTE2] == core->time.at[MTE2])
        core->vector_at_awaited_load = core->vector_at_load;
    core->issued_before[waiter] = std::max(core->issued_before[waiter], event.issued);
}

// Loads that are issued together are waited for once.
void await_loads() {
    if (core->loading) charge(WAITS);
    core->loading = false;
}

void barrier(pipe_t pipe) {
    if (pipe == PIPE_ALL) {
        await_loads();
        for (Clock& known : core->knows) known = core->time;
    } else if (Pipe own = pipe_of(pipe); own != SCALAR) {
        core->knows[own].at[own] = core->time.at[own];
    }
}

// `then` is the time of the earlier access, on the pipe `other`.
void race(const std::string& name, Pipe pipe, bool writes, int other, bool wrote, uint32_t then,
          bool is_error = true, const char* note = "") {
    std::string order = pipe == other ? join({"PipeBarrier<PIPE_", PIPE_NAMES[pipe], ">"})
                                      : join({PIPE_NAMES[other], "_", PIPE_NAMES[pipe], " event"});
    add_fault(is_error, "race", name,
              {PIPE_NAMES[pipe], writes ? " writes " : " reads ", name, ", which ", PIPE_NAMES[other],
               wrote ? " writes" : " reads", " at ", spell(core->places[other][then - 1]), ", with no ",
               order, " between them", note});
}

}  // namespace standin
