// Loads an operator's host code and serves calls to it. Usage: server LIBRARY CHIP...
//
// The first line that it writes describes the library's operators. Then it reads batches: a count, and a line
// for each call. A child process serves a batch, and another takes over if one crashes. Each call gets a line
// of JSON in reply. tiling/auditor/host/server.py is the other end.
#include "../standin_host.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>

#include <charconv>
#include <cstdarg>

// Each of these uses those before it.
// clang-format off
#include "json.h"
#include "types.h"
#include "platform.h"
#include "definition.h"
#include "contexts.h"
// clang-format on

namespace standin {

constexpr int CALL_SECONDS = 2;
constexpr rlim_t MEMORY_BYTES = rlim_t(4) << 30;

int replies;  // the real standard output; what host code prints goes to a file in memory
link_map* library;

// Shared with the child, so that it outlasts a crash.
struct Progress {
    size_t next;
    bool in_tiling, read_past_rank, lacked_values;
    int depth;
    void* frames[32];
}* progress;

void reply(const std::string& members) {
    std::string line = '{' + members + "}\n";
    for (ssize_t at = 0, written; at < ssize_t(line.size()); at += written) {
        if ((written = write(replies, line.data() + at, line.size() - at)) < 0) _exit(1);
    }
}

// What host code has printed since this was last called.
std::string printed() {
    char text[2048];
    fflush(stdout);
    off_t end = lseek(1, 0, SEEK_CUR);
    if (end <= 0) return "";
    ssize_t size = pread(1, text, sizeof text, std::max<off_t>(end - sizeof text, 0));
    lseek(1, 0, SEEK_SET);
    return std::string(text, std::clamp<ssize_t>(size, 0, end));
}

template <class T>
T read(std::istream& words) {
    T value{};
    words >> value;
    return value;
}

// Bytes come as an x and hex digits. A dash is no bytes at all.
const char* read_bytes(std::istream& words) {
    std::string hex = read<std::string>(words), &bytes = call.storage.emplace_back();
    bytes.reserve(hex.size() / 2 + 32);  // on the heap, so aligned for any type
    for (size_t i = 1; i + 1 < hex.size(); i += 2) bytes += char(std::stoi(hex.substr(i, 2), nullptr, 16));
    return hex == "-" ? nullptr : bytes.c_str();
}

void read_tensors(std::istream& words, Tensors& tensors) {
    static std::map<std::string, int> numbers = {
#define STANDIN_DTYPE_NUMBER(name, number, bits) {"DT_" #name, number},
#define STANDIN_FORMAT_NUMBER(name, number) {#name, number},
        STANDIN_DTYPES(STANDIN_DTYPE_NUMBER) STANDIN_FORMATS(STANDIN_FORMAT_NUMBER)};
    for (size_t parameters = read<size_t>(words); parameters--;) {
        tensors.parameters.push_back({tensors.present.size(), read<size_t>(words)});
        for (size_t count = tensors.parameters.back().standin_count; count--;) {
            gert::Tensor& tensor = tensors.present.emplace_back();
            tensor.standin_dtype = ge::DataType(numbers[read<std::string>(words)]);
            tensor.standin_format = ge::Format(numbers[read<std::string>(words)]);
            gert::Shape& shape = tensor.standin_shape.MutableOriginShape();
            for (size_t rank = read<size_t>(words); rank--;) shape.AppendDim(read<int64_t>(words));
            tensor.standin_shape.MutableStorageShape() = shape;
            tensor.standin_data = read_bytes(words);
        }
    }
}

// Its depth of lists, and then bytes, or a count and bytes, or a count of those.
const void* read_attribute(std::istream& words) {
    int depth = read<int>(words);
    if (depth == 0) return read_bytes(words);
    size_t count = depth == 1 ? 1 : read<size_t>(words);
    std::string& bytes = call.storage.emplace_back((count + 2) * sizeof(gert::ContinuousVector), 0);
    auto* lists = reinterpret_cast<gert::ContinuousVector*>(bytes.data());
    for (size_t i = 0; i < count; ++i) lists[i] = {read<size_t>(words), read_bytes(words)};
    return depth == 1 ? lists
                      : static_cast<void*>(new (lists + count) gert::ContinuousVectorVector{count, lists});
}

bool infer_shapes(const gert::OpImplRegisterV2& functions) {
    gert::InferShapeContext context;
    if (functions.infer_shape(&context) != ge::GRAPH_SUCCESS) return false;
    for (gert::Tensor& output : call.outputs.present) {
        output.standin_shape.MutableStorageShape() = output.GetOriginShape();
    }
    return true;
}

bool tile(const gert::OpImplRegisterV2& functions, std::string& members) {
    static gert::TilingParseContext parsed;
    if (functions.parse && !parsed.standin_compile_info) {
        parsed.standin_compile_info = functions.make_compile_info();
        functions.parse(&parsed);
        call.error.clear();
    }
    gert::TilingContext context;
    context.standin_compile_info = parsed.standin_compile_info;
    memset(tiling_data.GetData(), 0, std::min(tiling_data.GetDataSize() + 4096, tiling_data.CAPACITY));
    tiling_data.SetDataSize(0);
    progress->in_tiling = true;
    bool succeeded = functions.tiling(&context) == ge::GRAPH_SUCCESS;
    detach_struct(attached.data, attached.type);
    if (!succeeded) return false;

    std::string hex;
    auto* bytes = static_cast<unsigned char*>(tiling_data.GetData());
    for (size_t i = 0; i < std::min(tiling_data.GetDataSize(), tiling_data.CAPACITY); ++i) {
        hex += "0123456789abcdef"[bytes[i] >> 4], hex += "0123456789abcdef"[bytes[i] & 15];
    }
    std::vector<std::vector<int64_t>> shapes;
    for (gert::Tensor& output : call.outputs.present) shapes.push_back(dims_of(output.GetStorageShape()));
    append(members, "\"data\":\"" + hex + '"');
    add(members, "shapes", shapes);
    add(members, "inferred", call.inferred.size());
    add(members, "block_dim", context.standin_blocks);
    add(members, "key", context.standin_key);
    add(members, "workspace", context.standin_workspaces[0]);
    add(members, "clears", context.standin_clears);
    add(members, "struct", call.struct_type ? uintptr_t(call.struct_type) - library->l_addr : 0);
    return true;
}

void serve(const std::string& line) {
    std::istringstream words(line);
    call = {}, read_past_rank = lacked_values = progress->in_tiling = false;
    call.op = read<std::string>(words);
    std::string task = read<std::string>(words), members;
    read_tensors(words, call.inputs), read_tensors(words, call.outputs);
    for (size_t count = read<size_t>(words); count--;) call.attrs.push_back(read_attribute(words));

    const auto& functions = gert::OpImplRegisterV2::named(call.op.c_str());
    itimerval limit{{0, 0}, {CALL_SECONDS, 0}};
    setitimer(ITIMER_PROF, &limit, nullptr);
    if (task == "dtypes") {
        gert::InferDataTypeContext context;
        if (functions.infer_dtype) functions.infer_dtype(&context);
        std::vector<ge::DataType> dtypes;
        for (gert::Tensor& output : call.outputs.present) dtypes.push_back(output.GetDataType());
        add(members, "dtypes", dtypes);
        add(members, "inferred", call.inferred.size());
    } else if ((task == "infer" && !infer_shapes(functions)) || !tile(functions, members)) {
        add(members, "refused", call.error.empty() ? printed() : call.error);
        add(members, "in_tiling", progress->in_tiling);
    }
    if (read_past_rank) add(members, "past_rank", true);
    if (lacked_values) add(members, "lacked_values", true);
    printed();
    reply(members);
}

void on_signal(int number) {
    progress->read_past_rank = read_past_rank, progress->lacked_values = lacked_values;
    progress->depth = backtrace(progress->frames, std::size(progress->frames));
    raise(number);
}

void watch() {
    static char stack[1 << 17];
    stack_t spare{stack, 0, sizeof stack};
    sigaltstack(&spare, nullptr);
    struct sigaction action{};
    action.sa_handler = on_signal, action.sa_flags = SA_ONSTACK | SA_RESETHAND | SA_NODEFER;
    for (int number : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGPROF})
        sigaction(number, &action, nullptr);
}

