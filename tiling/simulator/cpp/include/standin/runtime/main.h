// Runs the cores in order, each until it ends or reaches SyncAll. Usage: runner LIBRARY SYMBOL
#pragma once

#include <cxxabi.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/time.h>

#include "meanings.h"
#include "queues.h"

namespace standin {

constexpr size_t STACK_BYTES = 4 << 20, GUARD_BYTES = 1 << 16;

void (*entry)(void** arguments);

void sync_all(Site site) {
    begin(site, "SyncAll");
    trace({"after phase ", core->phase});
    if (launch.block_dim > launch.cores && core->index == 0) {
        fault("block_dim", "",
              {launch.block_dim, " blocks on ", launch.cores, " cores never all reach SyncAll"});
    }
    core->status = Core::WAITING;
    swapcontext(&core->context, &scheduler);
    core->status = Core::RUNNING, core->phase += 1;
    barrier(PIPE_ALL);
}

[[noreturn]] void refuse_to_load(const char* error) {
    const char mark[] = "undefined symbol: ";
    const char* symbol = strstr(error, mark);
    if (!symbol) refuse("source", {"the kernel cannot be loaded: ", error});
    symbol += sizeof mark - 1;
    const char* name = abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr);
    refuse("source",
           {name && symbol[0] == '_' ? name : symbol,
            " is declared but not defined; define it in the entry's file, or in one that it includes"});
}

void trap(Site site) {
    refuse("source", {"the kernel calls Trap at ", spell(site), " on core ", core->index});
}

void stop_at_assert(Site site, const char* message) {
    refuse("source",
           {"an assert fails at ", spell(site), " on core ", core->index, *message ? ": " : "", message});
}

void report_fault(Site site, const char* code, const char* text) {
    begin(site, "Require");
    std::string line = text;
    for (char& letter : line) letter = letter == '\t' || letter == '\n' ? ' ' : letter;
    fault(code, line, {line});
}

void run_core() {
    entry(launch.arguments.data());
    reset_pipe();
    check_flags();
    core->status = Core::DONE;
}

Core* start_core(int64_t index) {
    Core* started = new Core(index);
    started->stack = map_bytes(STACK_BYTES);
    mprotect(started->stack, GUARD_BYTES, PROT_NONE);
    getcontext(&started->context);
    started->context.uc_stack = {started->stack, 0, STACK_BYTES};
    started->context.uc_link = &scheduler;
    makecontext(&started->context, run_core, 0);
    return started;
}

// A core is made when its turn comes and dropped when it ends, so without SyncAll one UB is alive at a time.
void run_cores() {
    std::vector<Core*> waiting, resumed;
    int64_t ended = NONE;
    auto advance = [&](Core* next) {
        core = next;
        swapcontext(&scheduler, &core->context);
        if (core->status == Core::WAITING) return waiting.push_back(core);
        if (core->status == Core::HALTED) check_buffers();
        else ended = core->index;
        munmap(core->stack, STACK_BYTES);
        core = nullptr;
        delete next;
    };
    for (int64_t index = 0; index < launch.block_dim; ++index) advance(start_core(index));
    while (!waiting.empty()) {
        if (core = waiting[0]; ended != NONE) {
            fault("race", "",
                  {"core ", ended, " ends without reaching this SyncAll, so the others would wait forever"});
        }
        resumed.swap(waiting), waiting.clear();
        for (Core* next : resumed) advance(next);
    }
    core = nullptr;
}

// A store through a plain pointer is in no log. It shows as an element that has changed, yet counts as
// unwritten.
void log_plain_stores(int number) {
    const Tensor& tensor = launch.tensors[number];
    for (int64_t at = 0, size = std::min<int64_t>(tensor.itemsize, 8), end = NONE; at < tensor.bytes;
         at += size) {
        uint64_t ones = ~0ull >> (64 - 8 * size);
        if (read_bits(tensor.unset + at, size) != ones || read_bits(tensor.data + at, size) == ones) continue;
        if (at != end) report.accesses.push_back({number, WRITES, at, 0, 1, 0, 0, NONE, 0, SET_VALUE});
        report.accesses.back().length += size, end = at + size;
    }
}

// Says where the core was, for the engine's message, and then dies of the same signal.
void on_signal(int number) {
    char text[1024];
    const char* file = core ? core->site.file : "";
    if (const char* slash = strrchr(file, '/')) file = slash + 1;
    int size = !core ? 0
               : !core->site.line
                   ? snprintf(text, sizeof text, " on core %ld", long(core->index))
                   : snprintf(text, sizeof text, " on core %ld, whose last call was %s at %.200s:%d",
                              long(core->index), core->instruction, file, core->site.line);
    int position = creat("position", 0600);
    [[maybe_unused]] ssize_t written = ::write(position, text, size);
    raise(number);
}

void watch() {
    static char stack[1 << 16];
    stack_t spare{stack, 0, sizeof stack};
    sigaltstack(&spare, nullptr);
    struct sigaction action {};
    action.sa_handler = on_signal, action.sa_flags = SA_ONSTACK | SA_RESETHAND | SA_NODEFER;
    for (int number : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT, SIGALRM})
        sigaction(number, &action, nullptr);
    rlimit no_dump{0, 0};
    setrlimit(RLIMIT_CORE, &no_dump);
    itimerval limit{{0, 0}, {launch.time_limit_ms / 1000, launch.time_limit_ms % 1000 * 1000}};
    setitimer(ITIMER_REAL, &limit, nullptr);
}

}  // namespace standin

int main(int argc, char** argv) {
    using namespace standin;
    if (argc != 3) return 2;
    setvbuf(stdout, nullptr, _IOLBF, 0);  // what a kernel prints before it crashes is not lost
    read_launch();
    watch();
    void* library = dlopen(argv[1], RTLD_NOW);
    entry = library ? (void (*)(void**))dlsym(library, argv[2]) : nullptr;
    if (!entry) refuse_to_load(dlerror());
    run_cores();
    if (!launch.first_key.empty() && !launch.key_matched && report.accesses.empty()) {
        refuse("tiling_key",
               {"the kernel has no branch for key ", std::to_string(uint64_t(launch.tiling_key)),
                "; give one that it has, such as ", launch.first_key});
    }
    for (size_t i = 0; i < launch.tensors.size(); ++i) {
        const Tensor& tensor = launch.tensors[i];
        if (tensor.role == OUTPUT) log_plain_stores(i), save("outputs", tensor.data, tensor.bytes, "ab");
    }
    save_report();
}
