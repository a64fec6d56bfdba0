// The driver, callbacks and activity records.
#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <map>
#include <mutex>
#include <set>
#include <utility>
#include <vector>

#include "gpu.h"

namespace {

constexpr CUpti_CallbackDomain kDriver = CUPTI_CB_DOMAIN_DRIVER_API;
constexpr CUpti_CallbackDomain kRuntime = CUPTI_CB_DOMAIN_RUNTIME_API;
using Callback = std::pair<CUpti_CallbackDomain, CUpti_CallbackId>;
using Record = CUpti_ActivityKernel9;
constexpr size_t kDomains = 16, kCallbackIds = 2048;

#define DRIVER(name) Callback(kDriver, CUPTI_DRIVER_TRACE_CBID_##name)
#define RUNTIME(name) Callback(kRuntime, CUPTI_RUNTIME_TRACE_CBID_##name)

struct State {
  const std::map<Callback, const char*> names = {
      {DRIVER(cuLaunchKernel), "cuLaunchKernel"},
      {DRIVER(cuLaunchKernelEx), "cuLaunchKernelEx"},
      {DRIVER(cuGraphLaunch), "cuGraphLaunch"},
      {DRIVER(cuMemAlloc_v2), "cuMemAlloc_v2"},
      {DRIVER(cuCtxSynchronize), "cuCtxSynchronize"},
      {DRIVER(cuStreamBeginCapture_v2), "cuStreamBeginCapture_v2"},
      {DRIVER(cuStreamEndCapture), "cuStreamEndCapture"},
#if CUPTI_API_VERSION >= 26
      {DRIVER(cuMemcpyBatchAsync), "cuMemcpyBatchAsync"},
      {DRIVER(cuMemBatchDecompressAsync), "cuMemBatchDecompressAsync"},
#endif
      {RUNTIME(cudaLaunchKernel_v7000), "cudaLaunchKernel_v7000"}};
  std::atomic<CUpti_CallbackFunc> subscriber{nullptr};
  std::atomic<bool> enabled[kDomains][kCallbackIds] = {};
  // From the first subscription until cuptiFinalize(), which is for as long as a real one slows the program.
  std::atomic<bool> is_attached{false};
  std::atomic<int> calls_under_way{0}, flushes_under_way{0};
  std::atomic<bool> has_graphs{false}, has_traced_graph{false}, traces_memory{false};
  pid_t process = getpid();
  CUpti_TimestampCallbackFunc clock = nullptr;
  CUpti_BuffersCallbackRequestFunc request = nullptr;
  CUpti_BuffersCallbackCompleteFunc complete = nullptr;
  std::atomic<uint32_t> correlation{0};
  std::atomic<bool> blocked{false}, capturing{false};
  std::atomic<bool> traced[8] = {};

