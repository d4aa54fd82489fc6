// What a run tells the engine: faults, GM accesses, the trace, and why it stopped early.
#pragma once

#include <unistd.h>

#include <cstdio>
#include <string>
#include <unordered_map>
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

// What the cost model prices: the fields of tiling.cost.work.Work.
enum Count {
    LOADS,
    STORES,
    BURSTS_IN,
    BURSTS_OUT,
    BYTES_IN,
    BYTES_OUT,
    WAITS,
    VECTOR_INSTRUCTIONS,
    VECTOR_CYCLES,
    SCALAR_ACCESSES,
    COUNTS
};
struct Work {
    int64_t of[COUNTS] = {};
};

// A place in the source: a line, or for an access through a pointer the addresses of the code and its
// callers.
struct Place {
    const char* file = "";
    int line = 0;
    uintptr_t code[4] = {};
    Work work;
};

struct Fault {
    std::string code, instruction, subject, text;
    int64_t is_error, place, core, loop, bytes, elements, count;
};

// One row of tiling.simulator.traffic.PLACED_ACCESS.
struct Access {
    int64_t tensor, writes, start, length, rows, pitch, core, loop, phase, instruction, place;
};

enum Direction { READS, WRITES, ACCUMULATES };
enum Mover { DATA_COPY, DATA_COPY_PAD, GET_VALUE, SET_VALUE };

struct Report {
    std::vector<Place> places{1};  // the first stands for no place
    std::unordered_map<uint64_t, int> place_numbers;
    std::vector<Fault> faults;
    std::vector<Access> accesses;
    std::string lines, trace;  // `lines` has one record to a line, with tabs between its fields
    int64_t trace_lines = 0;
    bool uses_cube = false;  // whose work is not counted, so that the run has no estimate
} report;

int place_number(uint64_t key, const Place& place) {
    auto [found, is_new] = report.place_numbers.try_emplace(key, report.places.size());
    if (is_new) report.places.push_back(place);
    return found->second;
}

// A negative line is the number of a place already.
int place_of(Site site) {
    if (site.line < 0) return -site.line;
    return site.line ? place_number(uintptr_t(site.file) * 1000003 + site.line, {site.file, site.line}) : 0;
}

// The engine puts the file and line in place of this mark.
std::string spell(int place) { return "<at " + std::to_string(place) + ">"; }
std::string spell(Site site) { return spell(place_of(site)); }

void add_record(Text fields) {
    for (const Part& field : fields) {
        std::string text = field.text ? field.text : std::to_string(field.number);
        for (char& letter : text) letter = letter == '\t' || letter == '\n' ? ' ' : letter;
        report.lines += text + '\t';
    }
    report.lines.back() = '\n';
}

void add_work(const char* kind, int64_t number, const Work& work) {
    const int64_t* of = work.of;
    add_record({kind, number, of[0], of[1], of[2], of[3], of[4], of[5], of[6], of[7], of[8], of[9]});
}

void save(const char* name, const void* data, size_t size, const char* mode = "wb") {
    FILE* file = fopen(name, mode);
    if (!file || fwrite(data, 1, size, file) != size || fclose(file)) {
        perror("cannot write the results to a temporary folder");
        _exit(1);
    }
}

void save_report() {
    for (size_t i = 0; i < report.places.size(); ++i) {
        const Place& at = report.places[i];
        add_record({"place", at.file, at.line, at.code[0], at.code[1], at.code[2], at.code[3]});
        add_work("line", i, at.work);
    }
    for (const Fault& f : report.faults) {
        add_record({"fault", f.code, f.instruction, f.text, f.is_error, f.place, f.core, f.loop, f.bytes,
                    f.elements, f.count});
    }
    save("report", report.lines.data(), report.lines.size());
}

// Ends the run with no result. `kind` tells the engine which error to raise.
[[noreturn]] void end_early(const char* kind, const char* argument, int place, Text reason) {
    add_record({"end", kind, argument, place, join(reason)});
    save_report();
    _exit(1);
}

[[noreturn]] void refuse(const char* argument, Text reason) { end_early("refused", argument, 0, reason); }

void not_modelled(Site site, const char* what) {
    end_early("unsupported", "source", 0, {spell(site), " uses ", what, ", which the stand-in does not run"});
}

}  // namespace standin
