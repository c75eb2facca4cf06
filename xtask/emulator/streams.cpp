// Streams, events, graphs and memory. Work runs late and in a shuffled order, as far as its waits allow.

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <memory>
#include <mutex>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "emulator.h"

struct Task;
using TaskRef = std::shared_ptr<Task>;

struct Task {
    Work work;
    std::vector<TaskRef> waits_for;
    bool is_done = false;
};

struct Graph {
    std::vector<TaskRef> tasks;
    std::vector<Stream*> streams;
};

struct Stream {
    TaskRef last, last_before_capture;
    Graph* capture = nullptr;
};

struct Event {
    TaskRef task;
    Graph* capture = nullptr;
};

#define LOCK std::lock_guard guard(mutex)
static std::recursive_mutex mutex;
static std::minstd_rand rng;
static int captures;
static std::map<char*, std::pair<char*, size_t>> mappings;
static std::map<char*, size_t> pinned;
const size_t PAGE = 4096, ALIGNMENT = 16;

static void run(const TaskRef& task) {
    if (!task || task->is_done) return;
    std::shuffle(task->waits_for.begin(), task->waits_for.end(), rng);
    for (auto& earlier : task->waits_for) run(earlier);
    if (task->work) task->work();
    task->is_done = true;
}

static void add(Stream* stream, Work work, TaskRef waits_for) {
    LOCK;
    stream->last = std::make_shared<Task>(Task{work, {stream->last, waits_for}});
    if (stream->capture) stream->capture->tasks.push_back(stream->last);
    else if (rng() % 8 == 0) run(stream->last);
}

void enqueue(Stream* stream, Work work) { add(stream, work, nullptr); }

static void join_capture(Stream* stream, Graph* graph) {
    *stream = {nullptr, stream->last, graph};
    graph->streams.push_back(stream);
}

static void collect(const TaskRef& task, std::set<TaskRef>& found) {
    if (!task || !found.insert(task).second) return;
    for (auto& earlier : task->waits_for) collect(earlier, found);
}

CREATES(cuStreamCreate, Stream)
CREATES(cuEventCreate, Event)
SUCCEEDS(cuStreamDestroy_v2)
SUCCEEDS(cuEventSynchronize)
SUCCEEDS(cuGraphDestroy)
SUCCEEDS(cuGraphExecDestroy)

extern "C" {
int cuEventDestroy_v2(Event* event) {
    LOCK;
    delete event;
    return 0;
}

int cuEventRecord(Event* event, Stream* stream) {
    LOCK;
    *event = {stream->last, stream->capture};
    return 0;
}

int cuStreamIsCapturing(Stream* stream, int* status) {
    *status = stream->capture != nullptr;
    return 0;
}

int cuGraphInstantiateWithFlags(Graph** ready, Graph* graph) {
    *ready = graph;
    return 0;
}

int cuCtxSynchronize() {
    LOCK;
    require(captures == 0, "no stream may be captured while the whole GPU is waited for");
    return 0;
}

int cuStreamWaitEvent(Stream* stream, Event* event) {
    LOCK;
    if (event->capture && !stream->capture) join_capture(stream, event->capture);
    require(event->capture == stream->capture, "a capture may wait only for its own events");
    add(stream, nullptr, event->task);
    return 0;
}

int cuStreamSynchronize(Stream* stream) {
    LOCK;
    require(!stream->capture, "a captured stream cannot be waited for");
    run(stream->last);
    stream->last = nullptr;
    return 0;
}

int cuStreamBeginCapture_v2(Stream* stream) {
    LOCK;
    captures++;
    join_capture(stream, new Graph);
    return 0;
}

int cuStreamEndCapture(Stream* stream, Graph** graph) {
    LOCK;
    captures--;
    std::set<TaskRef> joined;
    collect(stream->last, joined);
    *graph = stream->capture;
    require(joined.size() == (*graph)->tasks.size(), "a capture must join all its streams before it ends");
    for (Stream* member : (*graph)->streams) *member = {member->last_before_capture};
    return 0;
}

int cuGraphLaunch(Graph* graph, Stream* stream) {
    enqueue(stream, [tasks = graph->tasks]() mutable {
        for (auto& task : tasks) task->is_done = false;
        std::shuffle(tasks.begin(), tasks.end(), rng);
        for (auto& task : tasks) run(task);
    });
    return 0;
}

// A buffer starts as NaN, and ends at a page that cannot be touched.
int cuMemAllocAsync(char** buffer, size_t bytes, Stream* stream) {
    LOCK;
    require(!stream->capture, "nothing is to be allocated during a capture");
    size_t aligned = (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    size_t pages = (bytes + PAGE - 1) / PAGE * PAGE;
    char* start = (char*)mmap(nullptr, pages + 2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + PAGE;
    mprotect(start, pages, PROT_READ | PROT_WRITE);
    std::memset(start, 0xff, pages);
    *buffer = start + pages - aligned;
    mappings[*buffer] = {start, pages};
    return 0;
}

// Its addresses are never used again, so that a late access fails.
int cuMemFreeAsync(char* buffer, Stream* stream) {
    enqueue(stream, [=] {
        auto [start, bytes] = mappings.extract(buffer).mapped();
        mmap(start, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    });
    return 0;
}

int cuMemsetD8Async(char* to, unsigned char value, size_t bytes, Stream* stream) {
    enqueue(stream, [=] { std::memset(to, value, bytes); });
    return 0;
}

int cuMemcpyDtoDAsync_v2(char* to, char* from, size_t bytes, Stream* stream) {
    enqueue(stream, [=] { std::memcpy(to, from, bytes); });
    return 0;
}

int cuMemHostAlloc(char** buffer, size_t bytes) {
    LOCK;
    *buffer = (char*)mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    pinned[*buffer] = bytes;
    return 0;
}

int cuMemFreeHost(char* buffer) {
    LOCK;
    return mprotect(buffer, pinned.extract(buffer).mapped(), PROT_NONE);
}

// Pinned memory is read late, and pageable memory at once.
int cuMemcpyHtoDAsync_v2(char* to, char* from, size_t bytes, Stream* stream) {
    LOCK;
    auto holds = [&](auto buffer) { return buffer.first <= from && from < buffer.first + buffer.second; };
    if (std::ranges::any_of(pinned, holds)) return cuMemcpyDtoDAsync_v2(to, from, bytes, stream);
    require(!stream->capture, "pageable memory cannot be uploaded during a capture");
    enqueue(stream, [=, staged = std::string(from, bytes)] { staged.copy(to, bytes); });
    return 0;
}

int cuMemcpyDtoHAsync_v2(char* to, char* from, size_t bytes, Stream* stream) {
    cuMemcpyDtoDAsync_v2(to, from, bytes, stream);
    return cuStreamSynchronize(stream);
}
}
