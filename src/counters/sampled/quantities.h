// What is sampled, in units that are the same on every chip.
#pragma once

#include <array>
#include <cstddef>
#include <string_view>

namespace rafter::counters::sampled {

// Side files hold these numbers: add at the end.
enum Quantity : size_t {
  kDramRead,
  kDramWrite,
  kL2Sectors,
  kL1L2Sectors,
  // Of whole warps.
  kFmaInstructions,
  // These two count 4 for each cycle in which the pipes of one SM are all busy.
  kTensorCycles,
  kFp64Cycles,
  // For which an SM held a warp, averaged over the SMs.
  kSmActiveNs,
  // Hopper's FMA pipe has two halves, of which the light one does only floating-point work. This counts its
  // instructions for each thread that was on.
  kLightFmaThreads,
  kLightFmaInstructions,
  kQuantities,
};

// As in the table `sampled_counters`.
inline constexpr std::string_view kQuantityNames[kQuantities] = {
    "dram_read_bytes", "dram_write_bytes", "l2_sectors",   "l1_l2_sectors",     "fma_instructions",
    "tensor_cycles",   "fp64_cycles",      "sm_active_ns", "light_fma_threads", "light_fma_instructions"};

// What only the SMs' work moves, in order of how surely each is zero on an idle GPU.
inline constexpr Quantity kSignsOfWork[] = {kFmaInstructions, kSmActiveNs, kL1L2Sectors, kTensorCycles,
                                            kFp64Cycles};

constexpr double kSectorBytes = 32;

// Compilers also send moves of constants and FP16 arithmetic down the tensor pipe. In a transformer's kernels
// without matrices that was at most 0.37 cycles for each FMA instruction, and in those with them at least
// 0.78.
constexpr bool is_matrix_work(double tensor_cycles, double fma_instructions) {
  return tensor_cycles > 0.5 * fma_instructions;
}

template <class Value>
using PerQuantity = std::array<Value, kQuantities>;

// A figure with its error bar.
struct Bounded {
  double value = 0, low = 0, high = 0;

  Bounded operator+(const Bounded& other) const {
    return {value + other.value, low + other.low, high + other.high};
  }
  Bounded& operator+=(const Bounded& other) { return *this = *this + other; }
  Bounded operator*(double factor) const { return {value * factor, low * factor, high * factor}; }
};

}  // namespace rafter::counters::sampled
