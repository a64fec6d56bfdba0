#include "inject/cuda/device_launches.h"

#include <cxxabi.h>

#include <atomic>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "inject/runtime/cold.h"
#include "inject/runtime/definitions.h"

namespace rafter::inject::cuda {
namespace {

// The device runtime's functions have names like __cudaCDP2LaunchDeviceV2 and
// __cuda_syscall_cnpv2LaunchDevice.
bool launches_work(std::string_view function) {
  if (function == "cudaGraphLaunch") return true;
  return (function.starts_with("__cuda") || function.starts_with("cuda") || function.starts_with("cnp")) &&
         function.find("LaunchDevice") != std::string_view::npos;
}

// Each name maps to whether the kernel has been reported.
struct Launchers {
  std::mutex mutex;
  std::map<std::string, bool, std::less<>> reported;
};
std::atomic<bool> has_launchers{false};

}  // namespace

void find_device_launches(const Cubin& cubin) {
  std::vector<uint32_t> pending;
  for (uint32_t symbol = 1; symbol < cubin.symbol_count(); ++symbol) {
    if (launches_work(cubin.name(symbol))) pending.push_back(symbol);
  }
  if (pending.empty()) return;

  const auto callers = cubin.callers();
  std::set<uint32_t> launching(pending.begin(), pending.end());
  while (!pending.empty()) {
    const auto [first, end] = callers.equal_range(pending.back());
    pending.pop_back();
    for (auto call = first; call != end; ++call) {
      if (launching.insert(call->second).second) pending.push_back(call->second);
    }
  }
  auto& launchers = immortal<Launchers>();
  const std::lock_guard lock(launchers.mutex);
  for (uint32_t symbol = 1; symbol < cubin.symbol_count(); ++symbol) {
    // Without a call graph, it could be any of the kernels.
    if (cubin.is_kernel(symbol) && (callers.empty() || launching.contains(symbol)))
      launchers.reported.emplace(cubin.name(symbol), false);
  }
  has_launchers = true;
}

void report_device_launches(const char* symbol) {
  if (!has_launchers.load(std::memory_order_relaxed) || !symbol) return;
  auto& launchers = immortal<Launchers>();
  const std::lock_guard lock(launchers.mutex);
  const auto found = launchers.reported.find(symbol);
  if (found == launchers.reported.end() || std::exchange(found->second, true)) return;
  char* readable = std::string_view(symbol).starts_with("_Z")
                       ? abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr)
                       : nullptr;
  report_loss("unseen-work", 0,
              std::string(readable ? readable : symbol) +
                  " can launch kernels or graphs from the device. CUPTI does not trace those, so they are "
                  "missing and the device's idle time is unknown");
  std::free(readable);
}

}  // namespace rafter::inject::cuda
