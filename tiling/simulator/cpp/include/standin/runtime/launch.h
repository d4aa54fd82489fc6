// The launch as the engine wrote it, and GM.
#pragma once

#include <sys/mman.h>

#include "report.h"

namespace standin {

enum Role { INPUT, OUTPUT, WORKSPACE };

struct Tensor {
    std::string name;
    int64_t role, bytes, itemsize;
    std::vector<uint64_t> shape;
    uint8_t *data, *unset;  // a set bit of `unset` has never been written; an input has none
    size_t last_scalar[2] = {SIZE_MAX,
                             SIZE_MAX};  // the rows of the log that the next scalar access may extend
};

struct TensorList {
    List tensors;
    std::vector<uint64_t> words;
};

struct Launch {
    std::string platform;
    int64_t arch, cores, ub_bytes, has_datacopypad, block_dim, tiling_key, traced_core, time_limit_ms;
    std::string tiling;
    std::vector<Tensor> tensors;  // the workspace is the last
    std::vector<TensorList> lists;
    std::vector<void*> arguments;
    std::string first_key;  // that the kernel has a branch for
    bool key_matched = false;
} launch;

uint8_t* map_bytes(int64_t size, uintptr_t hint = 0) {
    void* data = mmap((void*)hint, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED) refuse("shape", {"the host has no memory left for ", size, " B more"});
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

Tensor read_tensor(Reader& reader, uintptr_t hint) {
    Tensor tensor{reader.bytes(), reader.number(), reader.number(), reader.number(), {}, nullptr, nullptr};
    tensor.shape.resize(reader.number());
    for (uint64_t& size : tensor.shape) size = reader.number();
    tensor.data = map_bytes(tensor.bytes + 1, hint);
    if (tensor.role == INPUT) {
        reader.into(tensor.data, tensor.bytes);
    } else {
        tensor.unset = map_bytes(tensor.bytes + 1);
        memset(tensor.data, POISON, tensor.bytes);
        memset(tensor.unset, 0xff, tensor.bytes);
    }
    return tensor;
}

// Some kernels decode a list themselves: the offset of the addresses, each rank and shape, the addresses.
void* make_list(List list) {
    std::vector<uint64_t> words(1);
    for (int i = 0; i < list.size; ++i) {
        const std::vector<uint64_t>& shape = launch.tensors[list.first + i].shape;
        words.push_back(shape.size() | uint64_t(i ? i : list.size) << 32);
        for (uint64_t size : shape) words.push_back(size);
        if (shape.empty()) words.push_back(0xffffffff);
    }
    words[0] = words.size() * sizeof(uint64_t);
    for (int i = 0; i < list.size; ++i) words.push_back(uintptr_t(launch.tensors[list.first + i].data));
    launch.lists.push_back({list, std::move(words)});
    return launch.lists.back().words.data();
}

void read_launch() {
    Reader reader("launch");
    launch.platform = reader.bytes();
    for (int64_t* value :
         {&launch.arch, &launch.cores, &launch.ub_bytes, &launch.has_datacopypad, &launch.block_dim,
          &launch.tiling_key, &launch.traced_core, &launch.time_limit_ms}) {
        *value = reader.number();
    }
    launch.tiling = reader.bytes();
    // Tensors lie far apart, so that the nearest to a stray address is the one it was computed from.
    int64_t count = reader.number(), spacing = (1ll << 45) / count >> 21 << 21;
    for (int64_t i = 0; i < count; ++i)
        launch.tensors.push_back(read_tensor(reader, (1ll << 44) + i * spacing));
    for (int64_t left = reader.number(); left; --left) {
        List list{int(reader.number()), int(reader.number())};
        if (list.size == 0) launch.arguments.push_back(launch.tiling.data());
        else launch.arguments.push_back(list.size == 1 ? launch.tensors[list.first].data : make_list(list));
    }
}

Gm gm_at(const void* address, Type type) {
    for (const TensorList& list : launch.lists) {
        if (list.words.data() != address) continue;
        refuse("inputs",
               {"the entry has one parameter for ", list.tensors.size, " tensors, and uses it as a tensor, ",
                "not as a list; give as many `inputs` and `outputs` as it takes"});
    }
    Gm nearest{NONE, 0, type};
    uint64_t least = UINT64_MAX;
    for (size_t i = 0; address && i < launch.tensors.size(); ++i) {
        int64_t offset = uintptr_t(address) - uintptr_t(launch.tensors[i].data);
        uint64_t distance =
            offset < 0 ? -uint64_t(offset) : std::max<int64_t>(offset - launch.tensors[i].bytes, 0);
        if (distance < least) least = distance, nearest = {int(i), offset, type};
    }
    return nearest;
}

void* address_of(Gm at) {
    return at.tensor == NONE ? nullptr : (void*)(uintptr_t(launch.tensors[at.tensor].data) + at.offset);
}

void* workspace_address() { return launch.tensors.back().data; }
int64_t block_count() { return launch.block_dim; }

bool tiling_key_is(uint64_t key) {
    bool matches = key == uint64_t(launch.tiling_key);
    launch.key_matched |= matches;
    if (launch.first_key.empty()) launch.first_key = std::to_string(key);
    return matches;
}

// A list of one is passed as the tensor itself, since an entry's signature does not tell the two apart.
List list_at(const void* address) {
    for (const TensorList& list : launch.lists) {
        if (list.words.data() == address) return list.tensors;
    }
    return {gm_at(address, {}).tensor, address != nullptr};
}

void read_tiling(Site site, void* into, const void* from, size_t size) {
    size_t given = launch.tiling.size();
    if (from != launch.tiling.data()) {
        refuse("source",
               {spell(site), " reads tiling data from an address that is not the entry's last argument"});
    }
    if (round_up(size, 8) != round_up(given, 8)) {
        refuse("struct", {spell(site), " reads a tiling struct of ", size, " B, but the plan's has ", given,
                          " B; plan with the kernel's own header as `struct`"});
    }
    memset(into, 0, size);
    memcpy(into, from, std::min(size, given));
}

}  // namespace standin
