#include "counters/sampled/estimator.h"

#include <cmath>
#include <utility>

namespace rafter::counters::sampled {
namespace {

// Short kernels vary by about this much whatever they do.
constexpr double kJitterNs = 2'000;
constexpr double kAlike = 1.2;
constexpr ptrdiff_t kMostNeighbours = 64;
constexpr double kOverlapped = 0.1;
// The spread that is assumed until there are two dispatches to compare.
constexpr double kUnknownSpread = 0.05;
// Work that is borrowed from another site, or from another shape, may be off by these factors.
constexpr double kOtherSite = 2;
constexpr double kOtherShape = 4;

// What a count can be off by even where a kernel has its samples to itself: the idle GPU makes traffic
// of its own, and what reaches DRAM depends on what the kernels before left in the cache.
struct Noise {
  double share, count;
};
constexpr Noise kNoise[kQuantities] = {{0.05, 16'384}, {0.05, 65'536}, {0.03, 1'000}, {0.03, 100}, {0.01, 4},
                                       {0.01, 4},      {0.01, 4},      {0.01, 0},     {0.01, 128}, {0.01, 4}};
// Tensor cycles that are not matrix work can vary: exact counts of equal launches differ by up to a tenth.
constexpr Noise kStrayCycleNoise = {0.1, 4};

uint64_t group_key(uint64_t key, Quantity quantity, bool overlapped) {
  return mix(key, 2 * quantity + overlapped);
}

Bounded widened(Bounded count, double factor) {
  return {count.value, count.low / factor, count.high * factor};
}

// About Student's t for 95%, but for the very smallest samples.
double confidence_factor(double samples) { return 2 + 3 / std::max(samples - 1, 1.0); }

}  // namespace

int64_t duration_class(int64_t ns) {
  return std::lround(4 * std::log2(static_cast<double>(std::max<int64_t>(ns, 0)) + kJitterNs));
}

void Estimator::learn(const Site& site, int64_t ns, const Observation& seen) {
  for (const uint64_t key : {site.place, site.shape, site.kernel}) {
    Group& group = groups_[group_key(key, seen.quantity, seen.overlap > kOverlapped)];
    group.known.push_back({static_cast<double>(std::max<int64_t>(ns, 1)), seen.count, seen.coverage});
    group.sorted = false;
  }
}

std::optional<Estimator::Guess> Estimator::guess(uint64_t key, Quantity quantity, bool overlapped, double ns,
                                                 int64_t dispatches) {
  const auto found = groups_.find(group_key(key, quantity, overlapped));
  if (found == groups_.end()) return std::nullopt;
  std::vector<Known>& known = found->second.known;
  if (!std::exchange(found->second.sorted, true)) std::ranges::sort(known, {}, &Known::ns);

  // Takes the sampled dispatches of about this duration or, if there are none, those around the nearest
  // duration.
  const auto apart = [&](const Known& one) {
    return (std::max(one.ns, ns) + kJitterNs) / (std::min(one.ns, ns) + kJitterNs);
  };
  auto last = std::ranges::lower_bound(known, ns, {}, &Known::ns);
  auto first = last;
  double nearest = 0;
  while (last - first < std::min(kMostNeighbours, std::ssize(known))) {
    const bool down = last == known.end() || (first != known.begin() && apart(first[-1]) < apart(*last));
    const double distance = apart(down ? first[-1] : *last);
    if (first == last) nearest = distance;
    if (distance > (nearest <= kAlike ? kAlike : nearest * kAlike)) break;
    down ? --first : ++last;
  }
  const std::span<const Known> neighbours(first, last);
  const auto size = static_cast<double>(neighbours.size());

  Known mean{};
  for (const Known& one : neighbours)
    mean = {mean.ns + one.ns / size, mean.count + one.count * (1 / size),
            mean.coverage + one.coverage / size};
  double about_mean = 0, about_rate = 0;
  for (const Known& one : neighbours) {
    about_mean += std::pow(one.count.value - mean.count.value, 2);
    about_rate += std::pow(one.count.value - mean.count.value * one.ns / mean.ns, 2);
  }

  // A longer dispatch either does more work, or does the same work more slowly. Only samples of dispatches of
  // about its duration can tell which.
  const bool alike = nearest <= kAlike;
  const double longer = ns / mean.ns;
  const bool scales = alike ? size >= 4 && about_rate < about_mean / 2 : nearest > 1.5;
  Bounded count = mean.count * (scales ? longer : 1);
  if (!alike) {
    count.low = mean.count.low * std::min(longer, 1.0);
    count.high = mean.count.high * std::max(longer, 1.0);
  }
  const double spread =
      size > 1 ? confidence_factor(size) * std::sqrt((scales && alike ? about_rate : about_mean) / (size - 1))
               : 2 * kUnknownSpread * count.value;
  const double doubt = spread * std::sqrt(1 / size + 1 / static_cast<double>(dispatches));
  count.low = std::max(std::min(count.low, count.value - doubt), 0.0);
  count.high = std::max(count.high, count.value + doubt);
  return Guess{{count, alike ? mean.coverage : 0}, alike, mean.count.value};
}

std::optional<Estimate> Estimator::without_noise(const Site& site, double ns, int64_t dispatches,
                                                 Quantity quantity) {
  const std::pair<uint64_t, double> sources[] = {
      {site.place, 1}, {site.shape, kOtherSite}, {site.kernel, kOtherShape}};
  for (const auto& [key, factor] : sources) {
    const auto alone = guess(key, quantity, false, ns, dispatches);
    const auto crowded = alone && alone->alike ? std::nullopt : guess(key, quantity, true, ns, dispatches);
    if (!alone && !crowded) continue;
    Estimate best = (crowded && (crowded->alike || !alone) ? crowded : alone)->estimate;
    // Running beside other kernels slows a kernel down, but leaves its work the same.
    if (alone && crowded && crowded->alike)
      best.count.value = std::clamp(alone->usual_count, best.count.low, best.count.high);

    return factor > 1 ? Estimate{widened(best.count, factor), 0} : best;
  }
  return std::nullopt;
}

std::optional<Estimate> Estimator::estimate(const Site& site, double ns, int64_t dispatches,
                                            Quantity quantity) {
  std::optional<Estimate> best = without_noise(site, ns, dispatches, quantity);
  if (!best) return std::nullopt;
  Bounded& count = best->count;
  // A kernel that does none of this still gets a sliver of each sample that it shares.
  if (count.value < 0.5) count.value = 0;
  Noise noise = kNoise[quantity];
  if (quantity == kTensorCycles) {
    const auto fmas = without_noise(site, ns, dispatches, kFmaInstructions);
    if (fmas && !is_matrix_work(count.value, fmas->count.value)) noise = kStrayCycleNoise;
  }
  count.low = std::max(count.low - noise.share * count.value - noise.count, 0.0);
  // The upper end assumes that shared samples are wholly this kernel's, so it takes their noise too.
  count.high += noise.share * count.high + noise.count;
  return best;
}

}  // namespace rafter::counters::sampled
