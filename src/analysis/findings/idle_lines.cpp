#include "analysis/findings/idle_lines.h"

#include <cmath>
#include <set>
#include <utility>

#include "analysis/findings/gap_causes.h"
#include "analysis/findings/host_stalls.h"
#include "analysis/findings/idle_wording.h"
#include "analysis/findings/lines.h"
#include "analysis/findings/names.h"
#include "analysis/replay/fix.h"

namespace rafter::analysis::findings {
namespace {

using code::Doing;
using code::IdleShare;
using Shares = std::vector<const IdleShare*>;

// A cause with a line can be mended at once, so it is worth naming sooner than one without.
constexpr double kLeastShareOfLine = 0.05;
// A cause is start-up if nearly all of its time has passed before this much of the device's work.
constexpr double kNearlyAll = 0.9;
constexpr double kEarlyWork = 0.25;
constexpr size_t kFewestGapsForStartUp = 20;
constexpr size_t kMostGapsOfOneOff = 4;

// The wait for work that has been asked for is the driver's, and so is the time that a copy takes to start.
bool is_hosts_fault(const IdleShare& share) {
  return share.doing != Doing::queued && share.doing != Doing::wait &&
         !(share.doing == Doing::launch && is_copy(share.call));
}

bool is_early(const Activity& activity, int64_t time_ns) {
  return activity.gap_count() >= kFewestGapsForStartUp &&
         static_cast<double>(activity.first_gap_ending_after(time_ns)) <=
             kEarlyWork * static_cast<double>(activity.gap_count());
}

// Shares that one finding would name.
struct Cause {
  Shares shares;
  int64_t ns = 0;
  // By the gap's start.
  std::map<int64_t, IdleShare::Part> parts;

  void add(const IdleShare& share) {
    shares.push_back(&share);
    ns += share.ns;
    for (const IdleShare::Part& part : share.parts)
      parts.try_emplace(part.gap.start, IdleShare::Part{part.gap, 0}).first->second.ns += part.ns;
  }

  int64_t nearly_over_at() const {
    int64_t so_far = 0;
    for (const auto& [start, part] : parts) {
      if (static_cast<double>(so_far += part.ns) >= kNearlyAll * static_cast<double>(ns)) return part.gap.end;
    }
    return INT64_MAX;
  }

