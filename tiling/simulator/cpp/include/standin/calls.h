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
    constexpr explicit Site(const char* file = __builtin_FILE(), int line = __builtin_LINE())
        : file(file), line(line) {}
    const char* file;
    int line;
};

// The line that called the calling function, for one that has no room for STANDIN_SITE.
Site caller();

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
int64_t task_ratio();
uint64_t launch_key();
bool tiling_key_is(uint64_t key);
bool tiling_key_among(std::initializer_list<uint64_t> keys);
bool declare_task(KernelMetaType, bool applies);
void read_tiling(Site, void* into, const void* from, size_t size);
void trap(Site);
void stop_at_assert(Site, const char* message);
void report_fault(Site, const char* code, const char* text);
[[noreturn]] void not_modelled(Site, const char* what);

// What the launch gives the entry's parameter `index`, as an address, a struct or the next of its numbers.
void* pointer_argument(int index);
void struct_argument(int index, void* into, size_t size);
uint64_t number_argument(int index, const char* field, Type);
void set_struct_argument(int index, const void* data, size_t size);

// The kinds of parameter that are watched for wraps. A count is of repeats or elements, and is in no struct.
enum Parameter { as_count = 1, as_block_count = 2, as_block_len = 4, as_stride = 8 };

// What a value may become: one of `parameters`, in a call on one of `lines` of any file, or with `structs` in
// any call that takes a struct. Each line's number stands between spaces. Null `lines` stand for all.
struct Reach {
    constexpr Reach(int parameters, const char* lines, bool structs)
        : parameters(parameters), lines(lines), structs(structs) {}
    int parameters;
    const char* lines;
    bool structs;
};

// Records a value on its way into a repeat, stride or length parameter of `bytes` bytes.
void note_value(Site, Reach, int64_t value, int bytes);

// Between cores

void sync_all(Site, bool in_hardware, int64_t cores);
void share_flags(Gm);
void signal_cores(Site, const char* instruction, int64_t channel, pipe_t after);
void await_cores(Site, const char* instruction, int64_t channel, int64_t signals);

struct List {
    int argument, size;
};

struct Item {
    void* data;
    uint64_t rank;
    const uint64_t* shape;
};

Gm gm_at(const void* address, Type);
void* address_of(Gm);
void* workspace_address(bool users_part);
List list_at(const void* address);
Item list_item(Site, List, uint32_t index);

// Buffers, queues and events

void* current_pipe();
void open_pipe(Site, void* pipe);
void close_pipe(void* pipe);
void reset_pipe();
// A TBuf's depth is NONE, and so is the pool of a buffer that TPipe itself gives.
int init_buffer(Site, int pool, HardEvent route, int depth, int count, uint32_t bytes);
int init_pool(Site, int parent, uint32_t bytes, int shared);
void reset_pool(int pool);
int spare_buffer(Site);
int32_t& user_tag(int buffer);
const AscendC::ShapeInfo* kept_shape(const AscendC::ShapeInfo&);
int place_buffer(Site, uint32_t address, int64_t bytes);
int buffer_of(Site, int queue, int64_t bytes_wanted);
int64_t buffer_bytes(int buffer);
int64_t address_of(Ub);
uint64_t pointer_to(Ub);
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
    int field_bytes = 0;   // the width of the length and the gaps in the parameter struct
    bool compact = false;  // the pieces lie back to back in UB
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
void set_loops(bool stores, AscendC::LoopModeParams);
void load_strided(Site, Ub dst, Gm src, int rank, const int64_t (*axes)[5], uint64_t value, bool nearest);
void flush_cache(Site, Gm, bool entire);
uint64_t uncached(Site, const char* instruction, Gm, uint64_t value, uint64_t other = 0);
void* reference(Site, Ub);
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
    template <class T, std::enable_if_t<sizeof(T) == 8, int> = 0>
    Mask(const T* bits) : is_bits(true), low(bits[0]), high(bits[1]) {}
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

// The engine wraps this around what a source narrows on its way into a parameter of type T.
template <class T, class V>
constexpr V entering(Reach reach, V value, STANDIN_SITE) {
    if constexpr (std::is_integral_v<T> && std::is_integral_v<V> && sizeof(T) < sizeof(V)) {
        if (!__builtin_is_constant_evaluated()) note_value(site, reach, value, sizeof(T));
    }
    return value;
}

// A parameter of type uint8_t, which sees what it was given.
struct Byte {
    template <class V, std::enable_if_t<std::is_arithmetic_v<V> || std::is_enum_v<V>, int> = 0>
    Byte(V given, STANDIN_SITE)
        : value(uint8_t(entering<uint8_t>({as_count | as_stride, nullptr, true}, given, site))) {}
    operator int() const { return value; }
    uint8_t value;
};

using Operands = std::initializer_list<Operand>;

Operand element(Site, const char* name, Ub);  // that pipe V reads, as a scalar operand
void lanewise(Site, const char* name, Operand dst, Operands, Span, int mode = 0);
void library(Site, const char* name, Ub dst, Operands, const Ub* temporary, int64_t count);
// A high-level function of whole rows or matrices. Its tensors start with the results.
void composite(Site, const char* name, std::initializer_list<Ub>, std::initializer_list<double> numbers);
void reduce(Site, const char* name, Ub dst, Operand src, Ub work, Span, bool with_index);
uint64_t last_reduction(bool index);
Ub compare_register(Type);
uint64_t compare_register_bits();
void copy_compare_register(Site, Ub, bool sets);
void reduce_parts(Site, const char* name, Ub dst, int64_t dst_stride, Operand src, Span,
                  AscendC::ReduceOrder = AscendC::ReduceOrder::ORDER_ONLY_VALUE);
void read_addresses(Site, Ub, uint64_t (&into)[16]);
Ub ub_at(Site, uint64_t address, Type);
void transpose_blocks(Site, const char* name, const Ub (&dst)[16], const Ub (&src)[16],
                      const AscendC::TransDataTo5HDParams&);
void gather(Site, Operand dst, Ub src, Ub offsets, int64_t base, Span);
void gather_blocks(Site, Operand dst, Ub src, Ub offsets, int repeats);
void scatter(Site, Ub dst, Operand src, Ub offsets, int64_t base, Span);
uint64_t last_kept();
void last_merged(uint16_t (&counts)[4]);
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
uint64_t& control_register();

}  // namespace standin
