// All that the API's templates ask of the runtime. Nothing here is a template, so kernels compile quickly.
#pragma once

#include <initializer_list>

#include "params.h"

// A last parameter that no caller writes: it records the line of the call, for findings.
#define STANDIN_SITE ::standin::Site site = ::standin::Site()

namespace standin {

using AscendC::HardEvent;
using AscendC::TPosition;

struct Site {
    explicit Site(const char* file = __builtin_FILE(), int line = __builtin_LINE())
        : file(file), line(line) {}
    const char* file;
    int line;
};

constexpr int NONE = -1;

// An address, as bytes from the start of a buffer in UB or of a tensor in GM.
struct Ub {
    int buffer = NONE;
    int64_t offset = 0;
    Type type{};
};

struct Gm {
    int tensor = NONE;
    int64_t offset = 0;
    Type type{};
};

// The launch

int64_t block_index();
int64_t block_count();
bool tiling_key_is(uint64_t key);
void read_tiling(Site, void* into, const void* from, size_t size);
void sync_all(Site);
void trap(Site);
void stop_at_assert(Site, const char* message);
void report_fault(Site, const char* code, const char* text);

struct List {
    int first, size;
};

struct Item {
    void* data;
    uint64_t rank;
    const uint64_t* shape;
};

Gm gm_at(const void* address, Type);
void* address_of(Gm);
void* workspace_address();
List list_at(const void* address);
Item list_item(Site, List, uint32_t index);

// Buffers, queues and events

void* current_pipe();
void open_pipe(Site, void* pipe);
void close_pipe(void* pipe);
void reset_pipe();
int init_buffer(Site, HardEvent route, int depth, int count, uint32_t bytes);  // a TBuf's depth is NONE
int place_buffer(Site, uint32_t address, int64_t bytes);
int buffer_of(Site, int queue, int64_t bytes_wanted);
int64_t buffer_bytes(int buffer);
int64_t address_of(Ub);
int alloc_tensor(Site, int queue);
void free_tensor(Site, int queue, int buffer);
bool enque(Site, int queue, int buffer, HardEvent);
int deque(Site, int queue, HardEvent, int buffer = NONE);
int queued(int queue);
bool has_idle_buffer(int queue);
void free_events(int queue);
int take_event(Site, HardEvent, bool keep);
void release_event(HardEvent, int id);
void set_flag(Site, HardEvent, int id);
void wait_flag(Site, HardEvent, int id);
void barrier(pipe_t);

// Copies

// `rows` pieces of `bytes` each. A gap runs from the end of one to the start of the next.
struct Pieces {
    bool padded;
    int64_t rows, bytes, gm_gap_bytes, ub_gap_blocks;
};

struct Padding {
    bool has_value = false;
    int left = 0, right = 0;
    uint64_t value = 0;
};

void load(Site, Ub dst, Gm src, Pieces, Padding = {});
void store(Site, Gm dst, Ub src, Pieces);
void move(Site, Ub dst, Ub src, int64_t rows, int64_t bytes, int64_t src_gap_blocks, int64_t dst_gap_blocks);
void fill(Site, Gm dst, uint64_t count, uint64_t value);
void set_pad_value(uint64_t value);
void set_atomic(Site, const char* instruction, Type);
uint64_t get_value(Site, Ub);
uint64_t get_value(Site, Gm);
void set_value(Site, Ub, uint64_t value);
void set_value(Site, Gm, uint64_t value);

// Vector instructions

// A tensor with its strides in blocks, or a scalar. A `repeat` of NONE means dense.
struct Operand {
    Operand(Ub at, int block = 1, int repeat = NONE) : at(at), block(block), repeat(repeat) {}
    Operand(Type type, uint64_t bits) : at{NONE, 0, type}, is_scalar(true), bits(bits) {}
    Ub at;
    int block = 1, repeat = NONE;
    bool is_scalar = false;
    uint64_t bits = 0;
};

// The `mask` argument: a number of leading elements, or one bit for each element of a repeat.
struct Mask {
    Mask(uint64_t count) : low(count) {}
    Mask(const uint64_t bits[]) : is_bits(true), low(bits[0]), high(bits[1]) {}
    bool is_bits = false;
    uint64_t low, high = 0;
};

// Which elements a call works on: the first `count`, or those under a mask in each of `count` repeats.
struct Span {
    Span(int64_t count) : count(count) {}
    Span(Mask mask, int64_t repeats, bool sets_mask)
        : count(repeats), is_masked(true), sets_mask(sets_mask), mask(mask) {}
    int64_t count;
    bool is_masked = false, sets_mask = false;
    Mask mask = uint64_t(0);
};

using Operands = std::initializer_list<Operand>;

void lanewise(Site, const char* name, Operand dst, Operands, Span, int mode = 0);
void library(Site, const char* name, Ub dst, Operands, const Ub* temporary, int64_t count);
void reduce(Site, const char* name, Ub dst, Ub src, Ub work, int64_t count, bool with_index);
void reduce_parts(Site, const char* name, Ub dst, int64_t dst_stride, Operand src, Span,
                  AscendC::ReduceOrder = AscendC::ReduceOrder::ORDER_ONLY_VALUE);
Ub ub_at(Site, uint64_t address, Type);
void transpose_blocks(Site, const char* name, const Ub (&dst)[16], const Ub (&src)[16],
                      const AscendC::TransDataTo5HDParams&);
void gather(Site, Ub dst, Ub src, Ub offsets, int64_t base, int64_t count);
uint64_t gather_mask(Site, Ub dst, Ub src, Operand pattern, bool counter, int64_t mask,
                     AscendC::GatherMaskParams);
void spread(Site, Operand dst, Ub src, int repeats);
void broadcast(Site, Ub dst, Ub src, int64_t rows, int64_t columns, bool along_rows);
void sort(Site, const char* name, Ub dst, Ub scores, Ub indices, int repeats, bool merge);
void merge(Site, Ub dst, const Ub (&sources)[4], const AscendC::MrgSort4Info&);
void extract(Site, Ub scores, Ub indices, Ub records, int repeats);
void set_mask(Mask);
void set_counter_mode(bool);
void set_deq_scale(float);

}  // namespace standin
