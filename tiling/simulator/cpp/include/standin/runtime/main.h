// Runs one kernel of a shared library on the launch in the current folder. Usage: runner LIBRARY SYMBOL
#pragma once

#include <cxxabi.h>
#include <dlfcn.h>
#include <execinfo.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/time.h>

#include "pointers.h"

namespace standin {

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
    end_early("stopped", "source", place_of(site),
              {"the kernel calls Trap at ", spell(site), " on core ", core->index});
}

void stop_at_assert(Site site, const char* message) {
    end_early("stopped", "source", place_of(site),
              {"an assert fails at ", spell(site), " on core ", core->index, *message ? ": " : "", message});
}

void report_fault(Site site, const char* code, const char* text) {
    begin(site, "Require");
    fault(code, text, {text});
}

// The innermost frames that lie in the kernel's library.
int place_of_signal() {
    void* frames[32];
    Place place;
    Dl_info found;
    for (int i = 0, count = backtrace(frames, 32), kept = 0; i < count && kept < 4; ++i) {
        if (dladdr(frames[i], &found) && uintptr_t(found.dli_fbase) == library_start)
            place.code[kept++] = uintptr_t(frames[i]) - library_start - 1;
    }
    return place.code[0] ? place_number(1, place) : 0;
}

// A kernel that is only slow still reaches GM, or finishes one core after another.
int64_t steps_done() { return report.accesses.size() + finished_cores; }
int64_t steps_at_half_time = NONE;

void on_signal(int number) {
    std::string where = core ? join({" on core ", core->index}) : "";
    if (core && core->place)
        where += join({", whose last call was ", core->instruction, " at ", spell(core->place)});
    if (number == SIGPROF && steps_done() == steps_at_half_time)
        where += ", and which has long left GM alone";
    end_early("signal", std::to_string(number).c_str(), place_of_signal(), {where});
}

void watch() {
    static char stack[1 << 16];
    stack_t spare{stack, 0, sizeof stack};
    sigaltstack(&spare, nullptr);
    struct sigaction action {};
    action.sa_handler = on_signal, action.sa_flags = SA_ONSTACK | SA_RESETHAND | SA_NODEFER;
    for (int number : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT, SIGPROF})
        sigaction(number, &action, nullptr);
    rlimit no_dump{0, 0};
    setrlimit(RLIMIT_CORE, &no_dump);
    itimerval limit{{0, 0}, {launch.time_limit_ms / 1000, launch.time_limit_ms % 1000 * 1000}};
    setitimer(ITIMER_PROF, &limit, nullptr);  // CPU time, so that a busy machine is no endless loop
    signal(SIGVTALRM, [](int) { steps_at_half_time = steps_done(); });
    itimerval half{{0, 0}, {launch.time_limit_ms / 2000, launch.time_limit_ms % 2000 * 500}};
    setitimer(ITIMER_VIRTUAL, &half, nullptr);
}

}  // namespace standin

int main(int argc, char** argv) {
    using namespace standin;
    if (argc != 3) return 2;
    setvbuf(stdout, nullptr, _IOLBF, 0);  // what a kernel prints before it crashes is not lost
    read_launch();
    watch();
    void* library = dlopen(argv[1], RTLD_NOW);
    entry = library ? (void (*)())dlsym(library, argv[2]) : nullptr;
    if (!entry) refuse_to_load(dlerror());
    Dl_info found;
    dladdr((void*)entry, &found);
    library_start = uintptr_t(found.dli_fbase);
    if (void* pack = dlsym(library, "standin_pack")) ((void (*)())pack)();
    run_cores();
    report_spoiled_stores();
    add_record({"launch", core_count(), launch.key_asked && !launch.key_matched, most_buffers});
    for (const Tensor& tensor : launch.tensors) {
        add_record(
            {"tensor", tensor.bytes, tensor.is_rewritten || tensor.role == IN_OUT, tensor.was_spoiled});
        if (launch.has_values && (tensor.is_output() || tensor.role == IN_OUT))
            save("outputs", tensor.data, tensor.bytes, "ab");
    }
    save("accesses", report.accesses.data(), report.accesses.size() * sizeof(Access));
    save("trace", report.trace.data(), report.trace.size());
    save_report();
}