  std::mutex mutex;
  std::vector<Record> records;
  // Asked for when the first of the records is made.
  uint8_t* buffer = nullptr;
  size_t buffer_size = 0;
  // With the quirk "queued", work stays unfinished for this many flushes, or until the program waits for it.
  int flushes_until_finished = 0;
  std::set<std::string> kernel_names;
  // The kernels of the last capture, by the ids of their nodes.
  std::map<uint64_t, std::string> captured;
  uint64_t nodes = 0;
};
State& state = *new State();
// Without a destructor, since exit handlers run after those of threads.
thread_local CUcontext current = nullptr;
thread_local bool in_exit_callback = false;

void notify(Callback callback, const void* details) {
  const CUpti_CallbackFunc subscriber = state.subscriber;
  if (subscriber && state.enabled[callback.first][callback.second])
    subscriber(nullptr, callback.first, callback.second, details);
}

CUcontext context_of(int device) { return reinterpret_cast<CUcontext>(intptr_t{device} + 1); }  // NOLINT

void call(Callback callback, CUpti_CallbackData data, const auto& body, int status = 0) {
  data.functionReturnValue = &status;
  if (!data.correlationId) data.correlationId = ++state.correlation;
  ++state.calls_under_way;
  data.callbackSite = CUPTI_API_ENTER;
  notify(callback, &data);
  body(data.correlationId);
  data.callbackSite = CUPTI_API_EXIT;
  const bool was_in_one = std::exchange(in_exit_callback, true);
  notify(callback, &data);
  in_exit_callback = was_in_one;
  --state.calls_under_way;
}

// These two need the mutex.
void request_buffer() {
  size_t most = 0;
  if (!state.buffer) state.request(&state.buffer, &state.buffer_size, &most);
}

// Every kind of record takes the room of a kernel's.
void add_record(const auto& record) {
  request_buffer();
  std::memcpy(&state.records.emplace_back(), &record, sizeof record);
  static const bool is_queued = has_quirk("queued");
  if (!is_queued) return;
  state.flushes_until_finished = 3;
  // In a buffer that it holds, CUPTI marks an unfinished record by the top bit of its kind.
  std::memcpy(state.buffer, state.records.data(), sizeof(Record));
  state.buffer[3] |= 0x80;
}

void execute(int device, const char* name, int grid, uint32_t correlation, Execution execution,
             uint32_t graph = 0, uint64_t node = 0) {
  execution.is_traced = state.traced[device];
  const bool counted = count(device, execution);
  sample(device, name);
  if (!execution.is_traced && !has_quirk("keeps-records")) return;
  const std::lock_guard lock(state.mutex);
  if (!state.traced[device] && !has_quirk("keeps-records")) return;
  Record record{.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL};
  record.start = state.clock();
  record.end = record.start + static_cast<uint64_t>(execution.ns) * (counted ? 50 : 1);
  record.deviceId = device;
  record.gridX = grid;
  record.blockX = 256;
  record.gridY = record.gridZ = record.blockY = record.blockZ = 1;
  record.registersPerThread = 64;
  record.correlationId = correlation;
  record.graphId = graph;
  record.graphNodeId = node;
  record.name = state.kernel_names.emplace(name).first->c_str();
  // On an H200, a launch that was both counted and traced had two records.
  add_record(record);
  if (counted) add_record(record);
}

void enable_callback(bool enable, Callback callback) {
  state.enabled[callback.first][callback.second] = enable;
}

void drop_subscriber() {
  state.subscriber = nullptr;
  for (auto& domain : state.enabled) std::fill_n(domain, kCallbackIds, false);
}

// A node's handle is its id. A copy is reported twice, as made and as cloned.
uint64_t make_node(uint64_t original = 0) {
  CUpti_GraphData graph{.node = std::bit_cast<CUgraphNode>(++state.nodes),
                        .originalNode = std::bit_cast<CUgraphNode>(original)};
  const CUpti_ResourceData resource{.resourceDescriptor = &graph};
  notify({CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED}, &resource);
  if (original) notify({CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED}, &resource);
  return state.nodes;
}

CUptiResult trace_everywhere(CUpti_ActivityKind kind, bool wanted) {
  const std::lock_guard lock(state.mutex);
  // cuptiFinalize() forgets them.
  REQUIRE(!wanted || (state.request && state.clock));
  if (kind == CUPTI_ACTIVITY_KIND_MEMORY2) state.traces_memory = wanted;
  if (kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
    std::fill_n(state.traced, std::size(state.traced), wanted);
  return kind == 54 && has_quirk("no-decompression") ? CUPTI_ERROR_INVALID_KIND : CUPTI_SUCCESS;
}

}  // namespace

bool must_not_wait() { return state.blocked || state.capturing; }

EXPORT void fake_start() {
  state.process = getpid();
  if (!std::getenv("CUDA_INJECTION64_PATH")) return;
  void* collector = dlopen(std::getenv("CUDA_INJECTION64_PATH"), RTLD_NOW);
  reinterpret_cast<int (*)()>(dlsym(collector, "InitializeInjection"))();
}

EXPORT bool fake_is_attached() { return state.is_attached; }

// A kernel that `blocks` runs until fake_release(), and one of negative `ns` never ends. Launches take turns
// at the two ways of making one.
EXPORT void fake_launch(int device, const char* name, int grid, int64_t size, int64_t address, double work,
                        double ns, bool blocks) {
  void* arguments[] = {&size, &address};
  const cuLaunchKernel_params plain{nullptr,  static_cast<unsigned>(grid), 1, 1, 256, 1, 1, 0, nullptr,
                                    arguments};
  const CUlaunchConfig config{static_cast<unsigned>(grid), 1, 1, 256, 1, 1};
  const cuLaunchKernelEx_params extended{&config, nullptr, arguments};
  current = context_of(device);
  const CUpti_CallbackData data{.functionParams = &plain, .symbolName = name, .context = context_of(device)};
  const auto run = [&](uint32_t correlation) {
    REQUIRE(!(is_counting(device) && (blocks || must_not_wait())));
    if (!state.capturing && ns >= 0) execute(device, name, grid, correlation, {work, ns});
    if (state.capturing) state.captured[make_node()] = name;
    if (blocks) state.blocked = true;
  };
  CUpti_CallbackData inner = data;
  if (state.correlation % 2)
    return inner.functionParams = &extended, call(DRIVER(cuLaunchKernelEx), inner, run);
  call(RUNTIME(cudaLaunchKernel_v7000), data, [&](uint32_t correlation) {
    inner.correlationId = correlation;
    call(DRIVER(cuLaunchKernel), inner, run);
  });
}

EXPORT void fake_load(const char* cubin, size_t size) {
  CUpti_ModuleResourceData module{1, size, cubin};
  const CUpti_ResourceData resource{.context = context_of(0), .resourceDescriptor = &module};
  notify({CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_MODULE_LOADED}, &resource);
}

#if CUPTI_API_VERSION >= 26
EXPORT void fake_copy(unsigned copies, unsigned bytes) {
  call(DRIVER(cuMemcpyBatchAsync), {}, [&](uint32_t correlation) {
    const std::lock_guard lock(state.mutex);
    add_record(CUpti_ActivityMemcpy6{.kind = CUPTI_ACTIVITY_KIND_MEMCPY,
                                     .bytes = bytes,
                                     .start = state.clock(),
                                     .end = state.clock(),
                                     .correlationId = correlation,
                                     .copyCount = copies});
  });
}

EXPORT void fake_decompress(unsigned operations, unsigned bytes) {
  call(DRIVER(cuMemBatchDecompressAsync), {}, [&](uint32_t correlation) {
    if (has_quirk("no-decompression")) return;
    const std::lock_guard lock(state.mutex);
    add_record(CUpti_ActivityMemDecompress{.kind = CUPTI_ACTIVITY_KIND_MEM_DECOMPRESS,
                                           .correlationId = correlation,
                                           .numberOfOperations = operations,
                                           .sourceBytes = bytes,
                                           .start = state.clock(),
                                           .end = state.clock()});
  });
}
#endif

// Allocating fails at the address 0.
EXPORT void fake_allocate(uint64_t address, size_t bytes) {
  const cuMemAlloc_v2_params request{nullptr, bytes};
  current = context_of(0);
  const auto allocate = [&](uint32_t correlation) {
    const std::lock_guard lock(state.mutex);
    if (!address || !state.traces_memory) return;
    add_record(CUpti_ActivityMemory3{.kind = CUPTI_ACTIVITY_KIND_MEMORY2,
                                     .memoryOperationType = CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_ALLOCATION,
                                     .memoryKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE,
                                     .correlationId = correlation,
                                     .address = address,
                                     .bytes = bytes,
                                     .timestamp = state.clock()});
  };
  call(DRIVER(cuMemAlloc_v2),
       {.functionName = "cuMemAlloc_v2", .functionParams = &request, .context = current}, allocate,
       address ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY);
}

EXPORT void fake_release() { state.blocked = false; }

// With no name, it replays what was captured last.
EXPORT void fake_graph(int device, const char* name) {
  const cuGraphLaunch_params graph{};
  current = context_of(device);
  state.has_graphs = true;
  if (state.is_attached) state.has_traced_graph = true;
  call(DRIVER(cuGraphLaunch), {.functionParams = &graph, .context = context_of(device)},
       [&](uint32_t correlation) {
         REQUIRE(!is_counting(device));
         if (name) return execute(device, name, 1, correlation, {1, 1000}, 1);
         for (const auto& [node, kernel] : state.captured)
           execute(device, kernel.c_str(), 1, correlation, {1, 1000}, 1, node);
       });
}

EXPORT void fake_capture(bool begins) {
  call(begins ? DRIVER(cuStreamBeginCapture_v2) : DRIVER(cuStreamEndCapture), {.context = context_of(0)},
       [&](uint32_t) { state.capturing = begins; });
  // Instantiating a graph copies its nodes.
  for (const auto& [node, kernel] : std::exchange(state.captured, {})) {
    if (!begins) state.captured[make_node(node)] = kernel;
  }
}

EXPORT void fake_synchronize(int device) {
  call(DRIVER(cuCtxSynchronize), {.context = context_of(device)},
       [](uint32_t) { REQUIRE(!must_not_wait()); });
  const std::lock_guard lock(state.mutex);
  state.flushes_until_finished = 0;
}

EXPORT void fake_reset(int device) {
  const CUpti_ResourceData resource{.context = context_of(device)};
  notify({CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING}, &resource);
  REQUIRE(!is_counting(device) && !is_sampling(device));
}

EXPORT CUresult cuCtxSynchronize() { return fake_synchronize(device_of(current)), CUDA_SUCCESS; }
EXPORT CUresult cuCtxPushCurrent(CUcontext context) { return current = context, CUDA_SUCCESS; }
EXPORT CUresult cuCtxPopCurrent(CUcontext*) { return current = nullptr, CUDA_SUCCESS; }
EXPORT CUresult cuCtxGetDevice(CUdevice* device) { return *device = device_of(current), CUDA_SUCCESS; }
EXPORT CUresult cuDeviceGetCount(int* count) {
  // A forked child cannot use its parent's CUDA.
  if (state.process != getpid() || has_quirk("never-started")) return CUDA_ERROR_NOT_INITIALIZED;
  return *count = std::stoi(setting("FAKE_DEVICES", "1")), CUDA_SUCCESS;
}
// NVIDIA's own CUPTI gives up at once on a driver without these three.
EXPORT CUresult cuDeviceGet(CUdevice* device, int ordinal) { return *device = ordinal, CUDA_SUCCESS; }
EXPORT CUresult cuDriverGetVersion(int* version) { return *version = CUDA_VERSION, CUDA_SUCCESS; }
EXPORT CUresult cuGetExportTable(const void**, const CUuuid*) { return CUDA_ERROR_NOT_SUPPORTED; }
EXPORT CUresult cuDeviceGetName(char* name, int size, CUdevice) {
  return std::snprintf(name, size, "Fake GPU"), CUDA_SUCCESS;
}
EXPORT CUresult cuDeviceGetUuid_v2(CUuuid* uuid, CUdevice device) {
  // Tests that run side by side and take the GPU's locks each name their own.
  setting("FAKE_UUID").copy(uuid->bytes + 1, sizeof uuid->bytes - 1);
  return uuid->bytes[0] = static_cast<char>(device), CUDA_SUCCESS;
}
EXPORT CUresult cuEventCreate(CUevent* event, unsigned) {
  return *event = reinterpret_cast<CUevent>(&state), CUDA_SUCCESS;
}
EXPORT CUresult cuEventRecord(CUevent, CUstream) { return REQUIRE(!state.capturing), CUDA_SUCCESS; }
EXPORT CUresult cuEventQuery(CUevent) {
  return REQUIRE(!state.capturing), state.blocked ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

EXPORT CUresult cuFuncGetParamInfo(CUfunction, size_t index, size_t* offset, size_t* size) {
  *offset = 8 * index;
  *size = 8;
  return index < 2 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

// As for a kernel that the runtime launches, which is no CUfunction.
EXPORT CUresult cuKernelGetAttribute(int* value, CUfunction_attribute attribute, CUkernel, CUdevice) {
  return *value = attribute == CU_FUNC_ATTRIBUTE_NUM_REGS ? 64 : 0, CUDA_SUCCESS;
}

EXPORT CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) { return trace_everywhere(kind, false); }
EXPORT CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) { return trace_everywhere(kind, true); }

EXPORT CUptiResult cuptiActivityDisableContext(CUcontext context, CUpti_ActivityKind) {
  return state.traced[device_of(context)] = false, CUPTI_SUCCESS;
}

EXPORT CUptiResult cuptiActivityEnableContext(CUcontext context, CUpti_ActivityKind) {
  return state.traced[device_of(context)] = true, CUPTI_SUCCESS;
}

// An H200's.
EXPORT CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice) {
  const int capability = std::stoi(setting("FAKE_CAPABILITY", "90"));
  *value = std::map<int, int>{{CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, capability / 10},
                              {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, capability % 10},
                              {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 132},
                              {CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 1'980'000},
                              {CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, 3'201'000},
                              {CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, 6016},
                              {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 2048},
                              {CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR, 32},
                              {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, 233'472}}[attribute];
  return CUDA_SUCCESS;
}

EXPORT CUptiResult cuptiActivityFlushAll(uint32_t flag) {
  REQUIRE(state.is_attached);
  const struct UnderWay {
    UnderWay() { ++state.flushes_under_way; }
    ~UnderWay() { --state.flushes_under_way; }
  } under_way;
  const std::lock_guard lock(state.mutex);
  if (state.flushes_until_finished > 0) {
    if (flag != CUPTI_ACTIVITY_FLAG_FLUSH_FORCED) return --state.flushes_until_finished, CUPTI_SUCCESS;
    for (Record& record : state.records) record.start = record.end = 0;
  }
  const std::vector<Record> records = std::exchange(state.records, {});
  for (size_t at = 0; at < records.size();) {
    request_buffer();
    const size_t taken = std::min(records.size() - at, state.buffer_size / sizeof(Record));
    std::memcpy(state.buffer, &records[at], taken * sizeof(Record));
    state.complete(nullptr, 0, std::exchange(state.buffer, nullptr), state.buffer_size,
                   taken * sizeof(Record));
    at += taken;
  }
  return CUPTI_SUCCESS;
}

EXPORT CUptiResult cuptiGetGraphNodeId(CUgraphNode node, uint64_t* id) {
  return *id = std::bit_cast<uint64_t>(node), CUPTI_SUCCESS;
}

EXPORT CUptiResult cuptiActivityGetNextRecord(uint8_t*, size_t, CUpti_Activity** record) {
  *record = reinterpret_cast<CUpti_Activity*>(reinterpret_cast<Record*>(*record) + 1);
  return CUPTI_SUCCESS;
}

EXPORT CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                                  CUpti_BuffersCallbackCompleteFunc complete) {
  REQUIRE(!state.buffer);
  state.is_attached = true;
  return state.request = request, state.complete = complete, CUPTI_SUCCESS;
}

EXPORT CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char** name) {
  if (!state.names.contains({domain, id})) return CUPTI_ERROR_INVALID_PARAMETER;
  return *name = state.names.at({domain, id}), CUPTI_SUCCESS;
}

