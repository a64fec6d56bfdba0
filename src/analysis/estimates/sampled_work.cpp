#include "analysis/estimates/sampled_work.h"

#include <fmt/core.h>

#include <bit>
#include <cmath>

#include "analysis/estimates/sampled_model.h"
#include "analysis/estimates/shaped_products.h"
#include "analysis/ranges/range_paths.h"
#include "base/text.h"

namespace rafter::analysis {
namespace {

using namespace counters::sampled;

constexpr const char* kNameHash = "(hash(kernel) >> 1)::BIGINT";

// Dispatches that are estimated together.
struct DispatchGroup {
  Site site;
  // Hashes. A filter may have shortened the name that is shown.
  int64_t name, shown_name;
  const Product* product;
  LaunchShape launch;
  int64_t dispatches = 0;
  int64_t seen = 0;
  double ns = 0;
  std::map<size_t, int64_t> by_range;
};

std::unordered_multimap<int64_t, Observation> load_observations(capture::Database& database) {
  std::vector<std::string> names;
  for (const std::string_view name : kQuantityNames) names.push_back(capture::quote(name));
  std::unordered_multimap<int64_t, Observation> all;
  database.scan(
      fmt::format(
          "SELECT dispatch_id, (quantity - 1)::BIGINT, value, low, high, coverage, overlap FROM (SELECT *, "
          "list_position([{}], counter) AS quantity FROM sampled_counters) WHERE quantity > 0 AND "
          "isfinite(dispatch_id + value + low + high + coverage + overlap) AND low >= 0",
          join(names, ", ")),
      [&](capture::IntegerChunk chunk) {
        for (size_t row = 0; row < chunk.rows; ++row) {
          const auto real = [&](size_t column) { return std::bit_cast<double>(chunk.columns[column][row]); };
          const int64_t id = chunk.columns[0][row];
          all.emplace(id, Observation{id,
                                      static_cast<Quantity>(chunk.columns[1][row]),
                                      {real(2), real(3), real(4)},
                                      real(5),
                                      real(6)});
        }
      });
  return all;
}

// The names that the selected dispatches are shown by. Nothing if all are selected as they are.
std::optional<std::unordered_map<int64_t, int64_t>> load_selection(const Selection& selection) {
  if (!selection.has_filters()) return std::nullopt;
  std::unordered_map<int64_t, int64_t> names;
  selection.database().scan(
      fmt::format("SELECT dispatch_id, {} FROM selected_dispatches WHERE dispatch_id IS NOT NULL", kNameHash),
      [&](capture::IntegerChunk chunk) {
        for (size_t row = 0; row < chunk.rows; ++row) names[chunk.columns[0][row]] = chunk.columns[1][row];
      });
  return names;
}

// The estimator learns from every dispatch, whether it is selected or not. The table is in the order in which
// each queue ran.
std::unordered_map<uint64_t, DispatchGroup> sort_dispatches(const Selection& selection,
                                                            const std::string& devices,
                                                            const RangePaths& paths,
                                                            const ShapedProducts& products,
                                                            Estimator& estimator, SampledTotals& totals) {
  const auto observations = load_observations(selection.database());
  const auto selected = load_selection(selection);
  std::unordered_map<uint64_t, DispatchGroup> groups;
  std::unordered_map<int64_t, uint64_t> previous;
  const std::string sql = fmt::format(R"(
      SELECT dispatch_id, coalesce(queue_id, -1), {},
             (hash(grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes) >> 1)::BIGINT,
             end_ns - start_ns, coalesce(range_id, -1), coalesce(operator_call_id, -1),
             coalesce(grid_x::DOUBLE * grid_y * grid_z, 0), coalesce(block_x::DOUBLE * block_y * block_z, 0),
             coalesce(registers::DOUBLE, 0), coalesce(shared_bytes::DOUBLE, 0)
      FROM dispatches WHERE {} AND dispatch_id IS NOT NULL AND end_ns >= start_ns)",
                                      kNameHash, devices);
  selection.database().scan(sql, [&](capture::IntegerChunk chunk) {
    for (size_t row = 0; row < chunk.rows; ++row) {
      const auto column = [&](size_t index) { return chunk.columns[index][row]; };
      const int64_t id = column(0), ns = column(4);
      uint64_t& before = previous[column(1)];
      const Site site = Site::after(before, column(2), column(3));
      before = site.shape;
      for (auto [seen, end] = observations.equal_range(id); seen != end; ++seen) {
        estimator.learn(site, ns, seen->second);
        totals.counted[seen->second.quantity] = true;
      }
      if (selected && !selected->contains(id)) continue;
      const int64_t name = selected ? selected->at(id) : column(2);
      const Product* product = products.of(column(6), column(2));
      const uint64_t key = mix(mix(site.place, duration_class(ns)), product ? product->number : 0);
      const auto real = [&](size_t index) { return std::bit_cast<double>(column(index)); };
      const LaunchShape launch{real(7), real(8), real(9), real(10)};
      DispatchGroup& group =
          groups.try_emplace(key, DispatchGroup{site, column(2), name, product, launch}).first->second;
      ++group.dispatches;
      group.seen += observations.contains(id);
      group.ns += static_cast<double>(ns);
      if (const auto path = paths.of(column(5))) ++group.by_range[*path];
    }
  });
  return groups;
}

std::unordered_map<int64_t, std::string> kernel_names(capture::Database& database, const char* table) {
  std::unordered_map<int64_t, std::string> names;
  const std::string sql =
      fmt::format("SELECT {}, kernel FROM (SELECT DISTINCT kernel FROM {})", kNameHash, table);
  for (const capture::Row& row : database.query(sql).rows) names[*row.integer(0)] = row.text(1);
  return names;
}

std::unordered_map<int64_t, KernelClues> load_clues(capture::Capture& capture,
                                                    const std::unordered_map<int64_t, std::string>& names) {
  std::unordered_map<int64_t, KernelClues> clues;
  for (const auto& [hash, name] : names) clues.try_emplace(hash, name);
  if (capture.row_count("kernel_opcodes") > 0) {
    capture.database().for_each_row(
        fmt::format("SELECT {}, opcode, sum(instructions)::DOUBLE, sum(predicated)::DOUBLE, "
                    "sum(weight)::DOUBLE, sum(back_to_back)::DOUBLE FROM "
                    "kernel_opcodes WHERE kernel IS NOT NULL AND instructions >= 0 GROUP BY ALL ORDER BY 2",
                    kNameHash),
        [&](const capture::Row& row) {
          const auto kernel = clues.find(*row.integer(0));
          if (kernel == clues.end()) return;
          std::optional<InstructionMix>& code = kernel->second.code;
          if (!code) code.emplace();
          if (row.text(1) == "IMAD") {
            code->integer_multiplies = row.real(4).value_or(0);
            return;
          }
          // The FP64 pipe is as busy when threads are predicated off, so the weights do not fit its counter.
          const bool is_fp64 = row.text(1).starts_with('D');
          code->add(row.text(1), *row.real(2), *row.real(row.real(4) && !is_fp64 ? 4 : 2));
          if (row.real(5)) code->back_to_back = code->back_to_back.value_or(0) + *row.real(5);
          code->has_predicated_fp64 |= is_fp64 && row.real(3) > 0;
        });
  }
  if (capture.row_count("pc_samples") == 0) return clues;
  capture.database().for_each_row(
      fmt::format(
          "SELECT {}, instruction, sum(samples)::DOUBLE, (sum(samples) FILTER (stall = 'running'))::DOUBLE "
          "FROM pc_samples WHERE kernel IS NOT NULL AND instruction IS NOT NULL AND samples > 0 GROUP BY ALL "
          "ORDER BY 3, 2",
          kNameHash),
      [&](const capture::Row& row) {
        if (const auto kernel = clues.find(*row.integer(0)); kernel != clues.end())
          kernel->second.sampled.add(row.text(1), *row.real(2), row.real(3).value_or(0));
      });
  return clues;
}

// Of one dispatch.
SampledWork typical(const DispatchGroup& group, const KernelClues& clues, const SampledModel& model,
                    const PerQuantity<bool>& counted, Estimator& estimator) {
  SampledWork one{1, group.ns / static_cast<double>(group.dispatches)};
  PerQuantity<Bounded> counts;
  for (size_t at = 0; at < kQuantities; ++at) {
    if (const auto estimate =
            estimator.estimate(group.site, one.ns, group.dispatches, static_cast<Quantity>(at)))
      one.totals[at] = {counts[at] = estimate->count, one.ns, estimate->coverage * one.ns};
  }
  model.find_tracing_time(group.launch, one);
  for (const Quantity pipe : {kFmaInstructions, kFp64Cycles, kTensorCycles}) {
    if (counted[pipe] && one.totals[pipe].estimated_ns == 0) return one;
  }
  one.operations = model.converter().convert(counts, one.ns, clues, group.product);
  one.converted_ns = one.ns;
  return one;
}

}  // namespace

