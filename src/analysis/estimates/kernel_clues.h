// What is known of a kernel besides its counters: its name, its code, and the instructions that PC samples
// found.
#pragma once

#include <optional>
#include <string>

#include "counters/sampled/matrix_format.h"

namespace rafter::analysis {

// Instructions by pipe. Each is weighed by its running samples, or else by its place in the kernel's code.
struct InstructionMix {
  struct Pipe {
    // `simple` ones are additions and multiplications.
    double fmas = 0, simple = 0, others = 0;

    double arithmetic() const { return fmas + simple; }
    double all() const { return arithmetic() + others; }
  };

  // Of PC samples, these two count those in any state.
  double seen = 0, matrix = 0;
  std::optional<counters::sampled::MatrixFormat> format;
  // Only the newest matrix instructions reach the pipe's rate.
  bool has_full_rate = false;
  // In PC samples, integer multiplies are among the others of `fp32`, whose pipe they share.
  Pipe fp64, fp32, fp16;
  bool has_predicated_fp64 = false;
  // Of `fp32` in the code, what a warp sends to the heavy half of the pipe. Older captures lack it.
  std::optional<double> back_to_back;
  // Of the code.
  double integer_multiplies = 0;

  void add(std::string_view instruction, double times_seen, double weight);
};

struct KernelClues {
  explicit KernelClues(const std::string& name);

  std::optional<counters::sampled::MatrixFormat> format;
  bool says_matrices, has_full_rate;
  InstructionMix sampled;
  std::optional<InstructionMix> code;
};

}  // namespace rafter::analysis
