#include "analysis/estimates/sampled_roofline.h"

#include <strings.h>

#include "analysis/roofline/ceilings_table.h"
#include "base/error.h"
#include "base/text.h"

namespace rafter::analysis {
namespace {

using Model = SampledModel;

constexpr size_t kSummaryRows = 5;

Table ceilings_table(const Model& model) {
  Table table = empty_ceilings_table();
  for (size_t at = 0; at < Model::kRoofs; ++at) {
    const Model::Roof& roof = model.roofs[at];
    if ((at == Model::kFp16 || at > Model::kMatrix) && roof.ceiling <= 0) continue;
    table.rows.push_back(
        {{roof.name, roof.title,
          roof.ceiling > 0 ? roof.ceiling : Cell::unavailable("the capture has no ceiling for " + roof.name),
          at <= Model::kL2 ? "GB/s" : "GFLOP/s", roof.source}});
  }
  return table;
}

std::vector<size_t> chosen_levels(const Model& model, const std::vector<std::string>& words) {
  std::array<bool, Model::kL2 + 1> wanted{words.empty(), words.empty()};
  for (const std::string& word : words) {
    const auto is = [&](const char* name) { return ::strcasecmp(name, word.c_str()) == 0; };
    if (!is("all") && !is("dram") && !is("hbm") && !is("l2"))
      fail("--mem-level: there is no level '{}'. Sampled counters have DRAM and L2.", word);
    wanted[Model::kDram] |= !is("l2");
    wanted[Model::kL2] |= is("l2") || is("all");
  }
  std::vector<size_t> levels;
  for (size_t at = 0; at < wanted.size(); ++at) {
    if (wanted[at] && model.roofs[at].ceiling > 0) levels.push_back(at);
  }
  return levels;
}

Roofline picture(const Model& model, std::span<const SampledItem> shown, const std::vector<size_t>& levels) {
  Roofline plot{.device = model.device_name};
  const auto drawn = [&](size_t at) {
    return Roofline::Roof{model.roofs[at].title, model.roofs[at].ceiling,
                          model.roofs[at].source.starts_with("measured")};
  };
  for (const size_t level : levels) plot.levels.push_back(drawn(level));
  for (size_t at = Model::kFp64; at < Model::kRoofs; ++at) {
    const auto uses = [&](const SampledItem& item) {
      return item.place.work[at].bounded && item.place.work[at].bounded->low > 0;
    };
    if (model.roofs[at].ceiling > 0 && (at == Model::kFp32 || std::ranges::any_of(shown, uses)))
      plot.compute.push_back(drawn(at));
  }
  double total_ns = 0;
  for (const SampledItem& item : shown) total_ns += item.place.ns;
  for (const SampledItem& item : shown) {
    const SampledFigure rate = rate_of(item.place);
    const counters::sampled::Bounded bar = rate.bounded.value_or(counters::sampled::Bounded());
    Roofline::Point point{.group = item.group,
                          .rate = bar.value,
                          .share = item.place.ns / total_ns,
                          .rate_span = {{bar.low, bar.high}},
                          .upper_bound = item.place.is_upper_bound()};
    for (const size_t level : levels) {
      const auto intensity = intensity_of(item.place, level).bounded;
      point.intensities.push_back(intensity ? std::optional(intensity->value) : std::nullopt);
      point.intensity_spans.push_back({intensity ? intensity->low : 0, intensity ? intensity->high : 0});
    }
    if (std::ranges::any_of(point.intensities, [](auto intensity) { return intensity > 0; })) {
      plot.points.push_back(std::move(point));
    } else if (plot.unplaced++ == 0) {
      plot.reason = !rate.bounded   ? rate.reason
                    : bar.value > 0 ? "no level of memory has both a ceiling and traffic"
                                    : "it does no arithmetic";
    }
  }
  return plot;
}

std::vector<SampledItem> place_kernels(const Selection& selection, const Model& model,
                                       const SampledTotals& totals, const Table& kernels) {
  std::vector<SampledItem> items;
  for (const Row& row : kernels.rows) {
    const auto work = totals.kernels.find(row.item);
    if (work == totals.kernels.end() || work->second.ns <= 0) continue;
    const int64_t dispatches = work->second.dispatches;
    SampledItem item{{row.item, std::get<int64_t>(row.cells[0].value), {}, dispatches},
                     model.place(work->second, totals.counted),
                     static_cast<double>(dispatches)};
    if (is_in_doubt(item.place)) item.settle_with = exact_command(selection.capture(), {row.item});
    items.push_back(std::move(item));
  }
  return items;
}

std::vector<SampledItem> place_ranges(const Model& model, const SampledTotals& totals) {
  std::vector<SampledItem> items;
  for (const auto& [label, work] : totals.ranges) {
    if (work.ns > 0) items.push_back({{label}, model.place(work, totals.counted), 1});
  }
  std::ranges::stable_sort(items, std::greater(), [](const SampledItem& item) { return item.place.ns; });
  for (size_t at = 0; at < items.size(); ++at) items[at].group.rank = static_cast<int64_t>(at);
  return items;
}

void take_out_tracing(const SampledTotals& totals, Report& report) {
  std::map<std::string, double> added;
  int64_t slowed = 0;
  for (const auto& [name, work] : totals.kernels) {
    if (work.slowed > 0) added[name] = work.tracing_ns / work.ns;
    slowed += work.slowed;
  }
  if (slowed == 0) return;
  take_tracing_out_of_shares(added, report);
  report.quality.push_back(
      {"slowed-by-tracing", slowed,
       "dispatches have so many short blocks that tracing lengthened them; an estimate of "
       "that time is taken out of rates and of the kernels' shares",
       false});
}

}  // namespace

bool is_sampled(const capture::Capture& capture) {
  return capture.row_count("sampled_counters") > 0 && capture.row_count("counters") == 0;
}

void add_sampled_roofline(const Selection& selection, const MetricOptions& options, Report& report) {
  explain_sampling(selection, report.quality);
  if (!is_sampled(selection.capture())) return;
  if (options.roofline_by_dispatch)
    fail("--sort dispatches: only some dispatches are sampled. Query the table sampled_counters for those.");
  const bool in_full = options.most_groups > 0;
  const Model model(selection, options);
  const SampledTotals totals = estimate_work(selection, model, in_full);
  const std::vector<SampledItem> kernels = place_kernels(selection, model, totals, *report.find("kernels"));
  explain_estimates(selection, model, totals, kernels, report.quality);
  if (kernels.empty()) return;
  take_out_tracing(totals, report);

  const auto add = [&](Table table, const char* id, const char* title) {
    table.id = id;
    table.title = title;
    table.shown_rows = in_full ? options.shown_rows : std::min(options.shown_rows, kSummaryRows);
    table.note =
        "≤ is an upper bound. Where the operations cannot be known, the share of a pipe that was busy is "
        "shown.";
    report.tables.push_back(std::move(table));
  };
  add(sampled_table(kernels, "kernel"), "roofline", "Roofline, sampled");
  if (const std::vector<SampledItem> ranges = place_ranges(model, totals); !ranges.empty())
    add(sampled_table(ranges, "range"), "sampled_ranges", "Roofline of ranges, sampled");
  std::erase_if(report.tables, [](const Table& table) { return table.id == "ceilings"; });
  report.tables.push_back(ceilings_table(model));
  const std::span shown(kernels.data(), std::min(kernels.size(), options.shown_rows));
  if (!in_full) return;
  const std::vector<size_t> levels = chosen_levels(model, options.memory_levels);
  report.roofline = picture(model, shown, levels);
  if (options.memory_levels.empty()) return;
  std::vector<std::string> names;
  names.reserve(levels.size());
  for (const size_t level : levels) names.push_back(model.roofs[level].name);
  report.facts.emplace_back("memory_levels", join(names, ","));
}

}  // namespace rafter::analysis
