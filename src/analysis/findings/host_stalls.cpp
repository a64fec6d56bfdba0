#include "analysis/findings/host_stalls.h"

#include <algorithm>

#include "analysis/findings/gap_causes.h"
#include "analysis/findings/lines.h"
#include "analysis/replay/fix.h"
#include "base/text.h"

namespace rafter::analysis::findings {
namespace {

constexpr double kLeastStallShare = 0.05;
// Without steps, compiling is taken for start-up until this much of the device's work is done.
constexpr double kStartUpWork = 0.25;

struct HostStall {
  const char* rule;
  // Of host samples. Loading in the main process has none, and is told by its stack.
  std::optional<code::Doing> doing;
  // SQL for the names that PyTorch's profiler gives it, and for the API's calls.
  const char* ranges;
  const char* calls;
  const char* cause;
  const char* advice;
};

constexpr HostStall kLoadingInMain{"data-loading",
                                   {},
                                   "name LIKE 'enumerate(DataLoader)#_SingleProcess%'",
                                   nullptr,
                                   "the DataLoader loads batches in the main process",
                                   "Set num_workers."};
constexpr HostStall kLoadingInWorkers{
    "data-loading",
    code::Doing::dataloader,
    "name LIKE 'enumerate(DataLoader)#_MultiProcessing%'",
    nullptr,
    "the program waits for its DataLoader's workers",
    "Raise num_workers, set persistent_workers, or make each sample cheaper to load."};
constexpr HostStall kCollecting{
    "garbage-collection",      code::Doing::gc,
    "name = 'Python GC'",      nullptr,
    "Python collects garbage", "Call gc.freeze() after start-up, or raise gc.set_threshold()."};
constexpr HostStall kCompiling{
    "recompilation",
    code::Doing::compile,
    "(name LIKE '%compile_inner (dynamo_timed)%' OR name IN ('dynamo', 'entire_frame_compile'))",
    "name IN ('clBuildProgram', 'clCompileProgram', 'clLinkProgram')",
    "code is compiled",
    "Compile once: keep shapes and constants the same, or pass them as arguments."};

bool builds_program(std::string_view call) {
  return has_any(call, {"clbuildprogram", "clcompileprogram", "cllinkprogram"});
}

const HostStall* stall_of(const code::Stacks& stacks, const code::IdleShare& share) {
  using code::Doing;
  if (share.doing == Doing::queued || share.doing == Doing::wait || share.doing == Doing::launch)
    return nullptr;
  if (share.doing == Doing::call && builds_program(share.call)) return &kCompiling;
  for (const HostStall* stall : {&kCollecting, &kCompiling, &kLoadingInWorkers}) {
    if (share.doing == stall->doing) return stall;
  }
  return stacks.is_fetching_batch(share.stack) && share.doing != Doing::gil ? &kLoadingInMain : nullptr;
}

// The idle time of one cause.
struct StalledTime {
  code::LineWeights lines;
  replay::HostChange change;
  int64_t ns = 0;
  // By the gap's start.
  std::map<int64_t, int64_t> ns_of_gaps;
  code::IdleShare::Part longest{};
  bool is_from_rows = false;
  bool in_torch_compile = false;

