#include "counters/sampled/attribution.h"

#include <cmath>

namespace rafter::counters::sampled {
namespace {

using Verdict = Alignment::Verdict;

// In a coarse burst, a dispatch needs this many samples.
constexpr int64_t kFewestSamples = 8;
// Part of a dispatch stands for the whole only if it is this long.
constexpr int64_t kShortestPartNs = 2'000'000;
// How far the clocks may be apart where a burst cannot tell.
constexpr int64_t kDoubtNs = 100'000;
constexpr double kMostChange = 0.25;

std::vector<double> overlaps(std::span<const Work> work) {
  std::vector<double> shares(work.size());
  for (size_t first = 0; first < work.size(); ++first) {
    if (!work[first].uses_sms()) continue;
    for (size_t other = first + 1; other < work.size() && work[other].start < work[first].end; ++other) {
      const auto ns = static_cast<double>(std::min(work[first].end, work[other].end) - work[other].start);
      if (!work[other].uses_sms() || ns <= 0) continue;
      for (const size_t at : {first, other})
        shares[at] = std::min(shares[at] + ns / static_cast<double>(work[at].ns()), 1.0);
    }
  }
  return shares;
}

// Widens the error bars to cover any clock error up to kDoubtNs. False if too little of the dispatch is then
// certain.
bool allow_for_doubt(const RunningSum& sum, int64_t start, int64_t end, PerQuantity<Bounded>& counts) {
  const PerQuantity<double> here = sum.between(start, end);
  PerQuantity<double> change{};
  for (const double part : {-1.0, -0.37, -0.13, -0.04, 0.04, 0.13, 0.37, 1.0}) {
    const auto shift = static_cast<int64_t>(part * kDoubtNs);
    const int64_t ns = sum.clip(end + shift) - sum.clip(start + shift);
    if (ns <= 0) return false;
    const PerQuantity<double> there = sum.between(start + shift, end + shift);
    const double scale = static_cast<double>(end - start) / static_cast<double>(ns);
    for (size_t at = 0; at < kQuantities; ++at)
      change[at] = std::max(change[at], std::abs(there[at] * scale - here[at]));
  }
  for (size_t at = 0; at < kQuantities; ++at) {
    counts[at].low = std::max(counts[at].low - change[at], 0.0);
    counts[at].high += change[at];
  }
  // A kernel may hardly use memory, or the pipes, and then that count is noise.
  const auto steady = [&](Quantity at) { return here[at] > 0 && change[at] <= kMostChange * here[at]; };
  return std::ranges::any_of(std::array{kL2Sectors, kFmaInstructions, kTensorCycles, kFp64Cycles}, steady);
}

}  // namespace

Verdict Attribution::add(const Burst& burst, std::span<const Work> all) {
  std::vector<Work> work;
  for (const Work& one : all) {
    if (one.start > burst.edges.back() + kReachNs) break;
    if (one.end > burst.edges.front() - kReachNs) work.push_back(one);
  }
  const RunningSum sum(burst);
  const auto [verdict, shift] = align(burst, sum, work, shift_ns_);
  if (verdict == Verdict::mismatched) return verdict;
  const bool fine = burst.interval_ns() <= kFineIntervalNs;
  if (fine) {
    shift_ns_ = shift;
    launch_traffic_.learn(burst);
  }

  std::vector<PerQuantity<Bounded>> shares = sharing_.divide(burst, sum, work, shift);
  const std::vector<double> overlap = overlaps(work);
  const int64_t shortest = fine ? 1 : kFewestSamples * burst.interval_ns();
  for (size_t index = 0; index < work.size(); ++index) {
    const Work& one = work[index];
    const int64_t start = sum.clip(one.start + shift);
    const int64_t end = sum.clip(one.end + shift);
    const bool whole = end - start == one.ns();
    if (one.kind != Work::Kind::kernel || end - start < std::max(shortest, whole ? 0 : kShortestPartNs))
      continue;
    if (verdict == Verdict::plausible && !allow_for_doubt(sum, start, end, shares[index])) continue;
    Bounded& sectors = shares[index][kL2Sectors];
    sectors.low = std::max(sectors.low - launch_traffic_.sectors(), 0.0);
    sectors.high += launch_traffic_.sectors();
    const double coverage = static_cast<double>(end - start) / static_cast<double>(one.ns());
    for (size_t at = 0; at < kQuantities; ++at) {
      if (burst.values[at].empty()) continue;
      const Observation seen{one.dispatch_id, static_cast<Quantity>(at), shares[index][at], coverage,
                             overlap[index]};
      if (whole) {
        sink_(seen);
      } else if (const auto [sofar, is_new] =
                     unfinished_.try_emplace({seen.dispatch_id, seen.quantity}, seen);
                 !is_new) {
        sofar->second.count += seen.count;
        sofar->second.coverage += coverage;
      }
    }
  }
  return verdict;
}

// The part of a dispatch that lay outside the bursts is assumed to work at the same rate as the rest. The
// error bar allows from zero to twice that rate.
void Attribution::finish() {
  for (auto& [key, seen] : unfinished_) {
    seen.coverage = std::min(seen.coverage, 1.0);
    const double unseen = (1 - seen.coverage) / seen.coverage;
    seen.count = {seen.count.value * (1 + unseen), seen.count.low, seen.count.high * (1 + 2 * unseen)};
    sink_(seen);
  }
  unfinished_.clear();
}

}  // namespace rafter::counters::sampled
