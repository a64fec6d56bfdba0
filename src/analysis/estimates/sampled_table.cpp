#include "analysis/estimates/sampled_roofline.h"

#include <fmt/core.h>

#include <cmath>

namespace rafter::analysis {
namespace {

using counters::sampled::Bounded;

// Adds a column with each cell of the first row, so that the two cannot fall out of step.
class RowWriter {
 public:
  RowWriter(Table& table, const std::string& item) : table_(table), row_(table.rows.emplace_back()) {
    row_.item = item;
    if (table.inside_kernels) row_.kernel = item;
  }

  void add(const Column& column, Cell cell) {
    if (table_.rows.size() == 1) table_.columns.push_back(column);
    row_.cells.push_back(std::move(cell));
  }

  void add(const std::string& key, Unit unit, const SampledFigure& figure, double factor = 1,
           const char* title = "") {
    const Bounded shown = figure.bounded.value_or(Bounded()) * factor;
    const auto cell = [&](double value) {
      return !figure.bounded        ? Cell::unavailable(figure.reason)
             : std::isfinite(value) ? Cell(value)
                                    : Cell::unavailable("the bytes may be none");
    };
    add({key, title, unit}, cell(shown.value));
    add({key + "_low", "", unit}, cell(shown.low));
    add({key + "_high", "", unit}, cell(shown.high));
  }