  // The largest share of the kind that has most time.
  const IdleShare& typical() const {
    std::map<std::pair<Doing, std::string_view>, int64_t> kinds;
    for (const IdleShare* share : shares) kinds[{share->doing, share->call}] += share->ns;
    const auto kind = code::heaviest(kinds);
    return **std::ranges::max_element(shares, {}, [&](const IdleShare* share) {
      return share->doing == kind.first && share->call == kind.second ? share->ns : 0;
    });
  }
};

// Takes the causes that matter out of `shares`. An empty key is in no cause.
std::vector<Cause> take_causes(Shares& shares, const std::function<std::string(const IdleShare&)>& key_of,
                               const std::function<bool(const Cause&)>& matters) {
  std::map<std::string, Cause> causes;
  for (const IdleShare* share : std::exchange(shares, {})) causes[key_of(*share)].add(*share);
  std::vector<Cause> taken;
  for (auto& [key, cause] : causes) {
    if (!key.empty() && matters(cause)) {
      taken.push_back(std::move(cause));
    } else {
      shares.insert(shares.end(), cause.shares.begin(), cause.shares.end());
    }
  }
  return taken;
}

// The host no longer does these things at these lines, also where the device was still busy meanwhile.
// What it does there for less than a gap that counts is the cost of launching, which stays.
replay::Fix without_cause(const code::Stacks& stacks, const Cause& cause) {
  // Samples are too few to tell these three apart at every call.
  const auto kind = [](Doing doing) {
    return doing == Doing::python || doing == Doing::native ? Doing::host : doing;
  };
  std::set<std::pair<code::LineIndex, Doing>> gone;
  for (const IdleShare* share : cause.shares) gone.emplace(stacks.line_of(share->stack), kind(share->doing));
  return {.host = {{.activity =
                        [gone, kind](code::LineIndex line, Doing doing) {
                          return gone.contains({line, kind(doing)});
                        },
                    .shortest_ns = kShortGapNs}}};
}

Finding describe(const Activity& activity, const Cause& cause, const IdleWording& wording,
                 bool is_scattered) {
  const IdleShare& typical = cause.typical();
  const IdleShare::Part longest =
      std::ranges::max_element(cause.parts, {}, [](const auto& entry) { return entry.second.ns; })->second;
  const double share_pct = 100.0 * static_cast<double>(cause.ns) / static_cast<double>(activity.run_ns());
  // A range around the gap says something of this cause only if the cause fills most of it.
  const std::string range =
      is_scattered || 2 * longest.ns < length(longest.gap) ? "" : range_around(activity, longest.gap);
  code::LineWeights lines(activity.code.stacks);
  for (const IdleShare* share : cause.shares) lines.add(share->stack, static_cast<double>(share->ns));
  const int64_t margin = length(longest.gap) / 10;
  return at_line(
      activity.placed({.message = fmt::format("{} idles for {:.0f}% of its run while {}{}.",
                                              activity.subject(), share_pct, wording.cause,
                                              range.empty() ? "" : ", in the range " + quoted(range)),
                       .evidence = {{"state", is_scattered ? Value() : code::name_of(typical.doing)},
                                    {"call", is_scattered ? Value() : known(typical.call)},
                                    {"range", known(range)},
                                    {"gaps", std::ssize(cause.parts)},
                                    {"longest_ns", length(longest.gap)},
                                    {"of_run_pct", share_pct}},
                       .gain_ns = cause.ns,
                       .advice = wording.advice,
                       .fix = replay::fixed_by(is_scattered ? replay::Fix{.unknown = kNoOneFix}
                                                            : without_cause(activity.code.stacks, cause))},
                      {longest.gap.start - margin, longest.gap.end + margin}),
      lines);
}

// Start-up has many causes and one answer, so it gets one finding and leaves the room to the others.
Finding describe_start_up(const Activity& activity, const std::vector<Cause>& causes) {
  Cause all;
  for (const Cause& cause : causes) {
    for (const IdleShare* share : cause.shares) all.add(*share);
  }
  int64_t end_ns = all.nearly_over_at();
  for (const Cause& cause : causes) {
    if (activity.matters(static_cast<double>(cause.ns), kLeastShareOfLine / 10))
      end_ns = std::max(end_ns, cause.nearly_over_at());
  }
  const IdleShare& typical = all.typical();
  const IdleWording most = word_cause(activity.code, typical);
  int64_t alike_ns = 0;
  for (const IdleShare* share : all.shares) alike_ns += share->doing == typical.doing ? share->ns : 0;
  const bool is_mixed = static_cast<double>(alike_ns) < kNearlyAll * static_cast<double>(all.ns);
  const double seconds = std::ceil(static_cast<double>(end_ns - activity.origin_ns()) / 1e6) / 1e3;
  const double work_pct = std::ceil(100.0 * static_cast<double>(activity.first_gap_ending_after(end_ns)) /
                                    static_cast<double>(activity.gap_count()));
  return describe(activity, all,
                  {is_mixed ? most.cause + ", among other things" : most.cause,
                   fmt::format("Nearly all of it is in the first {:.0f}% of the device's work. If that is "
                               "start-up, --from {:.3f}s leaves it out.",
                               work_pct, seconds)},
                  false);
}

// Libraries load and choose their kernels when a stack first launches. This takes those parts out of
// `shares`.
std::vector<IdleShare> take_first_launches(const Activity& activity, std::vector<IdleShare>& shares) {
  std::vector<IdleShare> taken;
  for (IdleShare& share : shares) {
    if (!is_hosts_fault(share) || !is_preparation(activity.code, share)) continue;
    IdleShare first{share.stack, share.doing, share.call};
    std::erase_if(share.parts, [&](const IdleShare::Part& part) {
      if (!activity.code.idle_time->ends_in_first_launch(part.gap) || !is_early(activity, part.gap.end))
        return false;
      first.parts.push_back(part);
      first.ns += part.ns;
      return true;
    });
    share.ns -= first.ns;
    if (first.ns > 0) taken.push_back(std::move(first));
  }
  return taken;
}

}  // namespace

Findings idle_gaps_by_line(const Activity& activity) {
  std::vector<IdleShare> all = activity.code.idle_time->of_long_gaps(activity.device_id, [&](Interval gap) {
    return length(gap) >= kShortGapNs && activity.is_unexplained(gap);
  });
  const std::vector<IdleShare> first_launches = take_first_launches(activity, all);
  Shares rest;
  for (const IdleShare& share : all) {
    if (share.ns > 0 && is_hosts_fault(share) && !is_reported_stall(activity, share)) rest.push_back(&share);
  }
  const code::Stacks& stacks = activity.code.stacks;
  const auto by_kind = [&](const IdleShare& share) {
    return general_cause(stacks, share).value_or(IdleWording{}).cause;
  };
  const auto by_line = [&](const IdleShare& share) {
    const code::LineIndex line = stacks.line_of(share.stack);
    return line == code::kNone ? "" : std::to_string(line);
  };
  const auto by_function = [&](const IdleShare& share) {
    const code::LineIndex line = stacks.line_of(share.stack);
    return fmt::format(
        "{} {}", code::name_of(share.doing),
        line == code::kNone ? share.call : stacks.line(line).file_label + " " + stacks.line(line).function);
  };

  const auto is_start_up = [&](const Cause& cause) {
    // Anything else that keeps coming back is a phase of the program, and has its own cure.
    const bool could_be =
        cause.parts.size() <= kMostGapsOfOneOff || is_preparation(activity.code, cause.typical());
    return could_be && is_early(activity, cause.nearly_over_at());
  };
  std::vector<Cause> early = take_causes(
      rest, [&](const IdleShare& share) { return by_kind(share) + " " + by_line(share); }, is_start_up);
  for (const IdleShare& share : first_launches) early.emplace_back().add(share);
  int64_t early_ns = 0;
  for (const Cause& cause : early) early_ns += cause.ns;
  Findings found;
  if (gaps_matter(activity, early_ns, 1, kLeastShareOfLine))
    found.emplace_back(describe_start_up(activity, early)).no_step_gain =
        "it is start-up, and not part of every step";

  // A long start-up must not make the causes after it look small.
  const double after_start_up = 1 - static_cast<double>(early_ns) / static_cast<double>(activity.run_ns());
  const auto is_over = [&](double share) {
    return [&, share](const Cause& cause) {
      return gaps_matter(activity, cause.ns, std::ssize(cause.parts), share * after_start_up);
    };
  };
  const auto judge = [&](const auto& key_of, double least_share) {
    for (const Cause& cause : take_causes(rest, key_of, is_over(least_share)))
      found.push_back(describe(activity, cause, word_cause(activity.code, cause.typical()), false));
  };
  judge(by_kind, kLeastShareOfLine);
  judge(by_line, kLeastShareOfLine);
  judge(by_function, kLeastGapShare);
  for (const Cause& cause : take_causes(
           rest, [](const IdleShare&) { return "all"; }, is_over(kLeastScatteredShare)))
    found.push_back(describe(activity, cause,
                             {"the host works at many lines",
                              "Start with those that have most idle time in the table of source lines."},
                             true));
  return found;
}

}  // namespace rafter::analysis::findings
