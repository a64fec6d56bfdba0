#include "analysis/full_report.h"

#include "analysis/counters/metric_tables.h"
#include "analysis/counters/plausibility.h"
#include "analysis/estimates/sampled_roofline.h"
#include "analysis/findings/findings.h"
#include "analysis/hang/hang.h"
#include "analysis/imported_metrics.h"
#include "analysis/kernel_lines/kernel_lines.h"
#include "analysis/listings.h"
#include "analysis/long_run/long_report.h"
#include "analysis/long_run/long_run.h"
#include "analysis/ranks/job_report.h"
#include "analysis/replay/gains.h"
#include "analysis/roofline/declared_roofline.h"
#include "analysis/roofline/roofline.h"
#include "analysis/steps/step_tables.h"
#include "analysis/summary.h"
#include "analysis/tracing_time.h"
#include "analysis/undisturbed.h"

namespace rafter::analysis {

namespace {

// A chip without definitions has none of the panels asked for. It gets its raw counters, and a warning.
counters::Choice choose_or_fall_back(const Measurement& measurement) {
  std::vector<std::string> words = measurement.options.blocks;
  counters::Choice choice = counters::choose(measurement.architecture, words);
  if (choice.unknown.empty()) return choice;
  if (measurement.architecture.known || measurement.frame.counter_names().empty()) {
    counters::fail_for_unknown(measurement.architecture, "-b", choice.unknown[0]);
  }
  words.emplace_back("counters");
  return counters::choose(measurement.architecture, words);
}

Report judged(const Selection& selection, Measurement* measurement, size_t shown_rows, Report report) {
  const std::vector<kernel_lines::SampledKernel> sampled = kernel_lines::sampled_kernels(selection);
  kernel_lines::add_tables(selection, sampled, shown_rows, report);
  add_imported_metrics(selection, shown_rows, report);
  add_kernel_findings(selection, measurement, sampled, report);
  return report;
}

Report measured_report(const Selection& selection, const counters::Library& library,
                       const MetricOptions& options, steps::Steps& all_steps,
                       std::optional<LongReport>& long_run) {
  Report report = report_heading(selection);
  const bool has_metrics = needs_metrics(selection.capture(), library, options);
  if (add_report_of_summaries(selection, options.shown_rows, report)) {
    std::ranges::move(steps::step_tables_of_first_rank(selection), std::back_inserter(report.tables));
    if (!has_metrics) return report;
  } else if (!has_metrics && is_long(selection)) {
    long_run.emplace(selection).summarise(options.shown_rows, all_steps, report);
  } else {
    summarise(selection, options.shown_rows, all_steps, report);
  }
  add_declared_roofline(selection, options.shown_rows, report);
  add_sampled_roofline(selection, options, report);
  const capture::Capture& capture = selection.capture();
  if (only_counted(capture)) {
    std::erase_if(report.tables, [](const Table& table) { return table.id == "devices"; });
  }

  if (!has_metrics) return judged(selection, nullptr, options.shown_rows, std::move(report));

  Measurement measurement(selection, *report.find("kernels"), library, options);
  take_tracing_out_of_shares(measurement.frame.added_by_tracing(), report);
  const counters::Choice choice = choose_or_fall_back(measurement);
  if (choice.dispatches) report.tables.push_back(dispatch_list(selection, options.shown_rows));
  if (choice.system) report.tables.push_back(system_information(selection.capture(), options));
  if (measurement.frame.size() == 0) return judged(selection, nullptr, options.shown_rows, std::move(report));

  report.facts.emplace_back("arch", measurement.architecture.name);
  report.facts.emplace_back("normalisation", options.normalisation);
  report.facts.emplace_back("average", options.average == counters::Average::plain ? "plain" : "weighted");
  report.metrics = metric_tables(measurement, choice, report.quality);
  if (measurement.architecture.known && !is_sampled(capture))
    add_roofline(measurement, choice.roofline, report);
  check_dispatches(measurement, report.quality);
  return judged(selection, &measurement, options.shown_rows, std::move(report));
}

}  // namespace

bool needs_metrics(const capture::Capture& capture, const counters::Library& library,
                   const MetricOptions& options) {
  return capture.row_count("counters") > 0 || !options.blocks.empty() || library.has_custom();
}

Report full_report(const Selection& selection, const counters::Library& library, const MetricOptions& options,
                   const std::vector<std::string>& what_if) {
  steps::Steps all_steps;
  std::optional<LongReport> long_run;
  Report report = measured_report(selection, library, options, all_steps, long_run);
  replay::add_gains(selection, all_steps, what_if, report);
  steps::note_cost_of_tracing(report);
  if (long_run) long_run->mark_estimates(report);
  // The capture shows all its events again.
  long_run.reset();
  hang::add_kept_report(selection, options.shown_rows, report);
  return report;
}

}  // namespace rafter::analysis
