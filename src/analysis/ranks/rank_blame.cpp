#include "analysis/ranks/rank_blame.h"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/findings/wording.h"
#include "base/names.h"
#include "counters/exact/dispatch_filter.h"

namespace rafter::analysis {
namespace {

void name_line(const capture::LineTime& line, Finding& finding) {
  finding.message = line.described + ": " + finding.message;
  if (!line.file.empty()) finding.evidence.emplace_back("file", line.file);
  if (line.line > 0) finding.evidence.emplace_back("line", line.line);
  if (!line.function.empty()) finding.evidence.emplace_back("function", line.function);
}

// The line on which the rank spends most beyond the others, in this kernel or else on the host.
std::pair<const capture::LineTime*, double> longest_line(const Job& job, const ExcessByRank& compared,
                                                         int64_t rank, const std::string& kernel) {
  std::pair<const capture::LineTime*, double> longest{nullptr, 0};
  for (const capture::LineTime& line : job.ranks.at(rank).lines) {
    if (line.kernel != kernel) continue;
    const double excess = static_cast<double>(line.ns) - among_the_others(compared, [&](int64_t other) {
                            for (const capture::LineTime& same : job.ranks.at(other).lines) {
                              if (same.line == line.line && same.function == line.function &&
                                  same.file == line.file && same.kernel == kernel)
                                return same.ns;
                            }
                            return int64_t{0};
                          });
    if (excess > longest.second) longest = {&line, excess};
  }
  return longest;
}

// The name with the greatest excess over the others. Of a range and those round it, that is the innermost.
std::pair<const TotalsByName::value_type*, double> longest_name(const TotalsByName& totals,
                                                                const ExcessByRank& compared, int64_t rank,
                                                                const auto& counts) {
  constexpr double kNearTheMost = 0.9;
  std::vector<std::pair<const TotalsByName::value_type*, double>> all;
  double most = 0;
  for (const auto& entry : totals) {
    const RankTotals::Share* own = entry.second.share_of(rank);
    if (!own || !counts(entry.first)) continue;
    all.emplace_back(&entry,
                     static_cast<double>(own->total_ns) - among_the_others(compared, [&](int64_t other) {
                       const RankTotals::Share* share = entry.second.share_of(other);
                       return share ? share->total_ns : 0;
                     }));
    most = std::max(most, all.back().second);
  }
  std::erase_if(all,
                [&](const auto& entry) { return entry.second <= 0 || entry.second < kNearTheMost * most; });
  if (all.empty()) return {nullptr, 0};
  return std::ranges::min(all, {},
                          [&](const auto& entry) { return entry.first->second.share_of(rank)->total_ns; });
}

}  // namespace

void blame_kernel(const Job& job, const ExcessByRank& compared, int64_t rank, Finding& finding) {
  const auto [kernel, excess_ns] = longest_name(job.kernels, compared, rank, [](const std::string& name) {
    return !counters::exact::is_collective(name);
  });
  finding.advice =
      "If its share of the data is larger, rebalance it. If not, check that GPU's clocks and "
      "temperature, and whether another process uses it.";
  if (!kernel) return;
  const RankTotals& totals = kernel->second;
  const double usual_count = among_the_others(compared, [&](int64_t other) {
    const RankTotals::Share* share = totals.share_of(other);
    return share ? share->count : 0;
  });
  const bool runs_more_often = static_cast<double>(totals.share_of(rank)->count) > 1.05 * usual_count;
  if (runs_more_often) finding.advice = "Share the work out more evenly.";
  finding.message +=
      fmt::format(" {} adds most, {} in all: it runs {} there.", shorten_names({kernel->first}, 60)[0],
                  findings::duration(excess_ns), runs_more_often ? "more often" : "for longer");
  finding.evidence.emplace_back("kernel", kernel->first);
  if (const capture::LineTime* line = longest_line(job, compared, rank, kernel->first).first)
    name_line(*line, finding);
}

void blame_host(const Job& job, const ExcessByRank& compared, int64_t rank, Finding& finding) {
  // A place that explains less than this of the delay would mislead.
  const double least_ns =
      compared.at(rank).mean_ns * static_cast<double>(job.ranks.at(rank).rounds.count) / 3;
  const auto [line, line_ns] = longest_line(job, compared, rank, "");
  const auto [range, range_ns] =
      longest_name(job.ranges, compared, rank, [](const std::string&) { return true; });
  finding.advice = "Share that work out, do it less often, or move it to another thread.";
  if (line && line_ns >= least_ns) {
    finding.message +=
        fmt::format(" It spends {} more on this line than they do.", findings::duration(line_ns));
    name_line(*line, finding);
  } else if (range && range_ns >= least_ns) {
    finding.message += fmt::format(" It spends {} more in {} than they do.", findings::duration(range_ns),
                                   findings::quoted(range->first));
    finding.evidence.emplace_back("range", range->first);
  } else {
    finding.advice = fmt::format(
        "See what it does with --ranks {}: data loading, logging, checkpoints and CPU "
        "binding are the usual causes.",
        rank);
  }
}

}  // namespace rafter::analysis