 private:
  Table& table_;
  Row& row_;
};

// "≤ 812 ±3%", or "812 +40% -5%" where the bar is lopsided.
Cell with_error(const SampledFigure& figure, const char* sign) {
  if (!figure.bounded) return Cell::unavailable(figure.reason);
  const Bounded& shown = *figure.bounded;
  if (shown.high == 0) return "0";
  if (shown.value < 0.5) return fmt::format("≤ {:.0f}", std::ceil(shown.high));
  const double up = std::ceil(100 * (shown.high / shown.value - 1));
  const double down = std::ceil(100 * (1 - shown.low / shown.value));
  if (up > 999) return fmt::format("{}{:.0f} (up to {:.0f})", sign, shown.value, shown.high);
  return std::abs(up - down) <= 5 ? fmt::format("{}{:.0f} ±{:.0f}%", sign, shown.value, std::max(up, down))
                                  : fmt::format("{}{:.0f} +{:.0f}% -{:.0f}%", sign, shown.value, up, down);
}

Cell rate_text(const SampledModel::Place& place) {
  if (const auto& load = place.shown_pipe_pct.bounded)
    return fmt::format("{} pipe {:.0f}%", place.shown_pipe, load->value);
  const SampledFigure rate = rate_of(place);
  const char* sign = place.is_upper_bound() ? "≤ " : "";
  const auto& matrix = place.matrix_flops.bounded;
  if (rate.bounded && place.source == "pipes" && matrix && matrix->value == 0 &&
      matrix->high > std::max(place.flops.bounded->value / 10, place.ns))
    return fmt::format("{}{:.0f} ({:.0f} if on tensor cores)", sign, rate.bounded->value, rate.bounded->high);
  return with_error(rate, sign);
}

// An error bar may reach past the kernel's own duration, which the truth cannot.
SampledFigure active_ns(const SampledModel::Place& place) {
  SampledFigure active = place.counts[counters::sampled::kSmActiveNs];
  const double most = place.traced_ns;
  if (auto& ns = active.bounded)
    ns = Bounded{std::min(ns->value, most), std::min(ns->low, most), std::min(ns->high, most)};
  return active;
}

void add_work(RowWriter& row, const SampledItem& item) {
  const SampledModel::Place& place = item.place;
  const double each = 1 / item.divisor;
  row.add("flops", Unit::number, place.flops, each);
  row.add({"flops_bound"}, place.flops.bounded ? Cell(place.bound) : Cell::unavailable(place.flops.reason));
  row.add({"flops_source"}, place.flops.bounded ? Cell(place.source) : Cell::unavailable(place.flops.reason));
  row.add({"upper_bound", "", Unit::id}, int64_t{place.flops.bounded && place.is_upper_bound()});
  row.add({"iops", "", Unit::number}, Cell::unavailable("integer operations cannot be sampled"));
  row.add("gflops", Unit::gigaflops_per_second, rate_of(place));
  row.add({"operations"}, "float");
  row.add("gops", Unit::number, rate_of(place));
  row.add("fp32_flops", Unit::number, place.work[SampledModel::kFp32], each);
  row.add("fp16_flops", Unit::number, place.work[SampledModel::kFp16], each);
  row.add("fp64_flops", Unit::number, place.work[SampledModel::kFp64], each);
  row.add("matrix_flops", Unit::number, place.matrix_flops, each);
  row.add({"matrix_roof"},
          place.matrix_roof ? Cell(place.matrix_roof->name) : Cell::unavailable(place.matrix_flops.reason));
  row.add("dram_bytes", Unit::bytes, place.work[SampledModel::kDram], each);
  row.add("dram_intensity", Unit::number, intensity_of(place, SampledModel::kDram));
  row.add("l1_l2_bytes", Unit::bytes, place.work[SampledModel::kL2], each);
  row.add("l2_intensity", Unit::number, intensity_of(place, SampledModel::kL2));
  row.add("l2_bytes", Unit::bytes, place.l2_bytes, each);
  for (const auto part : {counters::sampled::kDramRead, counters::sampled::kDramWrite})
    row.add(std::string(counters::sampled::kQuantityNames[part]), Unit::bytes, place.counts[part], each);
  for (const auto pipe : {counters::sampled::kFmaInstructions, counters::sampled::kTensorCycles,
                          counters::sampled::kFp64Cycles})
    row.add(std::string(counters::sampled::kQuantityNames[pipe]), Unit::number, place.counts[pipe], each);
  row.add("fma_pipe_pct", Unit::percent, place.fma_pipe_pct);
  row.add("fp64_pipe_pct", Unit::percent, place.fp64_pipe_pct);
  row.add("tensor_pipe_pct", Unit::percent, place.tensor_pipe_pct);
  row.add("sm_active_pct", Unit::percent, active_ns(place), 100 / place.traced_ns);
  row.add({"gflops_text", "GFLOP/s", Unit::figure}, rate_text(place));
  SampledFigure bandwidth = place.work[SampledModel::kDram];
  if (bandwidth.bounded) bandwidth.bounded = place.per_ns(*bandwidth.bounded);
  row.add({"dram_text", "DRAM GB/s", Unit::figure}, with_error(bandwidth, ""));
}

void add_limit(RowWriter& row, const SampledItem& item) {
  const SampledModel::Place& place = item.place;
  const SampledModel::Roof* limit = place.limit;
  const Cell none = Cell::unavailable(place.pct_of_roof.reason);
  row.add({"limit"}, limit ? Cell(limit->name) : none);
  row.add({"limit_title", "limit"}, limit ? Cell(limit->title) : none);
  row.add("pct_of_roof", Unit::percent, place.pct_of_roof, 1, "of roof");
  row.add({"roof_source"}, limit ? Cell(limit->source) : none);
  const auto saving = [&](double Bounded::*end) {
    return limit ? Cell(static_cast<int64_t>(place.ns *
                                             std::max(0.0, 1 - *place.pct_of_roof.bounded.*end / 100)))
                 : none;
  };
  row.add({"saving_ns", "saved at roof", Unit::nanoseconds}, saving(&Bounded::value));
  row.add({"saving_low_ns", "", Unit::nanoseconds}, saving(&Bounded::high));
  row.add({"saving_high_ns", "", Unit::nanoseconds}, saving(&Bounded::low));
  row.add({"coverage_pct", "", Unit::percent}, 100 * place.coverage);
  row.add({"settle_with"}, item.settle_with.empty() ? Cell() : Cell(item.settle_with));
}

}  // namespace

SampledFigure rate_of(const SampledModel::Place& place) {
  if (!place.why_no_rate.empty()) return {{}, place.why_no_rate};
  return place.flops.bounded ? SampledFigure{place.per_ns(*place.flops.bounded)} : place.flops;
}

SampledFigure intensity_of(const SampledModel::Place& place, size_t roof) {
  if (!place.why_no_rate.empty()) return {{}, place.why_no_rate};
  const SampledFigure& bytes = place.work[roof];
  if (!place.flops.bounded || !bytes.bounded) return place.flops.bounded ? bytes : place.flops;
  if (bytes.bounded->value <= 0) return {{}, "it moves no bytes there"};
  const Bounded& flops = *place.flops.bounded;
  return {Bounded{flops.value / bytes.bounded->value, flops.low / bytes.bounded->high,
                  bytes.bounded->low > 0 ? flops.high / bytes.bounded->low : HUGE_VAL}};
}

Table sampled_table(const std::vector<SampledItem>& items, const char* subject) {
  Table table{.inside_kernels = subject == std::string_view("kernel")};
  for (const SampledItem& item : items) {
    RowWriter row(table, item.group.kernel);
    row.add({"rank", "#", Unit::id}, item.group.rank);
    row.add({subject, subject, Unit::kernel}, item.group.kernel);
    row.add({"basis"}, "sampled");
    row.add({"gpu_ns", "", Unit::nanoseconds}, static_cast<int64_t>(item.place.ns));
    row.add({"tracing_ns", "", Unit::nanoseconds},
            static_cast<int64_t>(item.place.traced_ns - item.place.ns));
    add_work(row, item);
    add_limit(row, item);
    if (!table.inside_kernels) continue;
    row.add({"launches", "", Unit::count}, item.place.dispatches);
    row.add({"launches_seen", "", Unit::count}, item.place.seen);
    row.add({"seen_text", "seen", Unit::figure},
            fmt::format("{} of {}", item.place.seen, item.place.dispatches));
  }
  return table;
}

}  // namespace rafter::analysis
