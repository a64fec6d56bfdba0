#include "analysis/estimates/sampled_model.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "counters/metrics/evaluator.h"
#include "counters/metrics/library.h"
#include "counters/sampled/side_file.h"

namespace rafter::analysis {
namespace {

using namespace counters::sampled;

// Operations below this share of the total are too few to decide whether the total is a tight figure or an
// upper bound.
constexpr double kMinor = 0.1;
// Figures for a range are given if the kernels that were never sampled take less of its time than this.
constexpr double kMostUnsampled = 0.5;

// Lets a formula be evaluated with no capture, which gives a value only if it is a constant of the chip.
struct NoInputs : counters::Inputs {
  counters::SeriesPtr attribute(const std::string& name) const override {
    return counters::unavailable(name);
  }
  counters::SeriesPtr property(const std::string& name) const override { return counters::unavailable(name); }
  counters::SeriesPtr counter(const std::string&, std::optional<int>) const override { return nullptr; }
  std::vector<int> instances(const std::string&) const override { return {}; }
};

std::optional<Chip> rates_of(const std::string& arch) {
  const counters::Architecture definitions = counters::Library().architecture(arch);
  if (!definitions.find("tensor_flops")) return std::nullopt;
  const NoInputs nothing;
  counters::Evaluator evaluator(definitions, nothing);
  const auto term = [&](const char* name) { return (*evaluator.value(*definitions.find(name)))[0]; };
  const Chip chip{2 * term("fp32_lanes"),
                  2 * term("fp64_lanes"),
                  term("tensor_flops"),
                  {1, term("tf32_speedup"), term("fp8_speedup"), term("int8_speedup"), term("fp4_speedup")}};
  return chip.matrix > 0 ? std::optional(chip) : std::nullopt;
}

SampledFigure scaled(SampledFigure figure, double factor) {
  if (figure.bounded) figure.bounded = *figure.bounded * factor;
  return figure;
}

SampledFigure sum(const SampledFigure& one, const SampledFigure& other) {
  return !one.bounded ? one : !other.bounded ? other : SampledFigure{*one.bounded + *other.bounded};
}

// Kernels that were never sampled are assumed to work at the same rate as the others. The error bar allows
// anything from zero to four times that rate.
Bounded with_unsampled(const Bounded& count, double ns, double estimated_ns) {
  const double unseen = std::max(ns / estimated_ns - 1, 0.0);
  return {count.value * (1 + unseen), count.low, count.high * (1 + 4 * unseen)};
}

SampledFigure of_all(const Bounded& count, double ns, double estimated_ns) {
  if (estimated_ns > (1 - kMostUnsampled) * ns) return {with_unsampled(count, ns, estimated_ns)};
  return {{},
          estimated_ns > 0 ? "most of its time is in kernels that no burst caught"
                           : "no burst of samples caught it"};
}

SampledFigure count_of(const SampledWork& work, size_t quantity, bool counted) {
  if (!counted) return {{}, fmt::format("{} was not sampled on this GPU", kQuantityNames[quantity])};
  return of_all(work.totals[quantity].count, work.ns, work.totals[quantity].estimated_ns);
}

}  // namespace

SampledModel::SampledModel(const Selection& selection, const MetricOptions& options) {
  capture::Database& database = selection.database();
  const char* used =
      selection.has_filters() ? "IN (SELECT device_id FROM selected_dispatches)" : "IS NOT NULL";
  const capture::Result chosen =
      database.query(fmt::format("SELECT name, arch, compute_units, device_id FROM devices LEFT JOIN (SELECT "
                                 "device_id, try_cast(value AS DOUBLE) - "
                                 "coalesce((SELECT max(try_cast(value AS DOUBLE)) FROM device_properties bad "
                                 "WHERE bad.device_id = p.device_id AND "
                                 "name = '{}'), 0) AS bursts FROM device_properties p WHERE name = '{}') "
                                 "USING (device_id) WHERE device_id {} "
                                 "ORDER BY bursts DESC NULLS LAST, device_id",
                                 kMismatchedBursts, kBursts, used));
  std::vector<std::string> ids{"-1"};
  for (const capture::Row& row : chosen.rows) {
    if (std::equal(row.begin(), row.end() - 1, chosen.rows[0].begin()))
      ids.push_back(std::to_string(*row.integer(3)));
  }
  devices = fmt::format("device_id IN ({})", join(ids, ", "));
  if (!chosen.rows.empty()) device_name = chosen.rows[0].text(0), arch_ = chosen.rows[0].text(1);
  if (!options.arch.empty()) arch_ = options.arch;
  chip_ = rates_of(arch_);

  std::map<std::string, double> properties;
  for (const capture::Row& row :
       database.query("SELECT name, value FROM device_properties WHERE " + devices).rows)
    properties[row.text(0)] = std::max(properties[row.text(0)], parse_real(row.text(1)).value_or(0));
  for (const auto& [name, value] : options.corrections) properties[name] = parse_real(value).value_or(0);
  sms_ = properties[kSms];
  sm_cycles_ = sms_ * properties[kClockMhz] / 1000;
  const Chip rates = chip_.value_or(Chip{});
  roofs = {{{"dram", "DRAM", 2 * properties[kMemoryClockMhz] * properties[kBusBits] / 8000},
            {"l2", "L2"},
            {"fp64", "FP64", rates.fp64 * sm_cycles_},
            {"fp32", "FP32", rates.fp32 * sm_cycles_},
            // Only Hopper's way of sharing such work between two pipes has been measured.
            {"fp16", "FP16", arch_ == "sm_90" ? 2 * rates.fp32 * sm_cycles_ : 0},
            {"matrix_fp16", "Matrix 16-bit"},
            {"matrix_fp32", "Matrix TF32"},
            {"matrix_fp8", "Matrix FP8"},
            {"matrix_int8", "Matrix INT8"},
            {"matrix_fp4", "Matrix FP4"}}};
  for (size_t format = 0; format < kMatrixFormats; ++format)
    roofs[kMatrix + format].ceiling = rates.matrix * rates.speedups[format] * sm_cycles_;
  // Measured ceilings replace the theoretical ones, except for matrices. There the samples give the pipe's
  // busy time, which is a share of its theoretical rate.
  for (const capture::Row& row : database
                                     .query("SELECT roof, value, source FROM ceilings WHERE value > 0 AND " +
                                            devices + " ORDER BY value")
                                     .rows) {
    for (size_t at = 0; at < kMatrix; ++at) {
      if (roofs[at].name == row.text(0) && (at != kFp16 || roofs[at].ceiling > 0))
        roofs[at].ceiling = *row.real(1), roofs[at].source = row.text(2);
    }
  }
}

Converter SampledModel::converter() const {
  return {chip_.value_or(Chip{}), roofs[kFp64].ceiling, roofs[kFp32].ceiling, roofs[kFp16].ceiling,
          arch_ == "sm_90"};
}

void SampledModel::find_tracing_time(const LaunchShape& launch, SampledWork& one) const {
  one.most_tracing_ns = most_tracing_ns(launch, sms_, one.ns);
  const SampledWork::Total &read = one.totals[kDramRead], &written = one.totals[kDramWrite];
  if (arch_ != "sm_90" || read.estimated_ns == 0 || written.estimated_ns == 0 || roofs[kDram].ceiling <= 0)
    return;
  const double dram_load = (read.count.value + written.count.value) / (roofs[kDram].ceiling * one.ns);
  one.tracing_ns = likely_tracing_ns(launch, sms_, one.ns, dram_load);
  one.slowed = one.tracing_ns > 0;
}

void SampledModel::find_flops(const SampledWork& work, const PerQuantity<bool>& counted, Place& place) const {
  const Operations& operations = work.operations;
  const auto from_pipe = [&](Quantity pipe, const Bounded& part) {
    if (!chip_) return SampledFigure{{}, "the rates of the pipes of '" + arch_ + "' are not known"};
    return counted[pipe] ? of_all(part, work.ns, work.converted_ns) : place.counts[pipe];
  };
  place.work[kFp64] = from_pipe(kFp64Cycles, operations.fp64);
  place.work[kFp32] = from_pipe(kFmaInstructions, operations.fp32);
  place.work[kFp16] = from_pipe(kFmaInstructions, operations.fp16);
  for (size_t format = 0; format < kMatrixFormats; ++format)
    place.work[kMatrix + format] = from_pipe(kTensorCycles, operations.matrix[format]);
  place.matrix_flops = from_pipe(kTensorCycles, operations.all_matrix());
  place.flops = from_pipe(kFmaInstructions, operations.all());
  if (place.matrix_flops.bounded) {
    const auto* most = std::ranges::max_element(operations.matrix, {}, &Bounded::value);
    place.matrix_roof = &roofs[kMatrix + (most - operations.matrix.begin())];
  }

  const double all = operations.all().value;
  place.bound = operations.loose_fp32 + operations.loose_fp64 > kMinor * all ? "upper"
                : operations.from_cycles > kMinor * all                      ? "matrix"
                                                                             : "tight";
  place.source = 2 * operations.from_shapes > all         ? "shapes"
                 : 2 * operations.from_instructions > all ? "instructions"
                                                          : "pipes";
}

// A pipe limits a kernel by being busy, whatever its instructions achieve.
void SampledModel::find_limit(const SampledWork& work, Place& place) const {
  place.pct_of_roof.reason = !place.flops.bounded         ? place.flops.reason
                             : !place.work[kDram].bounded ? place.work[kDram].reason
                             : roofs[kDram].ceiling <= 0  ? "the capture has no ceiling for DRAM"
                                                          : "";
  if (!place.pct_of_roof.reason.empty()) return;
  const Operations& operations = work.operations;
  // Integer multiplies can fill only half of the FMA pipe, and matter only where they come near to that.
  constexpr double kBusyHalf = 0.3;
  const SampledFigure fma_pipe = scaled(place.counts[kFmaInstructions], kFlopsPerInstruction);
  const bool is_fma_busy =
      fma_pipe.bounded && fma_pipe.bounded->value > kBusyHalf * roofs[kFp32].ceiling * work.ns;
  const std::pair<size_t, SampledFigure> loads[] = {
      {kDram, place.work[kDram]},
      {kL2, place.work[kL2]},
      {kFp64, scaled(place.counts[kFp64Cycles], chip_->fp64 / kPipesPerSm)},
      {kFp32, is_fma_busy ? fma_pipe : of_all(operations.fp32_as_fmas, work.ns, work.converted_ns)},
      // All formats share one pipe, whose busy time is the share of any of their roofs.
      {kMatrix,
       scaled(of_all(operations.tensor_cycles, work.ns, work.converted_ns), chip_->matrix / kPipesPerSm)}};
  Bounded most;
  for (const auto& [at, load] : loads) {
    if (!load.bounded || roofs[at].ceiling <= 0) continue;
    const Bounded percent = place.per_ns(*load.bounded) * (100 / roofs[at].ceiling);
    if (percent.value > most.value) place.limit = at == kMatrix ? place.matrix_roof : &roofs[at];
    most = {std::max(most.value, percent.value), std::max(most.low, percent.low),
            std::max(most.high, percent.high)};
  }
  place.pct_of_roof =
      place.limit ? SampledFigure{most} : SampledFigure{{}, "it does no arithmetic and moves no data"};
  const bool is_packed_fp16 = 2 * operations.fp16.value > operations.all().value;
  if (is_packed_fp16 && place.limit && (place.limit == &roofs[kFp32] || place.limit == place.matrix_roof))
    place.limit = &roofs[kFp16];
  const bool is_mostly_integer = is_fma_busy && 2 * operations.fp32_as_fmas.value < fma_pipe.bounded->value;
  if (place.limit == &roofs[kFp32] &&
      (is_mostly_integer || 2 * operations.loose_fp32 >= operations.fp32.value))
    place.limit = &fma_pipe_;
}

void SampledModel::find_pipe_loads(Place& place) const {
  const auto load = [&](Quantity quantity, double most_in_cycle) {
    const double most = most_in_cycle * sm_cycles_ * place.ns;
    return most > 0 ? scaled(place.counts[quantity], 100 / most)
                    : SampledFigure{{}, "the rates of the GPU's pipes are not known"};
  };
  place.fma_pipe_pct = load(kFmaInstructions, chip_ ? chip_->fp32 / kFlopsPerInstruction : 0);
  place.fp64_pipe_pct = load(kFp64Cycles, kPipesPerSm);
  place.tensor_pipe_pct = load(kTensorCycles, kPipesPerSm);
}

void SampledModel::withhold_what_is_unknown(const SampledWork& work, Place& place) const {
  if (!place.flops.bounded) return;
  const Operations& operations = work.operations;
  if (operations.unsure > kMinor * operations.all().value) {
    place.is_unsure = true;
    place.flops = place.matrix_flops = {
        {}, "its tensor cycles may be matrix work in any format, or packed FP16 arithmetic"};
    if (place.limit == place.matrix_roof) place.limit = &tensor_pipe_;
    place.matrix_roof = nullptr;
    std::fill(place.work.begin() + kMatrix, place.work.end(), place.flops);
    place.shown_pipe = "tensor", place.shown_pipe_pct = place.tensor_pipe_pct;
  } else if (place.bound == "upper" && operations.loose_fp64 > operations.loose_fp32) {
    place.why_no_rate = "its instructions in the FP64 pipe may be FMAs, additions or comparisons";
    place.shown_pipe = "FP64", place.shown_pipe_pct = place.fp64_pipe_pct;
  } else if (place.bound == "upper") {
    place.why_no_rate = "its instructions in the FMA pipe may be mostly address arithmetic";
    place.shown_pipe = "FMA", place.shown_pipe_pct = place.fma_pipe_pct;
  }
}

SampledModel::Place SampledModel::place(const SampledWork& work, const PerQuantity<bool>& counted) const {
  Place place{.ns = work.ns - work.tracing_ns,
              .least_ns = work.ns - work.most_tracing_ns,
              .traced_ns = work.ns,
              .coverage = work.ns > 0 ? 1.0 : 0,
              .dispatches = work.dispatches,
              .seen = work.seen};
  for (size_t at = 0; at < kQuantities; ++at) {
    place.counts[at] = count_of(work, at, counted[at]);
    if (counted[at] && work.ns > 0)
      place.coverage = std::min(place.coverage, work.totals[at].covered_ns / work.ns);
  }
  place.work[kDram] = sum(place.counts[kDramRead], place.counts[kDramWrite]);
  place.work[kL2] = scaled(place.counts[kL1L2Sectors], kSectorBytes);
  place.l2_bytes = scaled(place.counts[kL2Sectors], kSectorBytes);
  find_flops(work, counted, place);
  find_limit(work, place);
  find_pipe_loads(place);
  withhold_what_is_unknown(work, place);
  return place;
}

std::string SampledModel::conversion() const {
  if (!chip_) return "";
  return fmt::format(
      "{} FLOP for an FMA-pipe instruction, {} for an FP64 cycle, {} for a tensor cycle (16-bit)",
      kFlopsPerInstruction, chip_->fp64 / kPipesPerSm, chip_->matrix / kPipesPerSm);
}

}  // namespace rafter::analysis