EXPORT CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle, CUpti_CallbackDomain domain,
                                       CUpti_CallbackId id) {
  return enable_callback(enable, {domain, id}), CUPTI_SUCCESS;
}

EXPORT CUptiResult cuptiEnableDomain(uint32_t enable, CUpti_SubscriberHandle, CUpti_CallbackDomain domain) {
  for (const auto& [callback, name] : state.names) {
    if (callback.first == domain) enable_callback(enable, callback);
  }
  return CUPTI_SUCCESS;
}

EXPORT CUptiResult cuptiSubscribe(CUpti_SubscriberHandle*, CUpti_CallbackFunc callback, void*) {
  if (state.subscriber) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  state.is_attached = true;
  return state.subscriber = callback, CUPTI_SUCCESS;
}

// The rules are those of NVIDIA's header, and of the crashes that PyTorch's profiler has had.
EXPORT CUptiResult cuptiFinalize() {
  uint32_t version = 0;
  cuptiGetVersion(&version);
  REQUIRE(in_exit_callback || state.calls_under_way == 0);
  REQUIRE(state.flushes_under_way == 0);
  REQUIRE(version >= 24 || !state.has_graphs);
  REQUIRE(!state.has_traced_graph);
  // It waits for the GPU.
  REQUIRE(!must_not_wait());
  drop_subscriber();
  const std::lock_guard lock(state.mutex);
  REQUIRE(state.records.empty());
  std::fill_n(state.traced, std::size(state.traced), false);
  state.traces_memory = state.is_attached = false;
  state.request = nullptr;
  state.clock = nullptr;
  // Nothing promises that the ids go on.
  state.correlation = 0;
  return CUPTI_SUCCESS;
}

EXPORT CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle) { return drop_subscriber(), CUPTI_SUCCESS; }
EXPORT CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc clock) {
  REQUIRE(!state.buffer);
  return state.clock = clock, CUPTI_SUCCESS;
}
