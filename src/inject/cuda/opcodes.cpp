#include "inject/cuda/opcodes.h"

#include <cstring>
#include <mutex>
#include <optional>
#include <unordered_map>
#include <utility>

#include "inject/runtime/cold.h"
#include "inject/runtime/definitions.h"
#include "protocol/environment.h"
#include "protocol/opcodes.h"

namespace rafter::inject::cuda {
namespace {

using protocol::KernelOpcodes;
using protocol::kOpcodes;

constexpr size_t kInstructionBytes = 16;
constexpr uint64_t kOpcodeBits = 0x1ff, kCallToOtherFunction = 0x143, kAlways = 7, kZeroRegister = 0xff;
// In the second half of an HADD2.
constexpr uint64_t kGivesFp32 = 1 << 14;

// One more than the place in kOpcodes, by number.
constexpr auto kOpcodePlaces = [] {
  std::array<uint8_t, protocol::kConversion + 1> places{};
  for (size_t at = 0; at < std::size(kOpcodes); ++at) places[kOpcodes[at].number] = at + 1;
  return places;
}();

struct UnwrittenCode {
  std::mutex mutex;
  // By the hash of the name. Triton's variants of a kernel share one.
  std::unordered_multimap<size_t, KernelOpcodes> kernels;
  // For each name's id, how many modules had been loaded when it was last looked up.
  std::vector<uint32_t> looked_up;
  uint32_t modules = 0;
};

// Nothing if some of the function's work may be in other code.
std::optional<KernelOpcodes> opcodes_in(std::string_view code, bool has_device_functions) {
  KernelOpcodes found{};
  for (uint64_t words[2] = {}; code.size() >= kInstructionBytes; code.remove_prefix(kInstructionBytes)) {
    std::memcpy(words, code.data(), sizeof words);
    const uint64_t word = words[0];
    if (has_device_functions && (word & kOpcodeBits) == kCallToOtherFunction) return std::nullopt;
    size_t place = kOpcodePlaces[word & kOpcodeBits];
    if (place == 0) continue;
    // Compilers load constants with an HFMA2 whose first operand is zero.
    const std::string_view name = kOpcodes[place - 1].name;
    if (name.starts_with("HFMA2") && (word >> 24 & 0xff) == kZeroRegister) continue;
    if (name == "HADD2" && words[1] & kGivesFp32) place = kOpcodePlaces[protocol::kConversion];
    ++found.counts[place - 1].all;
    found.counts[place - 1].predicated += (word >> 12 & 15) != kAlways;
  }
  return found;
}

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
        code.empty() ? std::nullopt : opcodes_in(code, cubin.functions.size() > kernels);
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