void SampledWork::add(const SampledWork& other, double times) {
  dispatches += std::llround(static_cast<double>(other.dispatches) * times);
  ns += other.ns * times;
  tracing_ns += other.tracing_ns * times;
  most_tracing_ns += other.most_tracing_ns * times;
  slowed += std::llround(static_cast<double>(other.slowed) * times);
  converted_ns += other.converted_ns * times;
  operations.add(other.operations, times);
  for (size_t at = 0; at < kQuantities; ++at) {
    totals[at].count += other.totals[at].count * times;
    totals[at].estimated_ns += other.totals[at].estimated_ns * times;
    totals[at].covered_ns += other.totals[at].covered_ns * times;
  }
}

SampledTotals estimate_work(const Selection& selection, const SampledModel& model, bool with_ranges) {
  auto shown_names = kernel_names(selection.database(), "selected_dispatches");
  // A filter may leave out a kernel of an operator's call, or drop the template arguments that name a format.
  const auto names = selection.has_filters() ? kernel_names(selection.database(), "dispatches") : shown_names;
  auto clues = load_clues(selection.capture(), names);
  const ShapedProducts products(selection.capture(), names, kNameHash);
  const RangePaths paths = with_ranges ? RangePaths(selection) : RangePaths();
  Estimator estimator;
  SampledTotals totals;
  std::map<size_t, SampledWork> by_path;
  for (const auto& [key, group] :
       sort_dispatches(selection, model.devices, paths, products, estimator, totals)) {
    const SampledWork one =
        typical(group, clues.try_emplace(group.name, "").first->second, model, totals.counted, estimator);
    SampledWork& kernel = totals.kernels[shown_names[group.shown_name]];
    kernel.add(one, static_cast<double>(group.dispatches));
    kernel.seen += group.seen;
    for (const auto& [path, count] : group.by_range) by_path[path].add(one, static_cast<double>(count));
  }
  for (const auto& [path, work] : by_path) {
    for (const std::string& label : paths.labels(path)) totals.ranges[label].add(work);
  }
  return totals;
}

}  // namespace rafter::analysis
