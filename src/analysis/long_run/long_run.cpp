#include "analysis/long_run/long_run.h"

#include <algorithm>
#include <cmath>

#include "analysis/long_run/chapters.h"
#include "analysis/ranks/rank_tables.h"

namespace rafter::analysis {

int64_t event_count(const capture::Capture& capture) {
  int64_t events = 0;
  for (const char* table : kEventTables) events += capture.row_count(table);
  return events;
}

bool is_long(const Selection& selection) {
  using Detail = capture::Capture::Detail;
  capture::Capture& capture = selection.capture();
  // Exact counters are shared among all the dispatches that are alike.
  if (capture.detail == Detail::events || capture.row_count("counters") > 0 || selection.has_disturbed())
    return false;
  if (capture.detail == Detail::summaries && capture.row_count("processes") < 2) return true;
  if (event_count(capture) > kMostEventsReadWhole) return true;
  constexpr auto kMostKernelNames = static_cast<int64_t>(kMostNames);
  if (capture.row_count("dispatches") <= kMostKernelNames) return false;
  return capture.database()
             .query("SELECT count(DISTINCT hash(kernel)) FROM dispatches")
             .rows.at(0)
             .integer(0) > kMostKernelNames;
}

Table kernel_table(const Selection& selection, const KernelTotals& totals) {
  Table table = kernel_totals(totals.by_name());
  for (Row& row : table.rows) {
    row.item = std::get<std::string>(row.cells[1].value);
    if (const auto rank = selection.rank_of(row.item)) row.cells[0] = *rank;
  }
  return table;
}

Table kernels_of_long_run(const Selection& selection) {
  return kernel_table(selection, WholeRun(selection).totals.kernels);
}

// A bin is a whole number of buckets, so that its count is exact.
std::vector<Row> histograms_of_long_run(const Selection& selection, size_t most_kernels, int64_t most_bins) {
  const WholeRun run(selection);
  const Table kernels = kernel_table(selection, run.totals.kernels);
  const auto edge_ns = [](int64_t bucket) {
    return std::exp2(static_cast<double>(bucket) / kFineBucketsInOctave);
  };
  std::vector<Row> rows;
  for (size_t at = 0; at < std::min(kernels.rows.size(), most_kernels); ++at) {
    const RankTotals& totals = run.totals.kernels.by_name().at(kernels.rows[at].item);
    std::map<int64_t, int64_t> buckets = totals.histogram;
    std::erase_if(buckets, [](const auto& entry) { return entry.second == 0; });
    if (buckets.empty()) continue;
    const int64_t first = buckets.begin()->first, last = buckets.rbegin()->first;
    const int64_t width = (last - first) / most_bins + 1;
    for (int64_t from = first; from <= last; from += width) {
      int64_t count = 0;
      for (auto bucket = buckets.lower_bound(from); bucket != buckets.lower_bound(from + width); ++bucket)
        count += bucket->second;
      rows.push_back({{kernels.rows[at].cells[0], edge_ns(from), edge_ns(from + width), count}});
    }
  }
  return rows;
}

}  // namespace rafter::analysis
