#include "analysis/estimates/operations.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace rafter::analysis {
namespace {

using namespace counters::sampled;

// Integer multiplies can fill only half of the FMA pipe. A kernel that uses more than this share of it must
// be doing floating-point work.
constexpr double kBusyPipe = 0.6;
// Every other packed FP16 FMA also holds the tensor pipe for two cycles, so such work gives one or two tensor
// cycles for each instruction of the FMA pipe, as attention's mixture of work can.
constexpr double kMostCyclesOfPackedFp16 = 3;
// An H200's tensor pipe was busy 1.5 times as long with Ampere's matrix instructions, and twice with
// Turing's.
constexpr double kRateOfOlderInstructions = 1 / 1.5, kRateOfOldestInstructions = 0.5;
// A product that fits its tiles keeps its pipe busy for little more than its shapes need.
constexpr double kLeastPadding = 1.15;
// With this many running samples of a pipe, its share of FMAs is known to a tenth.
constexpr double kFewestRunningSamples = 100;
// With fewer than that, the samples are still a better guess than the code.
constexpr double kFewestSamplesToGuess = 25;
// If this many samples have no matrix instruction, the kernel has none that matters.
constexpr double kSamplesToRuleOut = 1000;
// An FP32 instruction takes the light half of the FMA pipe unless that is busy, so the other half gets at
// most as many. Where the code is unknown, it is taken to get about an eighth of that in an idle pipe, and
// all of it from this load on.
constexpr double kHeavyShareWhenIdle = 0.12, kLoadThatFillsBothHalves = 0.4;
// No counter tells how many threads are on in an FP64 instruction. The error bar reaches down to these
// shares.
constexpr double kLanesOn = 0.9, kLanesOnWithPredicates = 0.5;
// A kernel with fewer FP64 instructions than this often has most of its threads off.
constexpr double kFewInstructions = 4096;
constexpr double kLanes = kFlopsPerInstruction / 2;

// The share of the pipe's rate for FMAs that its instructions do.
double share_of_fma_rate(const InstructionMix::Pipe& pipe) {
  return pipe.arithmetic() > 0 ? (pipe.fmas + pipe.simple / 2) / pipe.all() : 0;
}

// Each sample is between 0 and 1, so twice the standard error is at most 1 / sqrt(n).
std::optional<Bounded> sampled_share(const InstructionMix::Pipe& pipe) {
  if (pipe.all() < kFewestRunningSamples) return std::nullopt;
  const double share = share_of_fma_rate(pipe), doubt = 1 / std::sqrt(pipe.all());
  return Bounded{share, std::max(share - doubt, 0.0), std::min(share + doubt, 1.0)};
}

// Any of the code's instructions may be the ones that run most.
Bounded share_in_code(const InstructionMix::Pipe& pipe) {
  if (pipe.arithmetic() == 0) return {};
  return {share_of_fma_rate(pipe), (pipe.simple > 0 ? 0.5 : 1) * pipe.arithmetic() / pipe.all(),
          pipe.fmas > 0 ? 1 : 0.5};
}

Bounded multiplied(const Bounded& one, const Bounded& other) {
  return {one.value * other.value, one.low * other.low, one.high * other.high};
}

class Conversion {
 public:
  Conversion(const Converter& converter, const PerQuantity<Bounded>& counts, double ns,
             const KernelClues& clues)
      : converter_(converter),
        clues_(clues),
        ns_(ns),
        counts_(counts),
        fmas_(counts[kFmaInstructions]),
        cycles_(counts[kTensorCycles]),
        as_fp32_(fmas_ * kFlopsPerInstruction),
        as_fp64_(counts[kFp64Cycles] * (converter.chip.fp64 / kPipesPerSm)),
        has_no_matrices_(clues.code ? clues.code->matrix == 0
                                    : clues.sampled.seen >= kSamplesToRuleOut && clues.sampled.matrix == 0),
        uses_tensor_pipe_(!has_no_matrices_ &&
                          (clues.code ? cycles_.low > 0 : is_matrix_work(cycles_.value, fmas_.value))) {
    // Until a conversion says more, the pipes may have done nothing or all that they can.
    result_.fp64.high = as_fp64_.high;
    result_.fp32.high = as_fp32_.high;
    result_.fp32_as_fmas = as_fp32_;
    result_.tensor_cycles = uses_tensor_pipe_ ? cycles_ : Bounded{0, 0, cycles_.high};
  }

