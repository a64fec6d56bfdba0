// Holds what is estimated from real samples against Nsight Compute's exact counts, and prints the figures.
#include <gtest/gtest.h>

#include <cmath>
#include <map>

#include "../../programs/sampled_run.h"
#include "counters/sampled/estimator.h"
#include "counters/sampled/scheduler.h"

namespace rafter::counters::sampled {
namespace {

using Verdict = Alignment::Verdict;

constexpr Quantity kRecorded[] = {kDramRead, kDramWrite, kL2Sectors, kFmaInstructions, kTensorCycles};
constexpr int64_t kSampleNs = 2'000;

const SampledRun& recording() {
  static const SampledRun run = SampledRun::read(RAFTER_FIXTURES "/sampling/transformer.txt.gz");
  return run;
}

struct Score {
  // Shares of the GPU time whose kernel is near its exact count, and of the kernels whose error bar holds it.
  // Both are of the kernels that have an estimate.
  PerQuantity<double> near{}, held{};
  double estimated = 0;
  std::map<Verdict, int> bursts;
};

uint64_t launch_of(const SampledRun::Kernel& kernel) {
  uint64_t launch = 0;
  for (const int size : kernel.grid_and_block) launch = mix(launch, size);
  return launch;
}

Burst cut(const SampledRun& run, size_t first, int64_t clock_error_ns) {
  Burst burst;
  const size_t last = std::min<size_t>(first + kBurstSamples, run.samples.size());
  for (size_t at = first; at <= last; ++at) burst.edges.push_back(run.edges[at] + clock_error_ns);
  for (size_t at = first; at < last; ++at) {
    for (size_t column = 0; column < std::size(kRecorded); ++column)
      burst.values[kRecorded[column]].push_back(static_cast<float>(run.samples[at][column]));
  }
  return burst;
}

void compare(const SampledRun& run, const std::vector<Site>& sites, Estimator& estimator, Score& score) {
  for (size_t column = 0; column < std::size(kRecorded); ++column) {
    const Quantity quantity = kRecorded[column];
    struct Totals {
      Bounded count;
      double exact = 0, ns = 0;
    };
    std::map<size_t, Totals> kernels;
    double all_ns = 0, estimated_ns = 0;
    for (size_t at = 0; at < run.kernels.size(); ++at) {
      const SampledRun::Kernel& kernel = run.kernels[at];
      const auto ns = static_cast<double>(kernel.end - kernel.start);
      all_ns += ns;
      // As if the run went on for long, which gives the narrowest error bars.
      const auto estimate = estimator.estimate(sites[at], ns, 1'000'000, quantity);
      if (!estimate) continue;
      Totals& totals = kernels[kernel.name];
      totals = {totals.count + estimate->count, totals.exact + kernel.exact[column], totals.ns + ns};
      estimated_ns += ns;
    }
    const double tolerance = quantity == kTensorCycles ? 0.10 : 0.05;
    for (const auto& [name, of] : kernels) {
      if (std::abs(of.count.value - of.exact) <= tolerance * of.exact + 0.5)
        score.near[quantity] += of.ns / estimated_ns;
      if (of.count.low <= of.exact && of.exact <= of.count.high)
        score.held[quantity] += 1.0 / std::size(kernels);
    }
    score.estimated = estimated_ns / all_ns;
  }
}

// Takes a burst from every `stride` samples.
Score measure(const SampledRun& run, size_t first, size_t stride, int64_t clock_error_ns = 0) {
  std::vector<Work> work;
  std::vector<Site> sites;
  std::map<int, uint64_t> previous;
  for (const SampledRun::Kernel& kernel : run.kernels) {
    sites.push_back(Site::after(previous[kernel.queue], kernel.name, launch_of(kernel)));
    previous[kernel.queue] = sites.back().shape;
    work.push_back({kernel.start, kernel.end, Work::Kind::kernel, sites.back().shape, std::ssize(work)});
  }
  Estimator estimator;
  Attribution attribution([&](const Observation& seen) {
    estimator.learn(sites[seen.dispatch_id], work[seen.dispatch_id].ns(), seen);
  });
  Score score;
  for (; first < run.samples.size(); first += stride)
    ++score.bursts[attribution.add(cut(run, first, clock_error_ns), work)];
  attribution.finish();
  compare(run, sites, estimator, score);
  return score;
}

Score printed(const char* title, const Score& score) {
  std::printf("%s: %.0f%% of the time has an estimate\n", title, 100 * score.estimated);
  for (const Quantity quantity : kRecorded) {
    std::printf("  %-17s near for %3.0f%% of that time, inside the error bar for %3.0f%% of the kernels\n",
                kQuantityNames[quantity].data(), 100 * score.near[quantity], 100 * score.held[quantity]);
  }
  return score;
}

void expect_at_least(const Score& score, double near, double held) {
  for (const Quantity quantity : {kL2Sectors, kFmaInstructions, kTensorCycles}) {
    EXPECT_GE(score.near[quantity], near) << kQuantityNames[quantity];
    EXPECT_GE(score.held[quantity], held) << kQuantityNames[quantity];
  }
}

// Moves each kernel, with its samples, to where `place` says, by whole samples. Counts that meet add up.
SampledRun rearranged(const std::function<int64_t(size_t, const SampledRun&)>& place) {
  const SampledRun& real = recording();
  SampledRun run;
  const auto sample_at = [&](int64_t ns) {
    return std::ranges::upper_bound(real.edges, ns) - real.edges.begin() - 1;
  };
  ptrdiff_t taken = 0;
  for (size_t at = 0; at < real.kernels.size(); ++at) {
    SampledRun::Kernel kernel = real.kernels[at];
    const ptrdiff_t first = sample_at(kernel.start - 400);
    const ptrdiff_t last = sample_at(kernel.end + 400);
    const int64_t lead = kernel.start - real.edges[first];
    // Two kernels that shared a sample in the real run stay together.
    const int64_t wanted =
        first < taken ? run.kernels.back().end + kernel.start - real.kernels[at - 1].end - kSampleNs / 2
                      : place(at, run);
    const ptrdiff_t to = std::max<int64_t>(wanted - lead + kSampleNs - 1, 0) / kSampleNs;
    run.samples.resize(std::max<size_t>(run.samples.size(), to + last - first + 1));
    for (ptrdiff_t sample = std::max(first, taken); sample <= last; ++sample) {
      for (size_t column = 0; column < std::size(kRecorded); ++column)
        run.samples[to + sample - first][column] += real.samples[sample][column];
    }
    taken = last + 1;
    kernel.end += to * kSampleNs + lead - kernel.start;
    kernel.start = to * kSampleNs + lead;
    run.kernels.push_back(kernel);
  }
  while (run.edges.size() <= run.samples.size()) run.edges.push_back(run.edges.back() + kSampleNs);
  return run;
}

SampledRun back_to_back() {
  return rearranged([](size_t at, const SampledRun& run) { return at ? run.kernels.back().end + 200 : 0; });
}

// The run, and the same again on another stream, `samples` later.
SampledRun doubled(SampledRun run, size_t samples, bool traced) {
  const SampledRun once = run;
  for (size_t at = 0; at + samples < run.samples.size(); ++at) {
    for (size_t column = 0; column < std::size(kRecorded); ++column)
      run.samples[at + samples][column] += once.samples[at][column];
  }
  for (SampledRun::Kernel kernel : once.kernels) {
    kernel = {kernel.start + run.edges[samples],
              kernel.end + run.edges[samples],
              kernel.name,
              kernel.grid_and_block,
              kernel.exact,
              1};
    if (traced && kernel.end < run.edges.back()) run.kernels.push_back(kernel);
  }
  std::ranges::sort(run.kernels, {}, &SampledRun::Kernel::start);
  return run;
}

TEST(Transformer, SampledThroughout) {
  const Score score = printed("Every step", measure(recording(), 0, kBurstSamples));
  EXPECT_EQ(score.estimated, 1);
  expect_at_least(score, 0.9, 0.9);
}

TEST(Transformer, BurstsCoverEachPlaceAboutOnce) {
  const Score score = printed("Two fifths of the run", measure(recording(), 0, 8'000));
  EXPECT_GT(score.estimated, 0.99);
  expect_at_least(score, 0.9, 0.9);
}

TEST(Transformer, OneBurstLeavesKernelsOutButKeepsItsErrorBars) {
  const Score score = printed("One burst", measure(recording(), 1'000, SIZE_MAX / 2));
  EXPECT_LT(score.estimated, 0.9);
  expect_at_least(score, 0.9, 0.9);
}

TEST(Transformer, ClocksThatDisagreeAreFitted) {
  for (const int64_t error_ns : {-37'300, 1'100, 1'234'567}) {
    Score score = measure(recording(), 0, kBurstSamples, error_ns);
    EXPECT_EQ(score.bursts[Verdict::mismatched], 0);
    expect_at_least(score, 0.9, 0.9);
  }
}

TEST(Transformer, ClocksTooFarApartGiveNoEstimates) {
  EXPECT_EQ(measure(recording(), 0, kBurstSamples, 5'300'000).estimated, 0);
}

TEST(Transformer, BackToBackAsInAGraph) {
  const Score score = printed("Back to back", measure(back_to_back(), 0, kBurstSamples, 20'000));
  EXPECT_EQ(score.estimated, 1);
  expect_at_least(score, 0.9, 0.9);
}

TEST(Transformer, ErrorBarsAllowForLaunchesThatMakeMuchL2Traffic) {
  const SampledRun run = SampledRun::read(RAFTER_FIXTURES "/sampling/heavy_launches.txt.gz");
  const Score score = printed("Heavy launches", measure(run, 0, kBurstSamples));
  EXPECT_EQ(score.estimated, 1);
  expect_at_least(score, 0.6, 0.95);
}

TEST(Transformer, TwoStreams) {
  const SampledRun run = doubled(back_to_back(), 217, true);
  expect_at_least(printed("Two streams", measure(run, 0, kBurstSamples)), 0.7, 0.95);
}

TEST(Transformer, AnotherProcessSpoilsTheBursts) {
  EXPECT_EQ(measure(doubled(recording(), 217, false), 0, kBurstSamples).estimated, 0);
}

// Each of these takes 1 to 3 µs and follows the last at once, so nearly every sample is shared.
TEST(ShortKernels, AreToldApartInAGraph) {
  const SampledRun run = SampledRun::read(RAFTER_FIXTURES "/sampling/short_kernels.txt.gz");
  std::vector<Work> work;
  for (const SampledRun::Kernel& kernel : run.kernels)
    work.push_back({kernel.start, kernel.end, Work::Kind::kernel, kernel.name, std::ssize(work)});
  PerQuantity<Bounded> seen[3];
  SampledRun::Counts known[3] = {};
  Attribution attribution([&](const Observation& one) {
    const SampledRun::Kernel& kernel = run.kernels[one.dispatch_id];
    const auto column = std::ranges::find(kRecorded, one.quantity) - kRecorded;
    seen[kernel.name][one.quantity] += one.count;
    known[kernel.name][column] += kernel.exact[column];
  });
  ASSERT_EQ(attribution.add(cut(run, 0, 0), work), Verdict::confirmed);

  double written = 0, owed = 0;
  for (size_t name = 0; name < 3; ++name) {
    const auto [reads, writes, sectors, fmas, cycles] = known[name];
    EXPECT_NEAR(seen[name][kFmaInstructions].value, fmas, 0.15 * fmas) << run.names[name];
    EXPECT_NEAR(seen[name][kDramRead].value, reads, 0.01 * (reads + writes)) << run.names[name];
    const Bounded& bar = seen[name][kDramWrite];
    EXPECT_TRUE(bar.low <= writes && writes <= bar.high) << run.names[name];
    written += bar.value;
    owed += writes;
  }
  // L2 holds a kernel's last writes until a later kernel pushes them out, so only the sum is known.
  EXPECT_NEAR(written, owed, 0.01 * owed);
}

}  // namespace
}  // namespace rafter::counters::sampled
