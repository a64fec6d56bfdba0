#include "analysis/estimates/kernel_clues.h"

#include "analysis/kernel_kinds.h"
#include "analysis/kernel_lines/sampled_kernels.h"
#include "base/text.h"

namespace rafter::analysis {

void InstructionMix::add(std::string_view instruction, double times_seen, double weight) {
  using namespace counters::sampled;
  const kernel_lines::Instruction parsed{.text = std::string(instruction)};
  const std::string_view mnemonic = parsed.mnemonic();
  const std::string_view opcode = mnemonic.substr(0, mnemonic.find('.'));
  seen += times_seen;
  // HFMA2.MMA only borrows their pipe.
  if (opcode.ends_with("MMA")) {
    matrix += times_seen;
    has_full_rate |= opcode.ends_with("GMMA");
    // An opcode alone does not tell TF32 from 16 bits, and Blackwell keeps formats in a descriptor.
    if ((opcode == "HMMA" || opcode == "HGMMA") && opcode != mnemonic)
      format = has_any(mnemonic, {"tf32"}) ? kTf32 : k16Bit;
    if (opcode == "QGMMA") format = kFp8;
    if (opcode == "IMMA" || opcode == "IGMMA") format = kInt8;
    return;
  }
  const auto is_one_of = [&](auto... names) { return (opcode.starts_with(names) || ...); };
  Pipe* pipe = is_one_of("DFMA", "DADD", "DMUL", "DSETP", "DMNMX") ? &fp64
               : is_one_of("FFMA", "FADD", "FMUL", "IMAD", "IDP")  ? &fp32
               : is_one_of("HFMA2", "HADD2", "HMUL2")              ? &fp16
                                                                   : nullptr;
  if (!pipe) return;
  // Compilers load constants with HFMA2, and convert to FP32 with HADD2.
  const bool only_moves = pipe == &fp16 && has_any(instruction, {"-rz, rz", "hadd2.f32"});
  const std::string_view operation = only_moves ? "" : opcode.substr(1, 3);
  (operation == "FMA"                         ? pipe->fmas
   : operation == "ADD" || operation == "MUL" ? pipe->simple
                                              : pipe->others) += weight;
}

KernelClues::KernelClues(const std::string& name)
    : format(counters::sampled::matrix_format(name)),
      says_matrices(may_use_matrix_units(name)),
      has_full_rate(has_any(name, {"nvjet", "gmma", "sm90_xmma"})) {}

}  // namespace rafter::analysis
