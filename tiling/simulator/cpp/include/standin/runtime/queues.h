// TPipe's buffers, the queues' states, and flags.
#pragma once

#include "ub.h"

namespace standin {

int most_buffers = 1;  // in one queue, which tells the cost model whether the pipes overlap

constexpr int MUTEXES = 28;

// What the buffers made so far must satisfy together.
void check_buffers() {
    begin(core->last_init, "InitBuffer");
    core->loop = NONE;
    if (int64_t excess = core->allocated - launch.ub_bytes; excess > 0) {
        add_fault(core->allocated > launch.physical_ub, "ub_overflow", "",
                  {"the buffers take ", core->allocated, " B, and UB has ", launch.ub_bytes, " B"}, excess);
    }
    int total = 0, queued = 0, in = 0, out = 0, most = rules_for(launch.arch).queue_buffers;
    for (size_t i = core->first_live_queue; i < core->queues.size(); ++i) {
        const Queue& queue = core->queues[i];
        if (queue.pool != NONE) continue;
        total += queue.count;
        if (queue.depth == NONE || !queue.holds_events) continue;
        queued += queue.count;
        in += queue.route == HardEvent::V_MTE3 ? 0 : queue.count;
        out += queue.route == HardEvent::MTE2_V ? 0 : queue.count;
    }
    if (total > MAX_BUFFERS) fault("queue", "", {total, " buffers; a kernel has at most ", MAX_BUFFERS});
    // The 950's queues take a mutex for each buffer, in place of events.
    if (launch.arch == 3510 && !launch.from_plan && queued <= MUTEXES) return;
    if (in > most)
        fault("queue", "VECIN", {"the VECIN queues have ", in, " buffers, and share ", most, " event ids"});
    if (out > most)
        fault("queue", "VECOUT",
              {"the VECOUT queues have ", out, " buffers, and share ", most, " event ids"});
}

void reset_pipe() {
    check_buffers();
    core->instruction = "FreeTensor";
    for (; core->first_live_queue < core->queues.size(); ++core->first_live_queue) {
        const Queue& queue = core->queues[core->first_live_queue];
        for (int i = queue.first; queue.depth != NONE && i < queue.first + queue.count; ++i) {
            if (const Buffer& buffer = core->buffers[i]; buffer.state != State::FREE) {
                core->place = buffer.taken_at;
                doubt("queue", buffer.name, {"a buffer of ", buffer.name, " is never freed"});
                break;
            }
        }
    }
    core->allocated = 0, core->loading = false;
    barrier(PIPE_ALL);
}

void* current_pipe() { return core->pipe; }

void open_pipe(Site site, void* pipe) {
    begin(site, "TPipe");
    if (core->pipe && core->pipe != pipe)
        fault("queue", "", {"a second TPipe is made while the first is alive"});
    else core->pipe = pipe;
}

void close_pipe(void* pipe) {
    if (core->pipe == pipe) reset_pipe(), core->pipe = nullptr;
}

// Takes `bytes` of UB, or of a pool, and returns their address.
int64_t allocate(int pool, int64_t bytes) {
    if (pool == NONE) return core->last_init = core->place, (core->allocated += bytes) - bytes;
    Pool& own = core->pools[pool];
    if (int64_t excess = (own.allocated += bytes) - own.bytes; excess > 0)
        fault("ub_overflow", "pool",
              {"the buffers of a TBufPool take ", own.allocated, " B, and it has ", own.bytes, " B"}, excess);
    return own.start + own.allocated - bytes;
}

int init_buffer(Site site, int pool, HardEvent route, int depth, int count, uint32_t bytes) {
    begin(site, "InitBuffer");
    std::string name =
        "<buffer " + std::to_string(core->place) + ">";  // the engine puts the variable's name here
    int64_t size = int32_t(bytes) > 0 ? round_up(bytes, BLOCK) : 0;
    // Kernels ask for 0 B where a shape has no use for the buffer.
    if (!size || !count)
        add_fault((bytes && count) || launch.from_plan, "bad_count", name,
                  {name, " is given ", count, " x ", int32_t(bytes), " B"});
    trace({name, ", ", count, " x ", size, " B at ", core->allocated});
    if (core->buffers.size() >> 20)
        refuse("source", {"the kernel was stopped after a million buffers, at ", spell(site)});
    int id = core->queues.size();
    core->queues.push_back({route, depth, int(core->buffers.size()), count, pool});
    if (depth != NONE) most_buffers = std::max(most_buffers, count);
    for (int i = 0; i < count; ++i)
        core->buffers.push_back(
            {name, allocate(pool, size), size, id, depth == NONE ? State::HELD : State::FREE, {}});
    return id;
}

int init_pool(Site site, int parent, uint32_t bytes, int shared) {
    begin(site, "InitBufPool");
    int64_t size = round_up(bytes, BLOCK);
    if (shared != NONE && size > core->pools[shared].bytes)
        fault("ub_overflow", "shared",
              {"a pool of ", size, " B shares one of ", core->pools[shared].bytes, " B"});
    core->pools.push_back({shared == NONE ? allocate(parent, size) : core->pools[shared].start, size});
    return core->pools.size() - 1;
}

// The vendor's Reset waits for the events of the pool's queues.
void reset_pool(int pool) {
    if (pool != NONE) core->pools[pool].allocated = 0;
    barrier(PIPE_ALL);
}

int32_t& user_tag(int buffer) { return held({buffer}).tag; }

const AscendC::ShapeInfo* kept_shape(const AscendC::ShapeInfo& shape) {
    static std::unordered_map<std::string, AscendC::ShapeInfo> shapes;
    std::string key = std::string((const char*)shape.shape, sizeof shape.shape) +
                      std::string((const char*)shape.originalShape, sizeof shape.shape);
    return &shapes.try_emplace(key + char(shape.shapeDim) + char(shape.dataFormat), shape).first->second;
}

int place_buffer(Site site, uint32_t address, int64_t bytes) {
    begin(site, "LocalTensor");
    bytes = round_up(bytes, BLOCK);
    for (size_t i = 0; i < core->buffers.size(); ++i) {
        const Buffer& known = core->buffers[i];
        if (known.queue == NONE && known.start == address && known.bytes == bytes) return i;
    }
    core->allocated = std::max(core->allocated, address + bytes), core->last_init = core->place;
    core->buffers.push_back({join({"the tensor at ", address}), address, bytes, NONE, State::HELD, {}});
    return core->buffers.size() - 1;
}

int spare_buffer(Site site) {
    int64_t allocated = core->allocated,
            end = std::min(launch.ub_bytes, rules_for(launch.arch).scratch_address);
    int buffer = place_buffer(site, allocated, std::max<int64_t>(end - allocated, 0));
    core->allocated = allocated;
    return buffer;
}

Queue& queue_at(Site site, const char* instruction, int id) {
    begin(site, instruction);
    if (id < int(core->first_live_queue) || size_t(id) >= core->queues.size() || !core->queues[id].count) {
        fault("queue", "", {"a queue or a TBuf is used without InitBuffer"});
        halt();
    }
    Queue& queue = core->queues[id];
    if (queue.depth != NONE) trace({core->buffers[queue.first].name});
    return queue;
}

// Kernels take every TBuf's tensor up front and use some for one dtype only, so only a use is a fault.
int buffer_of(Site site, int id, int64_t wanted) {
    if (id == NONE) return NONE;
    int buffer = queue_at(site, "Get", id).first;
    if (const Buffer& own = core->buffers[buffer]; wanted > own.bytes)
        warn("tile_overflow", own.name,
             {"a tensor that ends at ", wanted, " B is taken from ", own.name, ", a buffer of ", own.bytes,
              " B"});
    return buffer;
}

int64_t buffer_bytes(int buffer) { return buffer == NONE ? 0 : core->buffers[buffer].bytes; }

int alloc_tensor(Site site, int id) {
    Queue& queue = queue_at(site, "AllocTensor", id);
    core->loop = queue.taken++;
    for (int tries = 0; tries < queue.count; ++tries) {
        int index = queue.first + queue.turn++ % queue.count;
        if (Buffer& buffer = core->buffers[index]; buffer.state == State::FREE) {
            wait_event(buffer.event);
            buffer.state = State::HELD, buffer.loop = core->loop, buffer.taken_at = core->place;
            return index;
        }
    }
    const std::string& name = core->buffers[queue.first].name;
    fault("queue", name, {"no buffer of ", name, " is free, so the core would wait forever"});
    halt();
}

Buffer& own_buffer(int id, int index) {
    Buffer& buffer = held({index});
    const std::string& name = core->buffers[core->queues[id].first].name;
    if (buffer.queue != id) fault("queue", name, {name, " is handed a tensor of ", buffer.name});
    return buffer;
}

void free_tensor(Site site, int id, int index) {
    Queue& queue = queue_at(site, "FreeTensor", id);
    Buffer& buffer = own_buffer(id, index);
    if (buffer.queue == NONE || core->queues[buffer.queue].depth == NONE) return;
    buffer.state = State::FREE, buffer.event = set_event(reverse(queue.route));
}

bool enque(Site site, int id, int index, HardEvent kind) {
    Queue& queue = queue_at(site, "EnQue", id);
    Buffer& buffer = own_buffer(id, index);
    if (queue.depth && int(queue.queued.size()) >= queue.depth) {
        fault("queue", buffer.name, {buffer.name, " has depth ", queue.depth, ", and is full already"});
    }
    buffer.state = State::QUEUED, buffer.event = set_event(kind);
    queue.queued.push_back(index);
    return true;
}

// A queue of depth 0 names the tensor; any other gives its oldest.
int deque(Site site, int id, HardEvent kind, int wanted) {
    Queue& queue = queue_at(site, "DeQue", id);
    const std::string& name = core->buffers[queue.first].name;
    auto found = queue.queued.begin();
    while (wanted != NONE && found != queue.queued.end() && *found != wanted) ++found;
    if (found == queue.queued.end()) {
        fault("queue", name, {name, wanted == NONE ? " is empty" : " does not hold this tensor"});
        halt();
    }
    int index = *found;
    queue.queued.erase(found);
    Buffer& buffer = core->buffers[index];
    if (buffer.loop != NONE) core->loop = buffer.loop;
    if (pipe_of(int(kind) / 8) == MTE2) await_loads();
    if (buffer.event.kind != kind)
        fault("queue", name, {"EnQue and DeQue of ", name, " name different positions"});
    wait_event(buffer.event);
    buffer.state = State::HELD;
    return index;
}

int queued(int id) { return id == NONE ? 0 : core->queues[id].queued.size(); }

bool has_idle_buffer(int id) {
    for (const Buffer& buffer : core->buffers) {
        if (buffer.queue == id && buffer.state == State::FREE) return true;
    }
    return false;
}

void free_events(int id) {
    if (id == NONE) return;
    core->queues[id].holds_events = false;
    for (Buffer& buffer : core->buffers) {
        if (buffer.queue == id && buffer.state == State::FREE) wait_event(buffer.event);
    }
}

// Flags

std::string spell(HardEvent kind) {
    return join({PIPE_NAMES[pipe_of(int(kind) / 8)], "_", PIPE_NAMES[pipe_of(int(kind) % 8)]});
}

int take_event(Site site, HardEvent kind, bool keep) {
    begin(site, keep ? "AllocEventID" : "FetchEventID");
    int id = __builtin_ctz(~core->taken_flags[int(kind)]);
    if (!within("the event id", id, 0, rules_for(launch.arch).queue_buffers - 1)) return 0;
    core->taken_flags[int(kind)] |= keep << id;
    return id;
}

void release_event(HardEvent kind, int id) { core->taken_flags[int(kind)] &= ~(1 << (id & 7)); }

std::vector<Event>& flag_at(Site site, const char* instruction, HardEvent kind, int id) {
    begin(site, instruction);
    trace({spell(kind), ", id ", id});
    within("the event id", id, 0, rules_for(launch.arch).queue_buffers - 1);
    return core->flags[int(kind)][id & 7];
}

void set_flag(Site site, HardEvent kind, int id) {
    std::vector<Event>& flag = flag_at(site, "SetFlag", kind, id);
    if (!flag.empty())
        doubt("queue", spell(kind), {"flag ", id, " of ", spell(kind), " is set twice with no wait between"});
    flag.push_back(set_event(kind)), core->flag_places[int(kind)] = core->place;
    if (id > 0 && kind == HardEvent::MTE2_V)
        most_buffers = std::max(most_buffers, 2);  // buffers that take turns
}

void wait_flag(Site site, HardEvent kind, int id) {
    std::vector<Event>& flag = flag_at(site, "WaitFlag", kind, id);
    if (flag.empty()) {
        fault("queue", spell(kind),
              {"flag ", id, " of ", spell(kind), " is not set, so the core would wait forever"});
        halt();
    }
    if (pipe_of(int(kind) / 8) == MTE2) await_loads();
    wait_event(flag.front());
    flag.erase(flag.begin());
}

void check_flags() {
    for (auto& flags : core->flags) {
        for (const std::vector<Event>& flag : flags) {
            if (flag.empty()) continue;
            begin(core->flag_places[int(flag[0].kind)], "SetFlag");
            fault("queue", spell(flag[0].kind), {"a flag of ", spell(flag[0].kind), " is never waited for"});
        }
    }
}

}  // namespace standin