void report_crash(int status) {
    // The handler's frame and the kernel's come first, then the place itself, and then return addresses.
    std::vector<uintptr_t> frames;
    for (int i = 2; i < progress->depth; ++i) {
        Dl_info place;
        if (!dladdr(progress->frames[i], &place) || uintptr_t(place.dli_fbase) != library->l_addr) continue;
        frames.push_back(uintptr_t(progress->frames[i]) - library->l_addr - (i > 2));
    }
    std::string members;
    add(members, "crashed", printed());
    add(members, "signal", WIFSIGNALED(status) ? WTERMSIG(status) : 0);
    add(members, "frames", frames);
    add(members, "in_tiling", progress->in_tiling);
    add(members, "past_rank", progress->read_past_rank);
    add(members, "lacked_values", progress->lacked_values);
    reply(members);
}

void serve_batch(const std::vector<std::string>& lines) {
    for (*progress = {}; progress->next < lines.size();) {
        if (fork() == 0) {
            watch();
            for (; progress->next < lines.size(); ++progress->next) serve(lines[progress->next]);
            _exit(0);
        }
        int status;
        if (wait(&status) < 0) _exit(1);
        if (progress->next == lines.size()) break;
        report_crash(status);
        *progress = {progress->next + 1};
        // Each further hang would cost as long again.
        bool hung = WIFSIGNALED(status) && WTERMSIG(status) == SIGPROF;
        for (; hung && progress->next < lines.size(); ++progress->next) reply("\"skipped\":true");
    }
}

