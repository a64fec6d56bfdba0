// Turns what a dispatch's pipes counted into floating-point operations, with an error bar that covers the
// conversion. Whatever else is known of the kernel goes before the pipes: its operator's shapes, its
// instructions and its name.
#pragma once

#include <optional>

#include "analysis/estimates/kernel_clues.h"
#include "counters/sampled/chips.h"
#include "counters/sampled/quantities.h"

namespace rafter::analysis {

// A product, convolution or attention that one kernel does alone.
struct Product {
  double flops = 0;
  // As the matrix units would do it. Nothing for FP64, which they have no roof for here.
  std::optional<counters::sampled::MatrixFormat> format;
  // A causal mask lets attention skip work that its shapes have.
  bool may_do_less = false;
  // Tells it from the products of other inputs.
  int64_t number = 0;
};

struct Operations {
  counters::sampled::Bounded fp64, fp32, fp16;
  std::array<counters::sampled::Bounded, counters::sampled::kMatrixFormats> matrix;
  // What the FMA pipe's FP32 instructions would do if all were FMAs.
  counters::sampled::Bounded fp32_as_fmas;
  // The tensor cycles that are arithmetic. The `high` is all of them.
  counters::sampled::Bounded tensor_cycles;

  // The parts of the operations' values that come from shapes, from instructions, and from tensor cycles.
  double from_shapes = 0, from_instructions = 0, from_cycles = 0;
  // The parts that may be too high by half or by any amount, and what tensor cycles of unknown use would be.
  double loose_fp64 = 0, loose_fp32 = 0, unsure = 0;

  void add(const Operations& other, double times = 1);
  counters::sampled::Bounded all_matrix() const;
  counters::sampled::Bounded all() const { return fp64 + fp32 + fp16 + all_matrix(); }
};

struct Converter {
  counters::sampled::Chip chip{};
  // Operations a nanosecond. That of FP16 is 0 unless it is known how the chip's pipes count such work.
  double fp64_ceiling = 0, fp32_ceiling = 0, fp16_ceiling = 0;
  // Whether the rate of older matrix instructions has been measured on this chip.
  bool knows_older_rate = false;

  // Of one dispatch. `product` may be null.
  Operations convert(const counters::sampled::PerQuantity<counters::sampled::Bounded>& counts, double ns,
                     const KernelClues& clues, const Product* product) const;
};

}  // namespace rafter::analysis