  Operations of(const Product* product) {
    std::optional<MatrixFormat> format = product ? product->format : clues_.sampled.format;
    if (!product && !format)
      format = clues_.format ? clues_.format : clues_.code ? clues_.code->format : std::nullopt;
    const MatrixFormat computed = computed_as(format.value_or(k16Bit), converter_.chip);
    const Bounded as_matrix = cycles_ *
                              (converter_.chip.matrix / kPipesPerSm * converter_.chip.speedups[computed]) *
                              (has_older_rate() ? kRateOfOlderInstructions : 1);
    Bounded& matrix = result_.matrix[computed];
    if (!has_no_matrices_) matrix.high = as_matrix.high;
    if (product && take_from_shapes(*product, as_matrix, matrix)) return result_;
    add_fp64();
    if (take_as_packed_fp16()) return result_;
    add_fp32();
    add_stray_fp16();
    if (!uses_tensor_pipe_) return result_;

    const bool has_matrices = clues_.code || clues_.sampled.matrix > 0 || product || clues_.says_matrices ||
                              cycles_.value > kMostCyclesOfPackedFp16 * fmas_.value;
    matrix = at_some_rate(as_matrix);
    (has_matrices && format ? result_.from_cycles : result_.unsure) = matrix.value;
    return result_;
  }

 private:
  bool has_older_rate() const {
    return converter_.knows_older_rate && clues_.code && !clues_.code->has_full_rate;
  }

  Bounded at_some_rate(Bounded most) const {
    if (!(clues_.code ? clues_.code->has_full_rate : clues_.has_full_rate))
      most.low *= kRateOfOldestInstructions / (has_older_rate() ? kRateOfOlderInstructions : 1);
    return most;
  }

  // The pipes must have had the cycles for it. If not, the kernel has a cheaper algorithm or only a part of
  // the work. If they had far more, it pads its tiles or splits each product into several, and the roofline
  // counts that work, as exact counters do.
  bool take_from_shapes(const Product& product, const Bounded& as_matrix, Bounded& matrix) {
    if (uses_tensor_pipe_ && !product.format) return false;
    const Bounded most = uses_tensor_pipe_ ? at_some_rate(as_matrix) : product.format ? as_fp32_ : as_fp64_;
    if (product.flops > most.high || (product.may_do_less && !uses_tensor_pipe_)) return false;
    if (uses_tensor_pipe_ && most.low > kLeastPadding * product.flops) return false;
    if (!uses_tensor_pipe_ && product.format && knows_weights() &&
        2 * fp32_instructions(0).value * share_of_fp32_rate(0).value > kLeastPadding * product.flops)
      return false;
    Bounded& done = uses_tensor_pipe_ ? matrix : product.format ? result_.fp32 : result_.fp64;
    done.value = done.low = product.flops;
    if (product.may_do_less)
      done = {std::min(product.flops, most.value), std::min(product.flops, most.low), done.high};
    result_.from_shapes = done.value;
    return true;
  }

  void add_fp64() {
    const auto& code = clues_.code;
    const std::optional<Bounded> sampled = sampled_share(clues_.sampled.fp64);
    const bool is_busy = as_fp64_.value > kBusyPipe * converter_.fp64_ceiling * ns_;
    Bounded& done = result_.fp64;
    if (sampled || code) {
      done = multiplied(as_fp64_, sampled ? *sampled : share_in_code(code->fp64));
      if (!sampled && is_busy) done.value = as_fp64_.value * share_of_commonest(code->fp64);
      done.low *= !code || code->has_predicated_fp64 ? kLanesOnWithPredicates : kLanesOn;
      result_.from_instructions += done.value;
    } else {
      done = {as_fp64_.value, is_busy ? as_fp64_.low / 2 : 0, as_fp64_.high};
      if (!is_busy) result_.loose_fp64 = as_fp64_.value;
    }
    if (as_fp64_.value < kFewInstructions * kFlopsPerInstruction) done.low = 0;
  }

