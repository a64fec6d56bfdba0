#include "counters/sampled/sharing.h"

#include <cmath>

namespace rafter::counters::sampled {
namespace {

// The counters move a little outside the times that the trace gives.
constexpr int64_t kPaddingNs = 400;
// The padding gets little weight, because the counters seldom move in it.
constexpr double kEdgeWeight = 0.05;
// The length of a kernel's first phase and of its last.
constexpr int64_t kEdgePhaseNs = 500;
constexpr int kMostRounds = 200, kRoundsInHaste = 12;
// A split has settled when a round moves less than this share of the counts.
constexpr double kSettled = 1e-5;
// Lets a rate that was learnt as zero recover, and splits by time where nothing is known.
constexpr double kLeastRate = 1e-9;

template <class Visit>
void for_each_sample(const Burst& burst, const RunningSum& sum, int64_t start, int64_t end, Visit visit) {
  for (size_t at = sum.sample_at(start); at < burst.size() && burst.edges[at] < end; ++at) {
    const int64_t ns = std::min(end, burst.edges[at + 1]) - std::max(start, burst.edges[at]);
    if (ns > 0) visit(at, static_cast<double>(ns));
  }
}

// A copy across the bus moves a known number of bytes, through L2, to or from DRAM.
std::vector<double> copied(const Burst& burst, const RunningSum& sum, std::span<const Work> work,
                           int64_t shift, size_t quantity) {
  std::vector<double> counts(burst.size());
  for (const Work& copy : work) {
    const size_t dram = copy.kind == Work::Kind::to_device ? kDramWrite : kDramRead;
    if (copy.uses_sms() || copy.ns() <= 0 || (quantity != dram && quantity != kL2Sectors)) continue;
    const double rate = copy.bytes / (quantity == dram ? 1 : kSectorBytes) / static_cast<double>(copy.ns());
    for_each_sample(burst, sum, copy.start + shift, copy.end + shift,
                    [&](size_t at, double ns) { counts[at] += rate * ns; });
  }
  return counts;
}

// Work of one shape but of another duration does other work.
uint64_t kind_of(const Work& work) {
  return mix(work.shape, std::lround(std::log2(static_cast<double>(work.ns()) + 2000)));
}

}  // namespace

// Expectation-maximisation: split by the rates, take the rates from the split, and again.
void Sharing::split(std::span<Part> parts, std::span<const PerQuantity<double>> samples,
                    std::span<const int> crowd, std::span<Rate* const> phases) {
  PerQuantity<double> even;
  even.fill(1);
  std::vector<PerQuantity<double>> rates(phases.size(), even);
  for (int round = 0; round < kMostRounds; ++round, spare_work_ -= std::ssize(parts)) {
    std::vector<PerQuantity<double>> gained(phases.size());
    PerQuantity<double> moved{}, shared{};
    for (auto first = parts.begin(), last = first; first != parts.end(); first = last) {
      PerQuantity<double> scale{};
      for (; last != parts.end() && last->sample == first->sample; ++last) {
        for (size_t at = 0; at < kQuantities; ++at) scale[at] += rates[last->phase][at] * last->ns;
      }
      for (size_t at = 0; at < kQuantities; ++at) scale[at] = samples[first->sample][at] / scale[at];
      const double is_shared = crowd[first->sample] > 1;
      for (Part& part : std::span(first, last)) {
        for (size_t at = 0; at < kQuantities; ++at) {
          const double count = scale[at] * rates[part.phase][at] * part.ns;
          moved[at] += is_shared * std::abs(count - part.count[at]);
          shared[at] += is_shared * count;
          gained[part.phase][at] += part.count[at] = count;
        }
      }
    }
    for (size_t phase = 0; phase < phases.size(); ++phase) {
      const auto& [count, ns] = *phases[phase];
      for (size_t at = 0; at < kQuantities; ++at)
        rates[phase][at] = (count[at] + gained[phase][at]) / std::max(ns[at], 1.0) + kLeastRate;
    }
    const auto has_settled = [](double change, double all) { return change <= kSettled * all; };
    if (std::ranges::equal(moved, shared, has_settled) || (spare_work_ < 0 && round >= kRoundsInHaste))
      return;
  }
}

std::vector<PerQuantity<Bounded>> Sharing::divide(const Burst& burst, const RunningSum& sum,
                                                  std::span<const Work> work, int64_t shift_ns) {
  std::vector<Part> parts;
  std::vector<int> crowd(burst.size());
  std::unordered_map<uint64_t, size_t> phase_numbers;
  std::vector<Rate*> phases;
  const auto for_each_touched = [&](const Work& one, auto visit) {
    if (one.uses_sms())
      for_each_sample(burst, sum, one.start + shift_ns - kPaddingNs, one.end + shift_ns + kPaddingNs, visit);
  };
  for (size_t index = 0; index < work.size(); ++index) {
    const Work& one = work[index];
    if (!one.uses_sms()) continue;
    for_each_touched(one, [&](size_t at, double) { ++crowd[at]; });
    const int64_t start = one.start + shift_ns, end = one.busy_end() + shift_ns;
    const int64_t edge_ns = std::min(kEdgePhaseNs, (end - start) / 3);
    const int64_t cuts[] = {start - kPaddingNs, start + edge_ns, end - edge_ns,
                            one.end + shift_ns + kPaddingNs};
    for (size_t phase = 0; phase + 1 < std::size(cuts); ++phase) {
      const auto [number, is_new] = phase_numbers.try_emplace(mix(kind_of(one), phase), phases.size());
      if (is_new) phases.push_back(&learnt_[number->first]);
      const size_t numbered = number->second;
      for_each_sample(burst, sum, cuts[phase], cuts[phase + 1], [&](size_t at, double ns) {
        const int64_t busy = std::min({end, cuts[phase + 1], burst.edges[at + 1]}) -
                             std::max({start, cuts[phase], burst.edges[at]});
        parts.push_back(
            {at, index, numbered, kEdgeWeight * ns + static_cast<double>(std::max<int64_t>(busy, 0))});
      });
    }
  }
  std::ranges::stable_sort(parts, {}, &Part::sample);

  std::vector<PerQuantity<Bounded>> shares(work.size());
  std::vector<PerQuantity<double>> net(burst.size());
  for (size_t quantity = 0; quantity < kQuantities; ++quantity) {
    const std::vector<float>& values = burst.values[quantity];
    if (values.empty()) continue;
    const std::vector<double> copies = copied(burst, sum, work, shift_ns, quantity);
    for (size_t at = 0; at < burst.size(); ++at) net[at][quantity] = std::max(values[at] - copies[at], 0.0);
    for (const Part& part : parts) phases[part.phase]->ns[quantity] += part.ns;
    for (size_t index = 0; index < work.size(); ++index) {
      for_each_touched(work[index], [&](size_t at, double) {
        shares[index][quantity].high += values[at];
        // Where L2 has two partitions, a copy may be counted in both.
        if (crowd[at] == 1) shares[index][quantity].low += std::max(net[at][quantity] - copies[at], 0.0);
      });
    }
  }
  split(parts, net, crowd, phases);
  for (const Part& part : parts) {
    for (size_t at = 0; at < kQuantities; ++at) {
      shares[part.work][at].value += part.count[at];
      phases[part.phase]->count[at] += part.count[at];
    }
  }
  // Rounding must not take a count out of its bar.
  for (PerQuantity<Bounded>& share : shares) {
    for (Bounded& count : share) count.value = std::clamp(count.value, count.low, count.high);
  }
  return shares;
}

}  // namespace rafter::counters::sampled
