#include "inject/cuda/launch_call.h"

namespace rafter::inject::cuda {
namespace {

// A kernel's parameters take 32 KB at most, but rarely number more than this.
constexpr size_t kMostParameters = 256;

template <class Parameters>
const Parameters& parameters(const CUpti_CallbackData& data) {
  return *static_cast<const Parameters*>(data.functionParams);
}

counters::exact::Arguments read_arguments(CUfunction kernel, void** values) {
  counters::exact::Arguments arguments;
  for (size_t index = 0, size = 0;
       values && index < kMostParameters && (size = argument_size(kernel, index)) > 0 && values[index];
       ++index)
    arguments.add(values[index], size);
  return arguments;
}

std::array<uint32_t, 7> shape_of(const auto& launch) {
  return {launch.gridDimX,  launch.gridDimY,  launch.gridDimZ,      launch.blockDimX,
          launch.blockDimY, launch.blockDimZ, launch.sharedMemBytes};
}

}  // namespace

// The runtime may pass a CUkernel for the CUfunction. Drivers before 12.4 have neither function.
size_t argument_size(CUfunction kernel, size_t index) {
  using Query = CUresult (*)(CUfunction, size_t, size_t*, size_t*);
  static const Query queries[] = {reinterpret_cast<Query>(driver_function("cuFuncGetParamInfo")),
                                  reinterpret_cast<Query>(driver_function("cuKernelGetParamInfo"))};
  size_t offset = 0;
  size_t size = 0;
  for (const Query query : queries) {
    // The first argument shows which of the two this is.
    if (query && query(kernel, 0, &offset, &size) == CUDA_SUCCESS)
      return index == 0 || query(kernel, index, &offset, &size) == CUDA_SUCCESS ? size : 0;
  }
  return 0;
}

CallRole CallRole::of(CUpti_CallbackDomain domain, std::string_view versioned_name) {
  const std::string_view name = versioned_name.substr(0, versioned_name.find('_'));
  const auto has = [&](std::string_view part) { return name.find(part) != std::string_view::npos; };
  if (has("StreamBeginCapture")) return {begin_capture};
  if (has("StreamEndCapture")) return {end_capture};
  if (name.ends_with("Synchronize") || name == "cudaMemcpy" || name == "cuMemcpyDtoH" ||
      name.ends_with("ProfilerStop"))
    return {host_wait};
  if (domain != CUPTI_CB_DOMAIN_DRIVER_API) return {};
  const bool per_thread = versioned_name.ends_with("_ptsz");
  if (name == "cuLaunchKernel") return {kernel, per_thread};
  if (name == "cuLaunchKernelEx") return {kernel_with_config, per_thread};
  if (name == "cuLaunchCooperativeKernel") return {cooperative_kernel, per_thread};
  if (name == "cuGraphLaunch") return {graph, per_thread};
  if (has("StreamWaitValue") || name == "cuStreamBatchMemOp" || name == "cuLaunchHostFunc" ||
      name == "cuStreamAddCallback")
    return {stream_wait, per_thread};
  if (name == "cuWaitExternalSemaphoresAsync") return {external_wait, per_thread};
  return {name.starts_with("cuLaunch") ? old_launch : none};
}

counters::exact::Launch read_launch(CallRole role, const CUpti_CallbackData& data) {
  counters::exact::Launch launch{.symbol = data.symbolName ? data.symbolName : "a kernel"};
  const auto read = [&](const auto& call, const auto* configuration) {
    if (configuration) launch.shape = shape_of(*configuration);
    launch.arguments = read_arguments(call.f, call.kernelParams);
    return launch;
  };
  if (role.kind == CallRole::kernel_with_config) {
    const auto& call = parameters<cuLaunchKernelEx_params>(data);
    return read(call, call.config);
  }
  // cuLaunchKernel's parameters start with the same fields.
  const auto& call = parameters<cuLaunchCooperativeKernel_params>(data);
  return read(call, &call);
}

std::optional<std::array<uint32_t, 3>> read_resources(CallRole role, const CUpti_CallbackData& data,
                                                      CUdevice device) {
  auto* const kernel = role.kind == CallRole::kernel_with_config
                           ? parameters<cuLaunchKernelEx_params>(data).f
                           : parameters<cuLaunchCooperativeKernel_params>(data).f;
  std::array<uint32_t, 3> resources{};
  uint32_t* value = resources.data();
  for (const auto attribute : {CU_FUNC_ATTRIBUTE_NUM_REGS, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
                               CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES}) {
    if (driver_call("cuFuncGetAttribute", value, attribute, kernel) != CUDA_SUCCESS &&
        driver_call("cuKernelGetAttribute", value, attribute, kernel, device) != CUDA_SUCCESS)
      return std::nullopt;
    ++value;
  }
  return resources;
}

CUstream stream_of(CallRole role, const CUpti_CallbackData& data) {
  CUstream stream = nullptr;
  switch (role.kind) {
    case CallRole::kernel:
    case CallRole::cooperative_kernel:
      stream = parameters<cuLaunchCooperativeKernel_params>(data).hStream;
      break;
    case CallRole::kernel_with_config:
      stream = parameters<cuLaunchKernelEx_params>(data).config->hStream;
      break;
    case CallRole::graph: stream = parameters<cuGraphLaunch_params>(data).hStream; break;
    case CallRole::stream_wait: stream = parameters<CUstream>(data); break;
    case CallRole::external_wait:
      stream = parameters<cuWaitExternalSemaphoresAsync_params>(data).stream;
      break;
    default: break;
  }
  return !stream && role.per_thread_stream ? CU_STREAM_PER_THREAD : stream;
}

}  // namespace rafter::inject::cuda
