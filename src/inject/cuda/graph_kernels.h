// CUPTI counts each kernel of a graph by itself, but does not say which it was. The graph's nodes tell that,
// if they form one chain.
#pragma once

#include <memory>
#include <vector>

#include "counters/exact/scheduler.h"
#include "inject/cuda/launch_call.h"

namespace rafter::inject::cuda {

struct GraphKernels {
  // Differs for each instantiation, whose arguments may make the same kernels do other work.
  uint64_t id;
  // In the order in which they run.
  std::vector<counters::exact::Launch> launches;
  std::vector<std::optional<KernelResources>> resources;
};

// For the calls that instantiate a graph, and those that change or destroy one.
void note_graph_made(const CUpti_CallbackData& data);
void note_graph_changed(const CUpti_CallbackData& data);

// For a call that launches a graph. Null if its kernels cannot be counted.
std::shared_ptr<const GraphKernels> kernels_of_graph(const CUpti_CallbackData& data);

}  // namespace rafter::inject::cuda
