// `sampled_program SECONDS GPU...` records what the CUDA collector would of the GPUs of stand_in_gpu.h: for
// that long, and then until the file $STAND_IN_UNTIL exists, if one is named. The loop also opens GPU 0, and
// leaves it idle.
#include <cupti_pmsampling.h>
#include <cupti_profiler_target.h>
#include <dlfcn.h>
#include <unistd.h>

#include <filesystem>

#include "inject/runtime/definitions.h"
#include "protocol/head_start.h"
#include "stand_in_gpu.h"

namespace {

using namespace rafter;
using namespace rafter::inject;

constexpr size_t kStepKernels = 445;
constexpr int64_t kLongestRunNs = 60'000'000'000;

uint64_t launches = 0;

protocol::LaunchKey launch(protocol::StringId name) {
  const protocol::LaunchKey key = protocol::launch_key(protocol::Api::cuda, ++launches);
  emit(protocol::Launch{flagged(protocol::Api::cuda), intern("cudaLaunchKernel"), ticks(), ticks(), 0, name,
                        key});
  return key;
}

void report(protocol::DeviceId device, protocol::LaunchKey key, protocol::StringId name,
            const SampledRun::Kernel& kernel, int64_t base) {
  const auto size = [&](size_t at) { return static_cast<uint32_t>(kernel.grid_and_block[at]); };
  emit(protocol::Kernel{.device = device,
                        .key = key,
                        .start_ns = static_cast<uint64_t>(base + kernel.start),
                        .end_ns = static_cast<uint64_t>(base + kernel.end),
                        .queue = 7,
                        .name = name,
                        .extent = {size(0), size(1), size(2)},
                        .block = {size(3), size(4), size(5)}});
}

void run_steps(const std::vector<protocol::DeviceId>& devices, int64_t base) {
  const SampledRun& run = stand_in::recording();
  for (size_t at = 0; at < run.kernels.size(); ++at) {
    if (at % kStepKernels == 0) emit(protocol::RangePush{.time = ticks()}, "step");
    const protocol::StringId name = intern_recurring(run.names[run.kernels[at].name].c_str());
    for (const protocol::DeviceId device : devices) report(device, launch(name), name, run.kernels[at], base);
    if (at % kStepKernels == kStepKernels - 1) emit(protocol::RangePop{.time = ticks()});
  }
}

template <class Params>
void call_cupti(const char* name, Params params) {
  void* function = dlsym(dlopen(std::getenv("RAFTER_CUPTI"), RTLD_LAZY), name);
  if (const CUptiResult result = reinterpret_cast<CUptiResult (*)(Params*)>(function)(&params))
    std::exit(result);
}

// Exits with CUPTI's error if another process has them.
void take_counters(size_t gpu) {
  reinterpret_cast<int (*)(unsigned)>(dlsym(dlopen("libcuda.so.1", RTLD_LAZY), "cuInit"))(0);
  call_cupti("cuptiProfilerInitialize",
             CUpti_Profiler_Initialize_Params{CUpti_Profiler_Initialize_Params_STRUCT_SIZE});
  call_cupti("cuptiPmSamplingEnable",
             CUpti_PmSampling_Enable_Params{CUpti_PmSampling_Enable_Params_STRUCT_SIZE, nullptr, gpu});
}

}  // namespace

int main(int argc, char** argv) {
  // The log's first line is that of the counters being enabled.
  if (stand_in::has("needs-head-start") && std::filesystem::is_empty(std::getenv("STAND_IN_LOG"))) return 1;
  // This loads the real collector, whose pool would otherwise take the place of the one that start() makes.
  if (stand_in::has("counts-first")) take_counters(1);
  start();
  if (stand_in::has("starts-cuda")) {
    protocol::give_sampler_head_start();
    if (std::filesystem::is_empty(std::getenv("STAND_IN_LOG"))) return 1;
  }
  std::vector<protocol::DeviceId> devices;
  const auto open = [](int gpu) {
    const char* name = gpu == 2 && stand_in::has("two-kinds") ? "NVIDIA H100" : "NVIDIA H200";
    return define_device({protocol::Api::cuda, "NVIDIA", name, "sm_90", "stand-in", stand_in::uuid(gpu),
                          static_cast<uint32_t>(gpu), 132});
  };
  for (int at = 2; at < argc; ++at) devices.push_back(open(std::atoi(argv[at])));
  const int64_t start_ns = stand_in::clock_ns();
  const auto goes_on = [&] {
    const int64_t elapsed = stand_in::clock_ns() - start_ns;
    const char* until = std::getenv("STAND_IN_UNTIL");
    return static_cast<double>(elapsed) < std::atof(argv[1]) * 1e9 ||
           (until && access(until, F_OK) != 0 && elapsed < kLongestRunNs);
  };

  if (stand_in::has("long-kernel")) {
    const auto name = intern(stand_in::has("product") ? "sgemm" : "long");
    const protocol::LaunchKey key = launch(name);
    while (goes_on()) usleep(10'000);
    report(devices[0], key, name, {start_ns, stand_in::clock_ns(), 0, {4224, 1, 1, 256, 1, 1}}, 0);
    return 0;
  }
  open(0);
  const int64_t length = stand_in::recording().edges.back();
  // Past the end too, as the GPU is busy for as long as anything samples it.
  for (int64_t turn = start_ns / length, after = 0; after < 10; ++turn) {
    if (!goes_on()) ++after;
    while (after == 0 && stand_in::clock_ns() < (turn + 2) * length) usleep(5'000);
    if (recording()) run_steps(devices, turn * length);
  }
  if (stand_in::has("counts-last")) take_counters(1);
}
