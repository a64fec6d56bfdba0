#include "analysis/findings/activity.h"

#include <algorithm>

#include "analysis/device_time.h"
#include "analysis/ranges/range_label.h"
#include "base/text.h"

namespace rafter::analysis::findings {
namespace {

constexpr double kLeastGainNs = 1e6;

Interval extent(const std::vector<Interval>& sorted) {
  return sorted.empty() ? Interval{} : Interval{sorted.front().start, sorted.back().end};
}

int64_t idlest_of_the_busy(Timeline& timeline) {
  int64_t chosen = timeline.devices.begin()->first;
  if (timeline.devices.size() == 1) return chosen;
  int64_t most_work = 0;
  for (auto& [id, device] : timeline.devices) most_work = std::max(most_work, device.kernels.length());
  int64_t most_idle = -1;
  for (auto& [id, device] : timeline.devices) {
    const int64_t work = device.kernels.length();
    const int64_t idle = length(extent(device.kernels.intervals())) - work;
    if (2 * work < most_work || idle <= most_idle) continue;
    most_idle = idle;
    chosen = id;
  }
  return chosen;
}

}  // namespace

Activity::Activity(const Selection& chosen, Timeline& timeline, const code::CodeProfile& profile,
                   const steps::Steps& all_steps, const Report& tables)
    : selection(chosen),
      code(profile),
      report(tables),
      device_id(idlest_of_the_busy(timeline)),
      device(timeline.devices.at(device_id)),
      loop(all_steps.on_device(device_id)),
      one_of_several_(timeline.devices.size() > 1),
      busy_(&device.kernels.intervals()) {
  const std::vector<Interval>& kernels = *busy_;
  if (const std::vector<Interval>& transfers = device.transfers.intervals(); !transfers.empty()) {
    merged_.reserve(kernels.size() + transfers.size());
    auto kernel = kernels.begin();
    for (const Interval& transfer : transfers) {
      for (; kernel != kernels.end() && kernel->start < transfer.start; ++kernel) merged_.add(*kernel);
      merged_.add(transfer);
    }
    for (; kernel != kernels.end(); ++kernel) merged_.add(*kernel);
    busy_ = &merged_.intervals();
  }
  explained_.resize(busy_->empty() ? 0 : busy_->size() - 1);
  run_ = extent(kernels.empty() ? *busy_ : kernels);
  run_ns_ = length(run_);
  span_ns_ = length(extent(*busy_));
  leave_out_start_up();
  leave_out_ending();
  leave_out_pauses();
}

void Activity::leave_out_start_up() {
  if (!loop || loop->steady_from_ns >= run_.end) return;
  const auto first = std::ranges::upper_bound(*busy_, loop->steady_from_ns, {}, &Interval::end);
  if (first == busy_->begin() && first->start >= loop->steady_from_ns) return;
  // The gap after the last work of warm-up belongs to the first steady step, unless it began before that.
  const bool keeps_gap = first != busy_->begin() && first[-1].end == loop->steady_from_ns;
  steady_from_ns_ = keeps_gap ? loop->steady_from_ns : std::max(first->start, loop->steady_from_ns);
  for (size_t at = 0; at < gap_count() && gap(at).start < steady_from_ns_; ++at) explain(at);
  run_.start = std::max(run_.start, steady_from_ns_);
  run_ns_ = length(run_);
  span_ns_ = busy_->back().end - steady_from_ns_;
}

// A last look at the result loads kernels of its own, which takes as long as many steps.
void Activity::leave_out_ending() {
  if (!loop || loop->unlisted > 0 || loop->source == steps::Source::part || loop->steps.empty()) return;
  const steps::Step& last = loop->steps.back();
  const auto after = std::ranges::upper_bound(*busy_, last.end_ns, {}, &Interval::end);
  int64_t busy_ns = 0;
  for (auto work = after; work != busy_->end(); ++work) busy_ns += length(*work);
  if (after == busy_->begin() || busy_ns > last.ns()) return;
  for (size_t at = after - busy_->begin() - 1; at < gap_count(); ++at) explain(at);
}

std::string Activity::after_start_up() const {
  return steady_from_ns_ == INT64_MIN ? "true" : fmt::format("start_ns >= {}", steady_from_ns_);
}

void Activity::leave_out_pauses() {
  IntervalSet recorded = recorded_time(selection, device_id);
  const std::vector<Interval>& windows = recorded.intervals();
  for (size_t next = 1; next < windows.size(); ++next) {
    for (size_t at = first_gap_ending_after(windows[next - 1].end);
         at < gap_count() && gap(at).start < windows[next].start; ++at) {
      span_ns_ -= unexplained_ns(at);
      if (in_run(gap(at))) run_ns_ -= unexplained_ns(at);
      explain(at);
    }
  }
}

size_t Activity::first_gap_ending_after(int64_t time_ns) const {
  const size_t next_work = std::ranges::upper_bound(*busy_, time_ns, {}, &Interval::start) - busy_->begin();
  return next_work == 0 ? 0 : next_work - 1;
}

bool Activity::is_unexplained(Interval time) const {
  const size_t at = first_gap_ending_after(time.start);
  return at < gap_count() && unexplained_ns(at) > 0 && in_run(time);
}

bool Activity::matters(double gain_ns, double share) const {
  return gain_ns >= kLeastGainNs && gain_ns >= share * run_ns_;
}

bool Activity::has_finding(std::string_view rule) const {
  return std::ranges::count(report.findings, rule, &Finding::rule) > 0;
}

std::vector<TableRow> Activity::call_totals(const std::function<bool(std::string_view)>& wanted) const {
  std::vector<TableRow> rows = TableRow::all(report, "calls");
  std::erase_if(rows, [&](const TableRow& row) { return !wanted(row.text("name")); });
  return rows;
}

std::vector<Activity::Call> Activity::calls(const std::vector<TableRow>& totals) const {
  std::vector<Call> found;
  if (totals.empty()) return found;
  std::vector<std::string> names;
  names.reserve(totals.size());
  for (const TableRow& row : totals) names.push_back(capture::quote(row.text("name")));
  const std::string sql = fmt::format(
      "SELECT start_ns, end_ns, list_position([{0}], name)::BIGINT - 1, coalesce(range_id, -1), "
      "coalesce(stack_id, -1) FROM calls "
      "WHERE name IN ({0}) AND end_ns > {1} AND start_ns < {2} AND {3}",
      join(names, ", "), run_.start, run_.end, by_its_processes());
  selection.database().scan(sql, [&](capture::IntegerChunk chunk) {
    const auto& columns = chunk.columns;
    for (size_t row = 0; row < chunk.rows; ++row)
      found.push_back({{columns[0][row], columns[1][row]},
                       static_cast<size_t>(columns[2][row]),
                       columns[3][row],
                       code.stacks.find(columns[4][row])});
  });
  const auto start = [](const Call& call) { return call.time.start; };
  if (!std::ranges::is_sorted(found, {}, start)) std::ranges::sort(found, {}, start);
  return found;
}

std::string Activity::range_name(int64_t range_id) const {
  if (range_id < 0) return "";
  const capture::Result range = selection.database().query(
      fmt::format("SELECT {} FROM ranges WHERE range_id = {} LIMIT 1", kRangeLabel, range_id));
  return range.rows.empty() ? "" : range.rows[0].text(0);
}

std::string Activity::on_device() const {
  return device_id == Timeline::kUnknownDevice ? "device_id IS NULL"
                                               : fmt::format("device_id = {}", device_id);
}

std::string Activity::by_its_processes() const {
  if (selection.capture().row_count("processes") <= 1) return "true";
  if (!processes_.empty()) return processes_;
  std::vector<std::string> ids;
  const std::string sql = fmt::format(
      "SELECT DISTINCT process_id::VARCHAR FROM selected_dispatches WHERE process_id IS NOT NULL AND {}",
      on_device());
  for (const capture::Row& row : selection.database().query(sql).rows) ids.push_back(row.text(0));
  return processes_ = ids.empty() ? "true" : fmt::format("process_id IN ({})", join(ids, ", "));
}

std::string Activity::subject() const {
  return one_of_several_ && device_id != Timeline::kUnknownDevice ? fmt::format("Device {}", device_id)
                                                                  : "The device";
}

int64_t Activity::origin_ns() const {
  const std::string& from = selection.filters().from;
  return selection.start_ns() - (from.empty() ? 0 : parse_duration_ns(from, "--from"));
}

Finding Activity::placed(Finding finding, Interval example) const {
  const int64_t origin = origin_ns();
  std::erase_if(finding.evidence, [](const auto& piece) { return piece.second == Value(); });
  if (device_id != Timeline::kUnknownDevice) finding.evidence.emplace_back("device_id", device_id);
  finding.evidence.emplace_back("from_ns", std::max(example.start, origin) - origin);
  finding.evidence.emplace_back("to_ns", example.end - origin);
  return finding;
}

}  // namespace rafter::analysis::findings