  void add(code::StackIndex stack, const code::IdleShare::Part& part) {
    lines.add(stack, static_cast<double>(part.ns));
    ns += part.ns;
    ns_of_gaps[part.gap.start] += part.ns;
    if (part.ns > longest.ns) longest = part;
  }
};

bool stall_matters(const Activity& activity, const StalledTime& stalled) {
  return gaps_matter(activity, stalled.ns, std::ssize(stalled.ns_of_gaps), kLeastStallShare);
}

// Every program compiles at first. Only what comes after its first step is compiling again.
int64_t counted_from_ns(const Activity& activity, const HostStall& stall) {
  if (&stall != &kCompiling) return activity.run().start;
  if (activity.loop && activity.loop->source != steps::Source::part)
    return activity.loop->steps.front().end_ns;
  return activity.work(static_cast<size_t>(kStartUpWork * static_cast<double>(activity.gap_count()))).end;
}

bool is_in_torch_compile(const code::Stacks& stacks, code::StackIndex stack) {
  for (; stack != code::kNone; stack = stacks.caller(stack)) {
    if (has_any(stacks.frame(stack).file, {"torch/_dynamo/convert_frame"})) return true;
  }
  return false;
}

replay::HostChange without_samples_of(const HostStall& stall) {
  return {.samples = [doing = stall.doing](const code::Stacks& stacks, code::StackIndex stack,
                                           code::Doing sampled) {
    return doing ? sampled == doing : stacks.is_fetching_batch(stack);
  }};
}

StalledTime from_samples(const Activity& activity, const HostStall& stall) {
  const code::Stacks& stacks = activity.code.stacks;
  StalledTime stalled{code::LineWeights(stacks)};
  const int64_t from_ns = counted_from_ns(activity, stall);
  int64_t in_calls_ns = 0;
  if (!activity.code.idle_time) return stalled;
  // The shares of all devices are at hand, and show cheaply whether this one's are worth splitting again.
  const auto is_its_own = [&](const code::IdleShare& share) { return stall_of(stacks, share) == &stall; };
  if (std::ranges::none_of(activity.code.idle, is_its_own)) return stalled;
  const auto is_counted = [&](Interval gap) { return gap.start >= from_ns && activity.is_unexplained(gap); };
  for (const code::IdleShare& share : activity.code.idle_time->of_long_gaps(activity.device_id, is_counted)) {
    if (!is_its_own(share)) continue;
    for (const code::IdleShare::Part& part : share.parts) stalled.add(share.stack, part);
    if (share.doing == code::Doing::call) in_calls_ns += share.ns;
    stalled.in_torch_compile |= is_in_torch_compile(stacks, share.stack);
  }
  if (!stall_matters(activity, stalled)) return stalled;
  stalled.change = stall.calls && 2 * in_calls_ns > stalled.ns ? replay::HostChange{"calls", stall.calls}
                                                               : without_samples_of(stall);
  return stalled;
}

// From the time that the rows of `table` share with the gaps for which the host is to blame.
StalledTime from_rows(const Activity& activity, const HostStall& stall, const std::string& table,
                      const char* condition, const std::vector<Gap>& gaps) {
  StalledTime stalled{code::LineWeights(activity.code.stacks), {table, condition}};
  stalled.is_from_rows = true;
  stalled.in_torch_compile = table == "ranges";
  if (gaps.empty() || activity.selection.capture().row_count(table) == 0) return stalled;
  const std::string sql =
      fmt::format("SELECT start_ns, end_ns, {} FROM {} WHERE {} AND end_ns > start_ns AND {} ORDER BY 1",
                  table == "calls" ? "coalesce(stack_id, -1)" : "-1::BIGINT", table, condition,
                  activity.by_its_processes());
  // Rows lie inside one another, so each counts only from the end of those before it.
  int64_t counted_ns = counted_from_ns(activity, stall);
  activity.selection.database().scan(sql, [&](capture::IntegerChunk chunk) {
    for (size_t row = 0; row < chunk.rows; ++row) {
      const Interval time{std::max(chunk.columns[0][row], counted_ns), chunk.columns[1][row]};
      counted_ns = std::max(counted_ns, time.end);
      auto gap =
          std::ranges::upper_bound(gaps, time.start, {}, [](const Gap& each) { return each.time.end; });
      for (; gap != gaps.end() && gap->time.start < time.end; ++gap) {
        const int64_t ns =
            std::min(time.end, gap->time.start + gap->late_ns) - std::max(time.start, gap->time.start);
        if (ns > 0) stalled.add(activity.code.stacks.find(chunk.columns[2][row]), {gap->time, ns});
      }
    }
  });
  return stalled;
}

// Samples give lines, so they come first. A trace without them may still name the stall.
std::optional<StalledTime> find_stall(const Activity& activity, const HostStall& stall) {
  if (activity.gap_count() == 0) return {};
  if (StalledTime sampled = from_samples(activity, stall); stall_matters(activity, sampled)) return sampled;
  const bool has_ranges = activity.selection.capture().row_count("ranges") > 0;
  const bool has_calls = stall.calls && !activity.call_totals(builds_program).empty();
  if (!has_ranges && !has_calls) return {};
  std::vector<Gap> gaps = long_gaps(activity);
  int64_t idle_ns = 0;
  for (const Gap& gap : gaps) idle_ns += length(gap.time);
  if (!activity.matters(static_cast<double>(idle_ns), kLeastStallShare)) return {};
  const auto in_rows = [&](const char* table, const char* condition) -> std::optional<StalledTime> {
    // Ending the blame at the launches reads them all, so it is left until it could change the answer.
    if (!stall_matters(activity, from_rows(activity, stall, table, condition, gaps))) return {};
    end_blame_at_launch(activity, gaps);
    StalledTime stalled = from_rows(activity, stall, table, condition, gaps);
    return stall_matters(activity, stalled) ? std::optional(std::move(stalled)) : std::nullopt;
  };
  std::optional<StalledTime> stalled = in_rows("ranges", stall.ranges);
  if (!stalled && has_calls) return in_rows("calls", stall.calls);
  return stalled;
}

Findings judge_stall(Activity& activity, const HostStall& stall) {
  const std::optional<StalledTime> stalled = find_stall(activity, stall);
  if (!stalled) return {};
  // The rule for long gaps can leave out a cause's samples. Without samples it would name the same time
  // again, so it loses the gaps that are mostly this cause's.
  if (stalled->is_from_rows || activity.selection.capture().row_count("host_samples") == 0) {
    for (const auto& [start, ns] : stalled->ns_of_gaps) {
      const size_t at = activity.first_gap_ending_after(start);
      if (2 * ns >= length(activity.gap(at))) activity.explain(at);
    }
  }
  const bool compiles = &stall == &kCompiling;
  const double share_pct = 100.0 * static_cast<double>(stalled->ns) / static_cast<double>(activity.run_ns());
  const Interval longest = stalled->longest.gap;
  const int64_t margin = length(longest) / 10;
  Finding finding = activity.placed(
      {.message = fmt::format("{} idles for {:.0f}% of its run while {}{}.", activity.subject(), share_pct,
                              stall.cause, compiles ? " after start-up" : ""),
       .evidence = {{"state", stall.doing ? code::name_of(*stall.doing) : Value()},
                    {"gaps", std::ssize(stalled->ns_of_gaps)},
                    {"longest_ns", length(longest)},
                    {"of_run_pct", share_pct}},
       .gain_ns = stalled->ns,
       .advice = compiles && stalled->in_torch_compile ? "TORCH_LOGS=recompiles says what changed: keep it "
                                                         "the same, make it a tensor, or pass dynamic=True."
                                                       : stall.advice,
       .fix = replay::fixed_by({.host = {stalled->change}})},
      {longest.start - margin, longest.end + margin});
  return {at_line(std::move(finding), stalled->lines)};
}

}  // namespace

std::optional<IdleWording> word_stall(const code::Stacks& stacks, const code::IdleShare& share) {
  const HostStall* stall = stall_of(stacks, share);
  return stall ? std::optional(IdleWording{stall->cause, stall->advice}) : std::nullopt;
}

bool is_reported_stall(const Activity& activity, const code::IdleShare& share) {
  const HostStall* stall = stall_of(activity.code.stacks, share);
  return stall && activity.has_finding(stall->rule);
}

Findings data_loading(Activity& activity) {
  Findings found = judge_stall(activity, kLoadingInMain);
  std::ranges::move(judge_stall(activity, kLoadingInWorkers), std::back_inserter(found));
  return found;
}

Findings garbage_collection(Activity& activity) { return judge_stall(activity, kCollecting); }

Findings recompilation(Activity& activity) { return judge_stall(activity, kCompiling); }

}  // namespace rafter::analysis::findings
