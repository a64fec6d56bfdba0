#include "counters/sampled/alignment.h"

#include <cmath>

namespace rafter::counters::sampled {
namespace {

using Verdict = Alignment::Verdict;

constexpr int64_t kUsualShiftNs = 200'000;
constexpr int64_t kCoarseStepNs = 2'000;
constexpr int64_t kFineStepNs = 250;
// This many pieces of work have enough starts and ends for a fit. More would only take longer.
constexpr size_t kFittedWork = 192;
constexpr size_t kPeaks = 8;
// The best shift must remove this much of the misfit beside it, or stand this far above most others.
constexpr double kConvincing = 0.3;
constexpr double kAboveRipples = 5;
constexpr double kLeastHeight = 1e-3;
constexpr double kMostUnexplained = 0.05;
constexpr int64_t kMarginNs = 3'000;

// Models the samples as an even rate during each piece of work, and none between.
class Fit {
 public:
  Fit(const Burst& burst, const RunningSum& sum, std::span<const Work> work, int64_t expected_ns)
      : sum_(sum), from_(burst.edges.front()), to_(burst.edges.back()) {
    // Concurrent work is cut where any of it starts or ends.
    std::vector<std::pair<int64_t, int>> changes;
    size_t inside = 0;
    for (const Work& one : work) {
      if (!one.uses_sms()) continue;
      changes.insert(changes.end(), {{one.start, 1}, {one.busy_end(), -1}});
      if (one.start + expected_ns > from_ && ++inside == kFittedWork) to_ = sum.clip(one.start + expected_ns);
    }
    std::ranges::sort(changes);
    int running = 0;
    for (size_t at = 0; at + 1 < changes.size(); ++at) {
      running += changes[at].second;
      if (running > 0) pieces_.emplace_back(changes[at].first, changes[at + 1].first);
    }
    weigh(burst);
  }

  // From 0 to 1: the share of the samples' sum of squares that the model explains.
  double at(int64_t shift) const {
    double explained = 0;
    const auto ends = [](const auto& piece) { return piece.second; };
    for (auto piece = std::ranges::upper_bound(pieces_, from_ - shift, {}, ends);
         piece != pieces_.end() && piece->first + shift < to_; ++piece) {
      const int64_t start = std::max(piece->first + shift, from_);
      const int64_t end = std::min(piece->second + shift, to_);
      if (end <= start) continue;
      const PerQuantity<double> counts = sum_.between(start, end);
      double square = 0;
      for (size_t quantity = 0; quantity < kQuantities; ++quantity)
        square += weights_[quantity] * counts[quantity] * counts[quantity];
      explained += square / static_cast<double>(end - start);
    }
    return explained;
  }

 private:
  // Every quantity that varies gets the same weight, except DRAM writes, which the cache delays.
  void weigh(const Burst& burst) {
    double used = 0;
    for (size_t quantity = 0; quantity < kQuantities; ++quantity) {
      const std::vector<float>& values = burst.values[quantity];
      double squares = 0;
      for (size_t at = 0; at < values.size() && burst.edges[at] < to_; ++at)
        squares += std::pow(values[at], 2) / static_cast<double>(burst.edges[at + 1] - burst.edges[at]);
      if (squares == 0 || quantity == kDramWrite) continue;
      weights_[quantity] = 1 / squares;
      ++used;
    }
    for (double& weight : weights_) weight /= std::max(used, 1.0);
  }

