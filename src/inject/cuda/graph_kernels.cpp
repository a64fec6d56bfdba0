#include "inject/cuda/graph_kernels.h"

#include <map>
#include <mutex>

#include "counters/exact/hash.h"
#include "inject/runtime/cold.h"
#include "inject/runtime/definitions.h"

namespace rafter::inject::cuda {
namespace {

// Each takes 27 ms in every pass.
constexpr size_t kMostKernels = 2048;

struct KnownGraphs {
  std::mutex mutex;
  std::map<CUgraphExec, std::shared_ptr<const GraphKernels>> by_handle;
  uint64_t made = 0;
};

bool add_kernel(CUgraphNode node, GraphKernels& graph) {
  CUDA_KERNEL_NODE_PARAMS kernel{};
  const char* name = nullptr;
  if (driver_call("cuGraphKernelNodeGetParams_v2", node, &kernel) != CUDA_SUCCESS) return false;
  auto* const function = kernel.func ? kernel.func : reinterpret_cast<CUfunction>(kernel.kern);
  if (driver_call("cuFuncGetName", &name, function) != CUDA_SUCCESS &&
      driver_call("cuKernelGetName", &name, function) != CUDA_SUCCESS)
    return false;
  CUdevice device = 0;
  driver_call("cuCtxGetDevice", &device);
  graph.launches.push_back({.symbol = keep(name), .shape = shape_of(kernel)});
  graph.resources.push_back(read_resources(function, device));
  return graph.launches.size() <= kMostKernels;
}

// On an H200, CUPTI left out the kernels that came after a fork. Other kinds of node may wait for the host.
bool add_chain(CUgraph handle, GraphKernels& graph) {
  CUgraphNode next[2] = {};
  size_t count = std::size(next);
  if (driver_call("cuGraphGetRootNodes", handle, +next, &count) != CUDA_SUCCESS) return false;
  while (count == 1) {
    auto* const node = next[0];
    CUgraphNodeType type{};
    if (driver_call("cuGraphNodeGetType", node, &type) != CUDA_SUCCESS) return false;
    const bool is_plain = type == CU_GRAPH_NODE_TYPE_MEMCPY || type == CU_GRAPH_NODE_TYPE_MEMSET ||
                          type == CU_GRAPH_NODE_TYPE_EMPTY;
    if (type == CU_GRAPH_NODE_TYPE_KERNEL ? !add_kernel(node, graph) : !is_plain) return false;
    // Room for two CUgraphEdgeData. Without it, the call fails for a kernel that may start early.
    uint64_t edges[2] = {};
    count = std::size(next);
    if (driver_call("cuGraphNodeGetDependentNodes_v2", node, +next, +edges, &count) != CUDA_SUCCESS)
      return false;
  }
  return count == 0 && !graph.launches.empty();
}

}  // namespace

// The parameters of every such call start with the same two.
void note_graph_made(const CUpti_CallbackData& data) {
  const auto& call = *static_cast<const cuGraphInstantiateWithFlags_params*>(data.functionParams);
  const auto graph = std::make_shared<GraphKernels>();
  const bool is_chain = add_chain(call.hGraph, *graph);
  auto& known = immortal<KnownGraphs>();
  const std::lock_guard lock(known.mutex);
  graph->id = ++known.made;
  for (const auto& launch : graph->launches) graph->id = counters::exact::mix_text(graph->id, launch.symbol);
  known.by_handle[*call.phGraphExec] = is_chain ? graph : nullptr;
}

void note_graph_changed(const CUpti_CallbackData& data) {
  auto& known = immortal<KnownGraphs>();
  const std::lock_guard lock(known.mutex);
  known.by_handle.erase(*static_cast<const CUgraphExec*>(data.functionParams));
}

std::shared_ptr<const GraphKernels> kernels_of_graph(const CUpti_CallbackData& data) {
  auto& known = immortal<KnownGraphs>();
  const std::lock_guard lock(known.mutex);
  const auto found =
      known.by_handle.find(static_cast<const cuGraphLaunch_params*>(data.functionParams)->hGraph);
  return found == known.by_handle.end() ? nullptr : found->second;
}

}  // namespace rafter::inject::cuda
