#include "inject/cuda/opcodes.h"

#include <mutex>
#include <optional>
#include <unordered_map>
#include <utility>

#include "inject/cuda/sass.h"
#include "inject/runtime/cold.h"
#include "inject/runtime/definitions.h"
#include "protocol/environment.h"
#include "protocol/opcodes.h"

namespace rafter::inject::cuda {
namespace {

using protocol::KernelOpcodes;

struct UnwrittenCode {
  std::mutex mutex;
  // By the hash of the name. Triton's variants of a kernel share one.
  std::unordered_multimap<size_t, KernelOpcodes> kernels;
  // For each name's id, how many modules had been loaded when it was last looked up.
  std::vector<uint32_t> looked_up;
  uint32_t modules = 0;
};

}  // namespace

void count_opcodes(const Cubin& cubin) {
  const bool has_counters = std::getenv(protocol::env::kSampling) || std::getenv(protocol::env::kCounters);
  if (!has_counters || cubin.architecture < 70 || cubin.architecture > 90) return;
  // In a module of kernels alone, a call can only be to the driver's printf, assert or malloc.
  size_t kernels = 0;
  for (uint32_t symbol = 1; symbol < cubin.symbol_count(); ++symbol) kernels += cubin.is_kernel(symbol);
  auto& all = immortal<UnwrittenCode>();
  for (const auto& [name, code] : cubin.functions) {
    const std::optional<KernelOpcodes> found =
        code.empty() ? std::nullopt : opcodes_in(code, cubin.architecture, cubin.functions.size() > kernels);
    const std::lock_guard lock(all.mutex);
    if (found) all.kernels.emplace(std::hash<std::string_view>()(name), *found);
  }
  const std::lock_guard lock(all.mutex);
  ++all.modules;
}

void write_opcodes(protocol::StringId name, const char* symbol) {
  auto& all = immortal<UnwrittenCode>();
  const std::lock_guard lock(all.mutex);
  if (!symbol || all.modules == 0) return;
  if (name >= all.looked_up.size()) all.looked_up.resize(name + 1);
  if (std::exchange(all.looked_up[name], all.modules) == all.modules) return;
  while (auto code = all.kernels.extract(std::hash<std::string_view>()(symbol))) {
    code.mapped().kernel = name;
    define(code.mapped());
  }
}

}  // namespace rafter::inject::cuda
