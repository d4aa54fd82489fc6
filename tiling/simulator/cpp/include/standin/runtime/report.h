// What a run tells the engine: faults, GM accesses, the trace, and why it stopped early.
#pragma once

#include <unistd.h>

#include <cstdio>
#include <string>
#include <vector>

#include "rules.h"

namespace standin {

// A piece of a message. Numbers get their digits grouped.
struct Part {
    Part(const char* text) : text(text) {}
    Part(const std::string& text) : text(text.c_str()) {}
    Part(Type type) : text(facts(type).name) {}
    template <class T, std::enable_if_t<std::is_integral_v<T>, int> = 0>
    Part(T number) : number(number) {}
    const char* text = nullptr;
    int64_t number = 0;
};

using Text = std::initializer_list<Part>;

__attribute__((noinline)) std::string join(Text parts) {
    std::string text;
    for (const Part& part : parts) {
        std::string piece = part.text ? part.text : std::to_string(part.number);
        for (int at = int(piece.size()) - 3; !part.text && at > (part.number < 0); at -= 3)
            piece.insert(at, ",");
        text += piece;
    }
    return text;
}

std::string spell(Site site) {
    const char* slash = strrchr(site.file, '/');
    return (slash ? slash + 1 : site.file) + (":" + std::to_string(site.line));
}

struct Fault {
    std::string code, instruction, subject, text, site;
    int64_t core, loop, bytes, elements, count;
};

// One row of tiling.simulator.traffic.ACCESS.
struct Access {
    int64_t tensor, writes, start, length, rows, pitch, core, loop, phase, instruction;
};

enum Direction { READS, WRITES, ACCUMULATES };
enum Mover { DATA_COPY, DATA_COPY_PAD, GET_VALUE, SET_VALUE };

struct Report {
    std::vector<Fault> faults;
    std::vector<Access> accesses;
    std::string trace;
    int64_t trace_lines = 0, vector_instructions = 0, scalar_accesses = 0;
} report;

// Ends the run with no result. The engine raises TilingError(argument, reason).
[[noreturn]] void refuse(const char* argument, Text reason) {
    FILE* file = fopen("refusal", "w");
    if (file) fprintf(file, "%s\t%s", argument, join(reason).c_str()), fclose(file);
    _exit(1);
}

void save(const char* name, const void* data, size_t size, const char* mode = "wb") {
    FILE* file = fopen(name, mode);
    if (!file || fwrite(data, 1, size, file) != size || fclose(file)) {
        refuse("engine", {"cannot write the results to a temporary folder: ", strerror(errno)});
    }
}

void save_report() {
    std::string lines = join({report.vector_instructions, "\t", report.scalar_accesses, "\n"});
    for (const Fault& f : report.faults) {
        lines += join({f.code, "\t", f.instruction, "\t", f.text, "\t", f.site, "\t", f.core, "\t", f.loop,
                       "\t", f.bytes, "\t", f.elements, "\t", f.count, "\n"});
    }
    save("accesses", report.accesses.data(), report.accesses.size() * sizeof(Access));
    save("trace", report.trace.data(), report.trace.size());
    save("report", lines.data(), lines.size());
}

}  // namespace standin
