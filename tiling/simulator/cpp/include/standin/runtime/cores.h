// Runs the cores in turn, each until it ends or waits for another.
//
// A core's `phase` is a Lamport clock: it grows past that of every core whose signal it takes. So nothing
// orders two accesses of different cores in the same phase.
#pragma once

#include "gm.h"
#include "queues.h"

namespace standin {

constexpr size_t STACK_BYTES = 4 << 20, GUARD_BYTES = 1 << 16;
constexpr int64_t MAX_LIVE_CORES = (GM_START - UB_START) / UB_SPACING, POLLS = 4096;

// The phases in which a channel was signalled, in order.
std::unordered_map<int64_t, std::vector<int64_t>> channels;
constexpr int64_t SYNC_ALL = INT64_MIN;

int64_t progress, finished_cores, ended_core = NONE;
bool is_deadlocked;

int64_t core_count() { return launch.block_dim * task_ratio(); }

void yield(decltype(Core::status) status) {
    core->status = status;
    swapcontext(&core->context, &scheduler);
    core->status = Core::RUNNING;
}

// A core that reads the same flag again and again lets the others run.
void poll() {
    if (++core->polls % POLLS == 0) yield(Core::POLLING);
}

void end_share() {
    if (!report.uses_cube) add_work("share", core->syncs++, core->work);
    core->work = {};
}

void signal_cores(Site site, const char* instruction, int64_t channel, pipe_t after) {
    begin(site, instruction);
    if (after == PIPE_ALL) barrier(PIPE_ALL);
    channels[channel].push_back(core->phase++), progress += 1;
}

// A signal for one core is used up by it. One for all is taken by each.
void await_cores(Site site, const char* instruction, int64_t channel, int64_t signals) {
    static std::unordered_map<int64_t, int64_t> used_up;
    begin(site, instruction);
    int64_t& taken = signals == 1 ? used_up[channel] : core->signals_taken[channel];
    const std::vector<int64_t>& sent = channels[channel];
    while (int64_t(sent.size()) < taken + signals) {
        if (is_deadlocked) {
            if (channel != SYNC_ALL)
                fault("race", "",
                      {"no core sends the signal of this ", instruction, ", so the core would wait forever"});
            if (channel != SYNC_ALL) halt();
            if (ended_core != NONE)
                fault("race", "",
                      {"core ", ended_core,
                       " ends without reaching this SyncAll, so the others would wait forever"});
            channels[channel].resize(taken + signals, core->phase - 1);
            is_deadlocked = false;
        } else {
            yield(Core::WAITING);
        }
    }
    for (int64_t end = taken + signals; taken < end; ++taken)
        core->phase = std::max(core->phase, sent[taken] + 1);
    progress += 1;
}

// The vendor's page has every core clear all the flags of a software SyncAll, so those stores may meet.
void share_flags(Gm flags) {
    for (size_t i = report.accesses.size(); !core->syncs && i-- && report.accesses[i].core == core->index;) {
        Access& access = report.accesses[i];
        if (access.tensor == flags.tensor && access.start == flags.offset && access.writes)
            access.writes = ACCUMULATES;
    }
}

void sync_all(Site site, bool in_hardware, int64_t cores) {
    begin(site, "SyncAll");
    trace({"after phase ", core->phase});
    if (launch.block_dim > launch.cores && core->index == 0) {
        fault("block_dim", "",
              {launch.block_dim, " blocks on ", launch.cores, " cores never all reach SyncAll"});
    }
    // The vendor's pages forbid both, but it ships such kernels for the 950, and examples with __vector__.
    bool is_declared = launch.task_type == KERNEL_TYPE_AIV_ONLY;
    if (in_hardware && (is_declared || launch.task_type == VECTOR_QUALIFIER) && core_count() > 1) {
        add_fault(is_declared && launch.arch != 3510, "race", "task type",
                  {"SyncAll may order nothing in a kernel that is ",
                   is_declared ? "KERNEL_TYPE_AIV_ONLY; declare KERNEL_TYPE_MIX_AIV_1_0"
                               : "__vector__; declare it __mix__(0, 1)"});
    }
    signal_cores(site, "SyncAll", SYNC_ALL, PIPE_ALL);
    end_share();
    await_cores(site, "SyncAll", SYNC_ALL, cores > 0 ? cores : core_count());
}

void (*entry)();

void run_core() {
    entry();
    reset_pipe();
    check_flags();
    if (core->atomic) {
        begin(core->atomic_place, "SetAtomic");
        fault("state", "",
              {"the kernel ends with atomics on, which the next kernel inherits; call SetAtomicNone"});
    }
    if (core->counter_mode) {
        begin(core->counter_place, "SetMaskCount");
        warn("state", "", {"the kernel ends with the mask in counter mode; call SetMaskNorm"});
    }
    core->status = Core::DONE;
}

std::vector<Memory> spare_memories;

Memory take_memory() {
    static int64_t made = 0;
    int64_t bytes = round_up(launch.physical_ub, BLOCK) + REPEAT_BYTES;
    if (spare_memories.empty()) {
        if (made == MAX_LIVE_CORES)
            refuse("block_dim", {"more than ", MAX_LIVE_CORES, " blocks wait for each other"});
        Memory memory{map_bytes(bytes, UB_START + made++ * UB_SPACING), map_bytes(bytes),
                      map_bytes(STACK_BYTES), (Uses*)map_bytes(bytes / BLOCK * sizeof(Uses)), 0};
        mprotect(memory.stack, GUARD_BYTES, PROT_NONE);
        memset(memory.ub, POISON, bytes), memset(memory.unset, 0xff, bytes);
        return memory;
    }
    Memory memory = spare_memories.back();
    spare_memories.pop_back();
    memset(memory.ub, POISON, memory.used), memset(memory.unset, 0xff, memory.used);
    memset(memory.uses, 0, (memory.used / BLOCK + 1) * sizeof(Uses));
    memory.used = 0;
    return memory;
}

Core* start_core(int64_t index) {
    Core* started = new Core{take_memory(), index};
    getcontext(&started->context);
    started->context.uc_stack = {started->stack, 0, STACK_BYTES};
    started->context.uc_link = &scheduler;
    makecontext(&started->context, run_core, 0);
    return started;
}

// A core is made when its turn comes and dropped when it ends, so without waits one UB is alive at a time.
void run_cores() {
    std::vector<Core*> waiting, resumed;
    auto advance = [&](Core* next) {
        core = next;
        swapcontext(&scheduler, &core->context);
        progress += core->status != Core::WAITING;
        if (core->status == Core::WAITING || core->status == Core::POLLING) return waiting.push_back(core);
        if (core->status == Core::HALTED) check_buffers();
        else ended_core = core->index;
        flush_all_lines(), end_share(), finished_cores += 1;
        spare_memories.push_back(*core);
        core = nullptr;
        delete next;
    };
    for (int64_t index = 0; index < core_count(); ++index) advance(start_core(index));
    while (!waiting.empty()) {
        int64_t before = progress;
        resumed.swap(waiting), waiting.clear();
        for (Core* next : resumed) advance(next);
        is_deadlocked = progress == before;
    }
    core = nullptr;
}

}  // namespace standin
