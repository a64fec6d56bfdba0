#include "analysis/steps/steps.h"

#include <algorithm>
#include <cmath>

#include "analysis/device_time.h"
#include "analysis/steps/budget.h"
#include "analysis/steps/contents.h"
#include "analysis/steps/found_loop.h"
#include "analysis/steps/loop_stages.h"
#include "analysis/steps/pauses.h"
#include "analysis/steps/phases.h"
#include "analysis/true_timeline.h"
#include "base/quantile.h"

namespace rafter::analysis::steps {
namespace {

// The first steps are warm-up for as long as they take this many times the median of the later ones.
constexpr double kSlowWarmUp = 1.25;
// A longer slow start is part of the program's speed. So warm-up is at most a tenth of the steps, or this
// many.
constexpr size_t kMostWarmUpSteps = 5;
// Compilers and graph capture may strike again after a fast step, in the first few and at many times its
// length.
constexpr size_t kStepsThatMayCompile = 3;
constexpr double kCompiling = 3;
constexpr ptrdiff_t kFewestInWindow = 3;

// Whether the passes of a loop are whole steps, and not the layers, micro-batches or parameters of the one
// step that is marked.
bool has_whole_steps(const Launches& launches, const Cuts& loop, const Cut& marked) {
  if (loop.all.empty() || loop.source != Source::loop) return false;
  const Cut& middle = loop.all[loop.all.size() / 2];
  const Contents pass(launches, middle.first, middle.end);
  if (pass.has_backward) return pass.has_optimizer;
  return (pass.has_optimizer || pass.readbacks > 0) &&
         !Contents(launches, marked.first, marked.end).has_backward;
}

Cuts cuts_of(const Launches& launches, const std::vector<Markers>& kinds, bool is_chosen) {
  const auto optimizer = std::ranges::find(kinds, Source::optimizer, &Markers::source);
  Cuts cuts;
  for (const Markers& kind : kinds) {
    if (is_chosen && kind.source != Source::named) break;
    Cuts next = cut_at(kind, launches);
    // One range may hold a whole loop, as where a program never calls the profiler's step().
    if (cuts.all.empty() || next.all.size() > 1) cuts = std::move(next);
    if (cuts.all.size() > 1) break;
  }
  // A server's range is always one batch.
  if (!is_chosen && (cuts.all.empty() || (cuts.all.size() == 1 && cuts.source != Source::server))) {
    Cuts loop = find_loop(launches);
    if (cuts.all.empty() || has_whole_steps(launches, loop, cuts.all[0])) cuts = std::move(loop);
  }
  if (!cuts.all.empty()) find_phases(cuts, launches, optimizer == kinds.end() ? nullptr : &*optimizer);
  return cuts;
}

std::optional<Phase> main_phase(const Loop& loop) {
  std::map<Phase, int64_t> counts;
  for (const Step& step : loop.steps) counts[step.phase] += step.number >= 0 ? step.weight : 0;
  if (counts[Phase::prefill] > counts[Phase::decode]) return Phase::prefill;
  for (const Phase phase : {Phase::training, Phase::decode, Phase::step, Phase::evaluation}) {
    if (counts[phase] > 0) return phase;
  }
  return {};
}

void mark_warm_up(Loop& loop, bool has_start) {
  std::vector<Step*> own;
  for (Step& step : loop.steps) {
    if (step.phase == loop.phase) own.push_back(&step);
  }
  // Later windows may differ for other reasons, so the first is judged by itself if it has enough steps.
  const int64_t window = own[0]->window;
  if (std::ranges::count(own, window, &Step::window) >= kFewestInWindow)
    std::erase_if(own, [&](const Step* step) { return step->window != window; });
  std::vector<double> later;
  for (size_t at = own.size() / 2; at < own.size(); ++at) later.push_back(static_cast<double>(own[at]->ns()));
  const double usual_ns = median_of(std::move(later));
  const auto ratio = [&](size_t at) { return static_cast<double>(own[at]->ns()) / usual_ns; };
  const size_t most =
      std::min({std::max(kMostWarmUpSteps, own.size() / 10), own.size() / 2, loop.unbroken_steps / 2});
  // A first step that is not seen from its start counts only if it is just like the others.
  const bool is_seen_whole = loop.source < Source::loop && has_start;
  size_t count = most > 0 && own[0] == loop.steps.data() && !is_seen_whole &&
                 (ratio(0) < 0.9 || ratio(0) > 1.1 || own[0]->kernels != own[1]->kernels);
  for (size_t at = 0; at < std::min(most, kStepsThatMayCompile); ++at) {
    if (ratio(at) > kCompiling && (at == 0 || ratio(0) > kSlowWarmUp)) count = at + 1;
  }
  while (count < most && ratio(count) > kSlowWarmUp) ++count;
  // A program's first prefill also loads its kernels. A server has long been warm.
  const Step* last = count > 0 ? own[count - 1] : nullptr;
  if (!last && loop.source != Source::server && own[0] != loop.steps.data() &&
      loop.steps[0].phase != Phase::evaluation)
    last = loop.steps.data();
  loop.steady_from_ns = last ? last->end_ns : loop.steps[0].start_ns;
  for (Step& step : loop.steps) step.warmup = last && &step <= last;
}

// Start-up runs few kernels. Many before a loop that nobody marked are another part of the program.
bool follows_other_work(const Cuts& cuts, const Launches& launches) {
  if (4 * cuts.all[0].first <= launches.all.size()) return false;
  int64_t before_ns = 0;
  int64_t all_ns = 0;
  for (size_t at = 0; at < launches.all.size(); ++at) {
    const Launch& launch = launches.all[at];
    if (launches.symbol(launch).is_kernel()) all_ns += launch.end_ns - launch.start_ns;
    if (at + 1 == cuts.all[0].first) before_ns = all_ns;
  }
  // A compiler that tunes the loop's own kernels runs them often, in a time that is nearly all the host's.
  const Cut& last = cuts.all.back();
  const bool is_tuning =
      20 * before_ns < launches.all[cuts.all[0].first].start_ns - launches.all[0].start_ns &&
      Contents(launches, 0, cuts.all[0].first).share_of_time_in(Contents(launches, last.first, last.end)) >
          0.5;
  return 4 * before_ns > all_ns && !is_tuning;
}

}  // namespace

void narrow(const Selection& selection, Loop& loop) {
  const Filters& filters = selection.filters();
  Interval time{filters.from.empty() ? INT64_MIN : selection.start_ns(),
                filters.to.empty() ? INT64_MAX : selection.end_ns()};
  // The steps that are only counted are taken to be evenly spread over the rest of the run.
  const int64_t listed_until_ns = loop.steps.back().end_ns;
  if (time.end < loop.last_kernel_end_ns && loop.unlisted > 0) {
    loop.unlisted = time.end <= listed_until_ns
                        ? 0
                        : std::llround(static_cast<double>(loop.unlisted) *
                                       static_cast<double>(time.end - listed_until_ns) /
                                       static_cast<double>(loop.last_kernel_end_ns - listed_until_ns));
  }
  std::erase_if(loop.steps,
                [&](const Step& step) { return step.start_ns < time.start || step.end_ns > time.end; });

  if (!selection.narrows_work()) return;
  const capture::Row chosen = selection.database()
                                  .query(
                                      "SELECT min(start_ns), max(start_ns) FROM selected_dispatches WHERE "
                                      "coalesce(process_id, -1) = " +
                                      std::to_string(loop.process_id))
                                  .rows[0];
  time = {chosen.integer(0).value_or(INT64_MAX), chosen.integer(1).value_or(INT64_MIN)};
  std::erase_if(loop.steps,
                [&](const Step& step) { return step.end_ns <= time.start || step.start_ns > time.end; });
}

std::optional<FoundLoop> loop_in(const Selection& selection, const Launches& launches,
                                 const std::vector<Markers>& markers, const std::vector<Interval>& windows) {
  Cuts cuts = cuts_of(launches, markers, !selection.filters().step.empty());
  if (cuts.all.empty()) return {};
  mark_pauses(windows, launches, cuts);
  split_off_waits(launches, cuts);
  FoundLoop found{place_on_device(cuts, launches), cuts.host_start_ns.has_value(),
                  cuts.source == Source::loop && follows_other_work(cuts, launches)};
  std::erase_if(found.loop.steps,
                [](const Step& step) { return step.number < 0 && step.kernels == 0 && step.ns() == 0; });
  return found;
}

bool find_steady_steps(FoundLoop& found) {
  const std::optional<Phase> phase = main_phase(found.loop);
  if (!phase) return false;
  found.loop.phase = *phase;
  if (found.loop.source != Source::part) mark_warm_up(found.loop, found.has_start);
  if (found.follows_other_work) found.loop.steady_from_ns = INT64_MIN;
  return true;
}

Steps steps_without_work(const Selection& selection) {
  if (!ran_at_own_pace(selection))
    return {.why_none = "the capture does not show the program at its own pace"};
  return {.why_none = "no work ran on a device", .why_no_budget = why_work_is_missing(selection)};
}

const char* why_no_loop(const Selection& selection, bool has_cuts) {
  if (has_cuts) return "none lies wholly in the time that was recorded and chosen";
  return selection.filters().step.empty()
             ? "nothing marks them, and no sequence of kernels repeats through most of the run"
             : "what --step names does not divide the work";
}

void order_by_rank(const Selection& selection, Steps& found) {
  if (found.loops.empty()) return;
  found.why_none.clear();
  std::map<int64_t, int64_t> ranks;
  selection.database().for_each_row(
      "SELECT process_id, rank FROM processes WHERE process_id + rank IS NOT NULL",
      [&](capture::Row& row) { ranks[*row.integer(0)] = *row.integer(1); });
  for (Loop& loop : found.loops) {
    if (ranks.contains(loop.process_id)) loop.rank = ranks[loop.process_id];
  }
  std::ranges::stable_sort(found.loops, {}, [](const Loop& loop) { return loop.rank.value_or(INT64_MAX); });
}

Steps find_steps(const Selection& selection, std::optional<int64_t> only_process) {
  std::map<int64_t, std::vector<Markers>> markers = read_markers(selection, only_process);
  if (!only_process && !has_named(markers)) require_no_named_steps(selection);
  Steps found = steps_without_work(selection);
  if (!ran_at_own_pace(selection)) return found;
  IntervalSet recorded = recorded_time(selection);
  const std::vector<Interval> windows =
      selection.capture().row_count("windows") > 0 ? recorded.intervals() : std::vector<Interval>();

  for (const auto& [process, launches] : read_launches(selection, only_process)) {
    std::optional<FoundLoop> own = loop_in(selection, launches, markers[process], windows);
    found.why_none = why_no_loop(selection, own.has_value());
    if (!own || !find_steady_steps(*own)) continue;
    own->loop.process_id = process;
    narrow(selection, own->loop);
    if (own->loop.steady_count() > 0) found.loops.push_back(std::move(own->loop));
  }
  order_by_rank(selection, found);
  return found;
}

}  // namespace rafter::analysis::steps
