#include "inject/cuda/sass.h"

#include <algorithm>
#include <cstring>
#include <vector>

namespace rafter::inject::cuda {
namespace {

using protocol::kOpcodes;

constexpr uint64_t kCallToOtherFunction = 0x143, kBranch = 0x147;
constexpr uint64_t kFmul = 0x20, kFadd = 0x21, kFfma = 0x23, kImad = 0x24, kImadWide = 0x25, kImadHigh = 0x27;
// The light half of the FMA pipe has 16 lanes.
constexpr int64_t kCyclesInLightHalf = 2;
// Predicates mostly guard rare cases, such as denormal numbers. These were fitted to exact counts.
constexpr uint32_t kPredicatedWeight = 1, kPlainWeight = 10, kLoopFactor = 32;

// One more than the place in kOpcodes, by number.
constexpr auto kOpcodePlaces = [] {
  std::array<uint8_t, protocol::kConversion + 1> places{};
  for (size_t at = 0; at < std::size(kOpcodes); ++at) places[kOpcodes[at].number] = at + 1;
  places[kImadWide] = places[kImadHigh] = places[kImad];
  return places;
}();

class Instruction {
 public:
  static constexpr int64_t kBytes = 16;

  Instruction(std::string_view code, int64_t index) {
    std::memcpy(words_, code.data() + index * kBytes, kBytes);
  }

  uint64_t opcode() const { return words_[0] & 0x1ff; }
  bool is_predicated() const { return (words_[0] >> 12 & 15) != 7; }
  bool is_fp32() const { return opcode() == kFmul || opcode() == kFadd || opcode() == kFfma; }
  // The compiler says how long the warp must wait before its next instruction.
  int64_t cycles() const { return std::max<int64_t>(static_cast<int64_t>(words_[1] >> 41 & 15), 1); }

  // Of a branch, in instructions from the next one.
  int64_t distance(uint32_t architecture) const {
    int64_t quarters = static_cast<int64_t>((words_[0] >> 34 | words_[1] << 30) << 16) >> 16;
    if (architecture >= 90) quarters = quarters * 256 + static_cast<int64_t>(words_[0] >> 16 & 0xff);
    return quarters / 4;
  }

  // In kOpcodes.
  std::optional<size_t> place() const {
    constexpr uint64_t kZeroRegister = 0xff, kGivesFp32 = 1 << 14;
    const size_t place = kOpcodePlaces[opcode()];
    if (place == 0) return std::nullopt;
    const std::string_view name = kOpcodes[place - 1].name;
    // Compilers load constants with an HFMA2 whose first operand is zero.
    if (name.starts_with("HFMA2") && (words_[0] >> 24 & 0xff) == kZeroRegister) return std::nullopt;
    return (name == "HADD2" && words_[1] & kGivesFp32 ? kOpcodePlaces[protocol::kConversion] : place) - 1;
  }

 private:
  uint64_t words_[2] = {};
};

// For each instruction, the last branch that leads back to it, or 0.
std::vector<int64_t> loop_ends(std::string_view code, uint32_t architecture) {
  std::vector<int64_t> ends(code.size() / Instruction::kBytes);
  for (int64_t at = 0; at < std::ssize(ends); ++at) {
    const Instruction instruction(code, at);
    if (instruction.opcode() != kBranch) continue;
    if (const int64_t target = at + 1 + instruction.distance(architecture); target >= 0 && target < at)
      ends[target] = at;
  }
  return ends;
}

}  // namespace

std::optional<protocol::KernelOpcodes> opcodes_in(std::string_view code, uint32_t architecture,
                                                  bool has_device_functions) {
  protocol::KernelOpcodes found{};
  const std::vector<int64_t> ends = loop_ends(code, architecture);
  int64_t loop_end = 0, cycle = 0, light_half_free = 0;
  for (int64_t at = 0; at < std::ssize(ends); cycle += Instruction(code, at++).cycles()) {
    const Instruction instruction(code, at);
    if (has_device_functions && instruction.opcode() == kCallToOtherFunction) return std::nullopt;
    loop_end = std::max(loop_end, ends[at]);
    const std::optional<size_t> place = instruction.place();
    if (!place) continue;
    const uint32_t weight =
        (instruction.is_predicated() ? kPredicatedWeight : kPlainWeight) * (at < loop_end ? kLoopFactor : 1);
    ++found.counts[*place].all;
    found.counts[*place].predicated += instruction.is_predicated();
    found.weights[*place].all += weight;
    if (!instruction.is_fp32()) continue;
    if (cycle < light_half_free)
      found.weights[*place].back_to_back += weight;
    else
      light_half_free = cycle + kCyclesInLightHalf;
  }
  return found;
}

}  // namespace rafter::inject::cuda