  // A busy pipe is in a loop, which the compiler has unrolled.
  static double share_of_commonest(const InstructionMix::Pipe& code) {
    return code.fmas > code.simple ? 1 : share_of_fma_rate(code);
  }

  void add_fp32() {
    const double load = converter_.fp32_ceiling > 0 ? as_fp32_.value / (converter_.fp32_ceiling * ns_) : 0;
    const std::optional<Bounded> sampled = sampled_share(clues_.sampled.fp32);
    Bounded& done = result_.fp32;
    if (clues_.code && clues_.code->fp32.arithmetic() == 0) {
      done = result_.fp32_as_fmas = {};
    } else if (load > kBusyPipe && sampled) {
      done = multiplied(as_fp32_, *sampled);
    } else if (counts_[kLightFmaThreads].high > 0 && (clues_.code || !uses_tensor_pipe_)) {
      const double filled = knows_weights() ? 0 : std::min(load / kLoadThatFillsBothHalves, 1.0);
      result_.fp32_as_fmas = fp32_instructions(filled) * 2;
      done = multiplied(result_.fp32_as_fmas, share_of_fp32_rate(filled));
      if (!clues_.code) return;
    } else {
      done = {as_fp32_.value, load > kBusyPipe ? as_fp32_.low / 2 : 0, as_fp32_.high};
      if (load <= kBusyPipe) result_.loose_fp32 = as_fp32_.value;
      return;
    }
    result_.from_instructions += done.value;
  }

  bool knows_weights() const { return clues_.code && clues_.code->back_to_back; }

  // The heavy half's FP32 instructions for each of the light half's. The code shows those that a warp sends
  // there by itself. Warps that get in each other's way send more: as many as the code's integer multiplies
  // leave unexplained, but only as often as the light half is busy.
  double heavy_share_in_code() const {
    const InstructionMix& code = *clues_.code;
    const double fp32 = code.fp32.arithmetic(), light = std::max(counts_[kLightFmaInstructions].value, 1.0);
    const auto heavy_share = [](double light_share) { return 1 / std::max(light_share, 0.5) - 1; };
    const double spaced = std::max(1 - *code.back_to_back / std::max(fp32, 1.0), 0.0);
    const double light_load = 2 * light * kFlopsPerInstruction / std::max(converter_.fp32_ceiling * ns_, 1.0);
    const double unexplained =
        fmas_.value * fp32 / (fp32 + code.integer_multiplies + code.fp16.all()) / light - 1;
    return std::clamp(unexplained, heavy_share(spaced), heavy_share(spaced * (1 - light_load)));
  }

  // For each thread. Integer multiplies use only the heavy half of the pipe.
  Bounded fp32_instructions(double filled) const {
    const Bounded &light = counts_[kLightFmaThreads], &light_warps = counts_[kLightFmaInstructions];
    const double most = std::min(light.value, kLanes * std::max(fmas_.value - light_warps.value, 0.0));
    const double heavy = knows_weights() ? std::min(heavy_share_in_code() * light.value, most)
                                         : most * std::lerp(kHeavyShareWhenIdle, 1.0, filled);
    Bounded all{light.value + heavy, light.low,
                std::min(2 * light.high, light.high + kLanes * std::max(fmas_.high - light_warps.low, 0.0))};
    if (const InstructionMix::Pipe& pipe = clues_.sampled.fp32;
        !knows_weights() && pipe.arithmetic() >= kFewestSamplesToGuess && light_warps.value > 0) {
      const double warps = fmas_.value * pipe.arithmetic() / pipe.all();
      all.value = std::clamp(warps * light.value / light_warps.value, light.value, light.value + most);
    }
    // The light half may also run FP16 instructions.
    if (const auto& code = clues_.code; code && code->fp16.all() > 0)
      all = {all.value * code->fp32.all() / (code->fp32.all() + code->fp16.all()), 0, all.high};
    return all;
  }

