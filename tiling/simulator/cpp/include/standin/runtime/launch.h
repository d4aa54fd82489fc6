// The launch as the engine wrote it, and GM.
#pragma once

#include <sys/mman.h>

#include "meanings.h"
#include "report.h"

namespace standin {

// Tensors lie far apart, so that the nearest to a stray address is the one it was computed from.
constexpr uintptr_t GM_START = 1ull << 44, GM_BYTES = 1ull << 45;
constexpr int64_t TILING_BYTES = 1 << 20;  // zeros follow the tiling data up to here

constexpr int64_t VECTOR_QUALIFIER = -2;  // the task type of an entry that is __vector__

enum Role { INPUT, OUTPUT, WORKSPACE, IN_OUT, TILING, PARTIAL };

struct Tensor {
    std::string name;
    int64_t role, bytes, itemsize, has_values;
    std::vector<uint64_t> shape;
    uint8_t *data, *unset;  // a set bit of `unset` has never been written; a tensor that is given has none
    size_t last_scalar[2] = {SIZE_MAX,
                             SIZE_MAX};  // the rows of the log that the next scalar access may extend
    bool has_scalar_stores = false;
    bool is_rewritten = false;  // a store has changed bytes that were written already
    bool was_spoiled = false;   // a store has brought bytes that were never written