void describe() {
    std::string operators, structs;
    for (auto [file, define] : definitions) {
        append(operators, "{\"file\":" + json(file) + ',' + define()->standin_json() + '}');
    }
    for (auto& [name, type] : registered_structs)
        add(structs, name.c_str(), uintptr_t(type) - library->l_addr);
    reply("\"operators\":[" + operators + "],\"structs\":{" + structs + '}');
}

}  // namespace standin

int main(int argc, char** argv) {
    using namespace standin;
    if (argc != 15) return 2;
    auto number = [&](int i) { return std::stoull(argv[i]); };
    chip = {argv[2], argv[3], number(4), number(5), number(6), number(7), number(8), number(9),
            number(10), number(11), number(12), number(13), number(14)};

    // Host code must neither read the requests nor write into the replies.
    FILE* requests = fdopen(dup(0), "r");
    replies = dup(1);
    dup2(memfd_create("input", 0), 0), dup2(memfd_create("printed", 0), 1), dup2(1, 2);
    rlimit no_dump{0, 0}, memory{MEMORY_BYTES, MEMORY_BYTES};
    setrlimit(RLIMIT_CORE, &no_dump), setrlimit(RLIMIT_AS, &memory);
    progress =
        (Progress*)mmap(nullptr, sizeof *progress, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    backtrace(progress->frames, 1);  // its first call loads a library, which a signal handler cannot

    alarm(60);
    void* handle = dlopen(argv[1], RTLD_LAZY);
    if (!handle) return reply("\"unloadable\":" + json(dlerror())), 1;
    dlinfo(handle, RTLD_DI_LINKMAP, &library);
    describe();
    alarm(0), printed();

    char* line = nullptr;
    for (size_t capacity = 0; getline(&line, &capacity, requests) > 0;) {
        std::vector<std::string> lines(std::stoul(line));
        for (std::string& each : lines) each = getline(&line, &capacity, requests) > 0 ? line : "";
        serve_batch(lines);
    }
    _exit(0);
}