  Bounded share_of_fp32_rate(double filled) const {
    Bounded share{0.75, 0.5, 1};
    if (clues_.code) share = share_in_code(clues_.code->fp32);
    share.value = std::lerp(share.value, clues_.code ? share_of_commonest(clues_.code->fp32) : 1.0, filled);
    if (const InstructionMix::Pipe& pipe = clues_.sampled.fp32; pipe.arithmetic() >= kFewestSamplesToGuess)
      share.value = std::clamp(share_of_fma_rate({pipe.fmas, pipe.simple}), share.low, share.high);
    return share;
  }

  Bounded as_packed_fp16() const { return as_fp32_ * 2; }

  bool take_as_packed_fp16() {
    if (converter_.fp16_ceiling <= 0 || !has_no_matrices_) return false;
    const auto is_mostly_fp16 = [](const InstructionMix& mix) {
      return mix.fp16.arithmetic() > 9 * mix.fp32.all();
    };
    const InstructionMix& mix = clues_.sampled;
    std::optional<Bounded> share =
        is_mostly_fp16(mix)
            ? sampled_share({mix.fp16.fmas, mix.fp16.simple, mix.fp16.others + mix.fp32.all()})
            : std::nullopt;
    // The code's integer multiplies are not known, but they cannot keep the pipe so busy.
    if (!share && clues_.code && is_mostly_fp16(*clues_.code) &&
        as_packed_fp16().value > kBusyPipe * converter_.fp16_ceiling * ns_) {
      share = share_in_code(clues_.code->fp16);
      share->low *= kLanesOn;
    }
    if (!share) return false;
    result_.fp16 = multiplied(as_packed_fp16(), *share);
    result_.from_instructions += result_.fp16.value;
    result_.fp32.high = as_fp32_.high / 5;
    result_.tensor_cycles = cycles_;
    return true;
  }

  // No counter tells FP16 arithmetic from the other instructions of its two pipes.
  void add_stray_fp16() {
    const InstructionMix& mix = clues_.code ? *clues_.code : clues_.sampled;
    if (!clues_.code && !has_no_matrices_) return;
    if (mix.fp16.arithmetic() == 0) return;
    const Bounded most = as_packed_fp16();
    const double share = mix.fp16.arithmetic() / (mix.fp16.all() + mix.fp32.all());
    result_.fp16 = {most.value * share * share_of_fma_rate(mix.fp16), 0, most.high};
    result_.loose_fp32 += result_.fp16.value;
  }

  const Converter& converter_;
  const KernelClues& clues_;
  double ns_;
  const PerQuantity<Bounded>& counts_;
  Bounded fmas_, cycles_, as_fp32_, as_fp64_;
  bool has_no_matrices_, uses_tensor_pipe_;
  Operations result_;
};

}  // namespace

void Operations::add(const Operations& other, double times) {
  for (const auto part : {&Operations::fp64, &Operations::fp32, &Operations::fp16, &Operations::fp32_as_fmas,
                          &Operations::tensor_cycles})
    this->*part += other.*part * times;
  for (size_t at = 0; at < kMatrixFormats; ++at) matrix[at] += other.matrix[at] * times;
  for (const auto part : {&Operations::from_shapes, &Operations::from_instructions, &Operations::from_cycles,
                          &Operations::loose_fp64, &Operations::loose_fp32, &Operations::unsure})
    this->*part += other.*part * times;
}

Bounded Operations::all_matrix() const { return std::accumulate(matrix.begin(), matrix.end(), Bounded()); }

Operations Converter::convert(const PerQuantity<Bounded>& counts, double ns, const KernelClues& clues,
                              const Product* product) const {
  return Conversion(*this, counts, ns, clues).of(product);
}

}  // namespace rafter::analysis