    bool is_output() const { return role == OUTPUT || role == PARTIAL; }
};

struct Number {
    enum : int64_t { UNSIGNED, SIGNED, REAL } kind;
    uint64_t bits;
};

struct Argument {
    std::string name;
    enum Kind { ABSENT, TENSOR, LIST, NUMBER } kind;
    std::vector<int> tensors;
    std::vector<Number> numbers;  // a scalar, or the fields of a struct in the order that they are asked for
    size_t taken = 0;
    std::vector<uint64_t> words;  // what a list's address points at
};

struct Launch {
    std::string platform;
    int64_t arch, cores, ub_bytes, has_datacopypad, block_dim, tiling_key, traced_core, time_limit_ms;
    int64_t auto_sync, has_values, from_plan, workspace, user_workspace, task_type;
    int64_t spacing, physical_ub;
    std::vector<Tensor> tensors;
    std::vector<Argument> arguments;
    bool key_asked = false, key_matched = false;
} launch;

uint8_t* map_bytes(int64_t size, uintptr_t at = 0) {
    void* data =
        mmap((void*)at, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (data == MAP_FAILED || (at && data != (void*)at))
        refuse("shape", {"the host has no memory left for ", size, " B more"});
    return static_cast<uint8_t*>(data);
}

class Reader {
public:
    explicit Reader(const char* name) : file_(fopen(name, "rb")) {}
    void into(void* data, size_t size) {
        if (!file_ || fread(data, 1, size, file_) != size) refuse("engine", {"the launch file is cut short"});
    }
    int64_t number() {
        int64_t value;
        into(&value, sizeof value);
        return value;
    }
    std::string bytes() {
        std::string value(number(), 0);
        into(value.data(), value.size());
        return value;
    }

private:
    FILE* file_;
};

Tensor read_tensor(Reader& reader, uintptr_t at) {
    Tensor tensor{reader.bytes(), reader.number(), reader.number(), reader.number(), reader.number()};
    tensor.shape.resize(reader.number());
    for (uint64_t& size : tensor.shape) size = reader.number();
    tensor.data = map_bytes(tensor.bytes + (tensor.role == TILING ? TILING_BYTES : 1), at);
    if (!tensor.has_values) return tensor;
    if (tensor.is_output() || tensor.role == WORKSPACE) {
        tensor.unset = map_bytes(tensor.bytes + 1);
        memset(tensor.data, POISON, tensor.bytes);
        memset(tensor.unset, 0xff, tensor.bytes);
    } else {
        reader.into(tensor.data, tensor.bytes);
    }
    return tensor;
}

// Some kernels decode a list themselves: the offset of the addresses, each rank and shape, the addresses.
std::vector<uint64_t> list_words(const std::vector<int>& tensors) {
    std::vector<uint64_t> words(1);
    for (size_t i = 0; i < tensors.size(); ++i) {
        const std::vector<uint64_t>& shape = launch.tensors[tensors[i]].shape;
        words.push_back(shape.size() | uint64_t(i ? i : tensors.size()) << 32);
        for (uint64_t size : shape) words.push_back(size);
        if (shape.empty()) words.push_back(0xffffffff);
    }
    words[0] = words.size() * sizeof(uint64_t);
    for (int tensor : tensors) words.push_back(uintptr_t(launch.tensors[tensor].data));
    return words;
}

void read_launch() {
    Reader reader("launch");
    launch.platform = reader.bytes();
    for (int64_t* value : {&launch.arch, &launch.cores, &launch.ub_bytes, &launch.has_datacopypad,
                           &launch.block_dim, &launch.tiling_key, &launch.traced_core, &launch.time_limit_ms,
                           &launch.auto_sync, &launch.has_values, &launch.from_plan, &launch.workspace,
                           &launch.user_workspace, &launch.task_type}) {
        *value = reader.number();
    }
    // The platform query of arch 2201 holds back 256 B for messages to the cube cores.
    launch.physical_ub =
        launch.arch == 2201 && !launch.from_plan ? round_up(launch.ub_bytes, 512) : launch.ub_bytes;
    int64_t count = reader.number();
    launch.spacing = GM_BYTES / count >> 21 << 21;
    for (int64_t i = 0; i < count; ++i)
        launch.tensors.push_back(read_tensor(reader, GM_START + i * launch.spacing + launch.spacing / 2));
    launch.arguments.resize(reader.number());
    for (Argument& argument : launch.arguments) {
        argument.name = reader.bytes(), argument.kind = Argument::Kind(reader.number());
        argument.tensors.resize(reader.number());
        for (int& tensor : argument.tensors) tensor = reader.number();
        argument.numbers.resize(reader.number());
        for (Number& number : argument.numbers) reader.into(&number, sizeof number);
        if (argument.kind == Argument::LIST) argument.words = list_words(argument.tensors);
    }
}

// Arguments

void* pointer_argument(int index) {
    Argument& given = launch.arguments[index];
    if (given.kind == Argument::NUMBER) refuse("args", {given.name, " is an address, but is given a number"});
    if (given.kind == Argument::LIST) return given.words.data();
    return given.kind == Argument::ABSENT ? nullptr : launch.tensors[given.tensors[0]].data;
}

uint64_t number_argument(int index, const char* field, Type type) {
    Argument& given = launch.arguments[index];
    const char* name = *field ? field : given.name.c_str();
    if (!*field && given.kind != Argument::NUMBER)
        refuse("args", {name, " has type ", type, ", but is given no number"});
    Number number = given.numbers[*field ? given.taken++ : 0];
    bool is_real = number.kind == Number::REAL;
    Integer whole = number.kind == Number::SIGNED ? Integer(int64_t(number.bits)) : Integer(number.bits);
    double real = is_real ? from_bits<double>(number.bits) : double(whole);
    if (is_float(type)) return bits_of(type, real);
    if (is_real) whole = fabs(real) < 0x1p65 ? Integer(real) : 0;
    uint64_t bits = uint64_t(whole) & ~0ull >> (64 - 8 * size_of(type));
    if (integer_of(type, bits) != whole || double(whole) != real || (type == Type::bool_ && bits > 1)) {
        char text[32];
        snprintf(text, sizeof text, "%.17g", real);
        refuse("args", {name, " is given ", text, ", which its type, ", type, ", cannot hold"});
    }
    return bits;
}

void set_struct_argument(int index, const void* data, size_t size) {
    int number = launch.arguments[index].tensors[0];
    if (size > TILING_BYTES) refuse("args", {"the tiling struct has more than ", TILING_BYTES, " B"});
    memcpy(launch.tensors[number].data, data, launch.tensors[number].bytes = size);
}

void struct_argument(int index, void* into, size_t size) {
    const Argument& given = launch.arguments[index];
    if (given.kind != Argument::TENSOR || launch.tensors[given.tensors[0]].role != TILING)
        refuse("args", {given.name, " is a struct; give a mapping of its fields, or its bytes"});
    const Tensor& tensor = launch.tensors[given.tensors[0]];
    if (round_up(size, 8) != round_up(tensor.bytes, 8)) {
        refuse(launch.from_plan ? "struct" : "args",
               {given.name, " is a struct of ", size, " B, but is given ", tensor.bytes, " B"});
    }
    memcpy(into, tensor.data, size);
}

// Addresses

Gm gm_at(const void* address, Type type) {
    if (!address) return {NONE, 0, type};
    for (const Argument& list : launch.arguments) {
        if (list.words.data() != address) continue;
        refuse("inputs", {"the entry has one parameter for ", list.tensors.size(), " tensors, ", list.name,
                          ", and uses it as a tensor, not as a list; give as many tensors as it takes"});
    }
    if (uintptr_t(address) < GM_START >> 4) return {NONE, 0, type};  // computed from an absent tensor
    int64_t slot = (int64_t(address) - int64_t(GM_START)) / launch.spacing;
    int nearest = std::min<int64_t>(std::max<int64_t>(slot, 0), launch.tensors.size() - 1);
    return {nearest, int64_t(uintptr_t(address) - uintptr_t(launch.tensors[nearest].data)), type};
}

void* address_of(Gm at) {
    return at.tensor == NONE ? nullptr : (void*)(uintptr_t(launch.tensors[at.tensor].data) + at.offset);
}

// A plan's launch passes a list of one as the tensor itself, since a signature does not tell the two apart.
List list_at(const void* address) {
    for (size_t i = 0; address && i < launch.arguments.size(); ++i) {
        if (launch.arguments[i].kind != Argument::NUMBER && pointer_argument(i) == address)
            return {int(i), int(launch.arguments[i].tensors.size())};
    }
    return {0, 0};
}

void* workspace_address(bool users_part) {
    return launch.tensors[users_part ? launch.user_workspace : launch.workspace].data;
}
int64_t block_count() { return launch.block_dim; }
int64_t task_ratio() { return launch.task_type == KERNEL_TYPE_MIX_AIC_1_2 ? 2 : 1; }
uint64_t launch_key() { return launch.tiling_key; }

bool declare_task(KernelMetaType type, bool applies) {
    if (applies) launch.task_type = type;
    return applies;
}

bool tiling_key_is(uint64_t key) {
    launch.key_asked = true, launch.key_matched |= key == launch_key();
    return key == launch_key();
}

bool tiling_key_among(std::initializer_list<uint64_t> keys) {
    bool found = false;
    for (uint64_t key : keys) found |= tiling_key_is(key);
    return found;
}

}  // namespace standin