  const RunningSum& sum_;
  int64_t from_, to_;
  std::vector<std::pair<int64_t, int64_t>> pieces_;
  PerQuantity<double> weights_{};
};

// Many short kernels fit the samples fairly well at any shift. So a shift is judged by how much better it
// fits than the shifts `aside_ns` to either side.
Alignment search(const Fit& fit, int64_t expected_ns, int64_t reach_ns, int64_t aside_ns) {
  std::vector<double> fits;
  for (int64_t away = -reach_ns - aside_ns; away <= reach_ns + aside_ns; away += kCoarseStepNs)
    fits.push_back(fit.at(expected_ns + away));
  const auto merit = [](double height, int64_t away) {
    return height / (1 + 0.1 * std::abs(static_cast<double>(away)) / kUsualShiftNs);
  };
  const auto aside = static_cast<size_t>(aside_ns / kCoarseStepNs);
  std::vector<std::pair<double, int64_t>> peaks;
  std::vector<double> ripples;
  for (size_t at = aside; at + aside < fits.size(); ++at) {
    const double height = fits[at] - (fits[at - aside] + fits[at + aside]) / 2;
    const int64_t away = static_cast<int64_t>(at - aside) * kCoarseStepNs - reach_ns;
    peaks.emplace_back(merit(height, away), away);
    ripples.push_back(std::abs(height));
  }
  std::ranges::sort(peaks, std::greater());
  std::ranges::sort(ripples);

  // The coarse steps may pass nearer to the top of a false peak than to that of the true one.
  peaks.resize(kPeaks);
  peaks.emplace_back(0, 0);
  struct {
    double explained, height;
    int64_t away;
  } best{};
  for (const auto& [rough, centre] : peaks) {
    std::pair<double, int64_t> top{-1, 0};
    for (int64_t away = centre - kCoarseStepNs / 2; away <= centre + kCoarseStepNs / 2; away += kFineStepNs)
      top = std::max(top, {fit.at(expected_ns + away), away});
    const int64_t shift = expected_ns + top.second;
    const double height = top.first - (fit.at(shift - aside_ns) + fit.at(shift + aside_ns)) / 2;
    if (merit(height, top.second) > merit(best.height, best.away)) best = {top.first, height, top.second};
  }
  const bool tall = best.height > kConvincing * (1 - best.explained + best.height);
  const bool lone = best.height > kAboveRipples * ripples[ripples.size() * 9 / 10];
  const int64_t distance = std::abs(best.away);
  const bool believable = tall || (lone && distance <= kUsualShiftNs) || distance <= kCoarseStepNs;
  return believable && best.height > kLeastHeight ? Alignment{Verdict::confirmed, expected_ns + best.away}
                                                  : Alignment{Verdict::plausible, expected_ns};
}

bool explains_activity(const Burst& burst, const RunningSum& sum, std::span<const Work> work, int64_t shift) {
  const auto* sign = std::ranges::find_if(kSignsOfWork, [&](Quantity one) { return sum.total()[one] > 0; });
  if (sign == std::end(kSignsOfWork)) return burst.values[kSmActiveNs].empty() && sum.total()[kL2Sectors] > 0;

  const int64_t margin = kMarginNs + burst.interval_ns();
  double explained = 0;
  int64_t reached = INT64_MIN;
  for (const Work& one : work) {
    const int64_t end = one.end + shift + margin;
    if (!one.uses_sms() || end <= reached) continue;
    explained += sum.between(std::max(one.start + shift - margin, reached), end)[*sign];
    reached = end;
  }
  return explained >= (1 - kMostUnexplained) * sum.total()[*sign];
}

}  // namespace

Alignment align(const Burst& burst, const RunningSum& sum, std::span<const Work> work, int64_t expected_ns) {
  const Fit fit(burst, sum, work, expected_ns);
  const int64_t aside_ns =
      3 * std::clamp<int64_t>(burst.interval_ns() / kCoarseStepNs, 1, 64) * kCoarseStepNs;
  Alignment found{Verdict::mismatched, expected_ns};
  for (const int64_t reach_ns : {kUsualShiftNs, kWidestShiftNs}) {
    const Alignment tried = search(fit, expected_ns, reach_ns, aside_ns);
    if (!explains_activity(burst, sum, work, tried.shift_ns)) continue;
    found = tried;
    if (found.verdict == Verdict::confirmed) break;
  }
  return found;
}

}  // namespace rafter::counters::sampled
