// Attribution, estimation and scheduling on made-up GPUs, whose work is known.
#include <gtest/gtest.h>

#include <cmath>
#include <set>

#include "counters/sampled/scheduler.h"

namespace rafter::counters::sampled {
namespace {

constexpr int64_t kUs = 1'000, kMs = 1'000'000, kSecond = 1'000'000'000;

Burst idle_burst(int64_t interval_ns) {
  Burst burst;
  for (int64_t at = 0; at <= kBurstSamples; ++at) burst.edges.push_back(at * interval_ns);
  for (const Quantity quantity : {kFmaInstructions, kDramWrite}) burst.values[quantity].resize(kBurstSamples);
  return burst;
}

void spread(Burst& burst, Quantity quantity, const Work& work, double count) {
  for (size_t at = 0; at < burst.size(); ++at) {
    const int64_t ns = std::min(work.end, burst.edges[at + 1]) - std::max(work.start, burst.edges[at]);
    if (ns > 0)
      burst.values[quantity][at] +=
          static_cast<float>(count * static_cast<double>(ns) / static_cast<double>(work.ns()));
  }
}

std::map<int64_t, Observation> attribute(const Burst& burst, const std::vector<Work>& work,
                                         Quantity quantity) {
  std::map<int64_t, Observation> all;
  Attribution attribution([&](const Observation& seen) {
    if (seen.quantity == quantity) all.emplace(seen.dispatch_id, seen);
  });
  attribution.add(burst, work);
  attribution.finish();
  return all;
}

TEST(Attribution, KernelsShorterThanASampleAreToldApart) {
  Burst burst = idle_burst(2 * kUs);
  std::vector<Work> work;
  for (int64_t id = 0, start = 10 * kUs; id < 1500; ++id, start += 1'700 + id * id % 7 * 300) {
    work.push_back({start, start + 900, Work::Kind::kernel, static_cast<uint64_t>(id % 2), id});
    spread(burst, kFmaInstructions, work.back(), id % 2 ? 9000 : 1000);
  }
  Bounded means[2];
  for (const auto& [id, seen] : attribute(burst, work, kFmaInstructions))
    means[id % 2] += seen.count * (1.0 / 750);
  EXPECT_NEAR(means[0].value, 1000, 200);
  EXPECT_NEAR(means[1].value, 9000, 200);
  EXPECT_TRUE(means[0].low <= 1000 && 1000 <= means[0].high);
}

TEST(Attribution, ACopyAlongsideIsTakenOut) {
  Burst burst = idle_burst(2 * kUs);
  const std::vector<Work> work = {{kMs, 5 * kMs, Work::Kind::to_device, 1, 0, 200e6},
                                  {2 * kMs, 3 * kMs, Work::Kind::kernel, 2, 7}};
  spread(burst, kDramWrite, work[0], 200e6);
  spread(burst, kDramWrite, work[1], 30e6);
  spread(burst, kFmaInstructions, work[1], 1e6);
  EXPECT_NEAR(attribute(burst, work, kDramWrite).at(7).count.value, 30e6, 1e4);
  EXPECT_NEAR(attribute(burst, work, kFmaInstructions).at(7).count.value, 1e6, 1);
}

TEST(Attribution, KernelsThatAlwaysRunTogetherGetBarsThatHoldEitherSplit) {
  Burst burst = idle_burst(2 * kUs);
  const std::vector<Work> work = {{kMs, 2 * kMs, Work::Kind::kernel, 1, 1},
                                  {kMs, 2 * kMs, Work::Kind::kernel, 2, 2}};
  spread(burst, kFmaInstructions, work[0], 1e6);
  const Observation seen = attribute(burst, work, kFmaInstructions).at(2);
  EXPECT_EQ(seen.count.low, 0);
  EXPECT_NEAR(seen.count.high, 1e6, 1);
  EXPECT_EQ(seen.overlap, 1);
}

TEST(Attribution, AKernelLongerThanTheBurstIsExtrapolated) {
  Burst burst = idle_burst(kMs);
  const std::vector<Work> work = {{-kSecond, 11 * kSecond, Work::Kind::kernel, 1, 1}};
  spread(burst, kFmaInstructions, work[0], 12e9);
  const Observation seen = attribute(burst, work, kFmaInstructions).at(1);
  EXPECT_NEAR(seen.count.value, 12e9, 1e5);
  EXPECT_NEAR(seen.count.low, 3e9, 1e6);
  EXPECT_DOUBLE_EQ(seen.coverage, 0.25);
}

TEST(Attribution, CountersThatStayAtZeroAreNotBelieved) {
  EXPECT_TRUE(
      attribute(idle_burst(2 * kUs), {{kMs, 2 * kMs, Work::Kind::kernel, 1, 1}}, kFmaInstructions).empty());
}

void teach(Estimator& estimator, const Site& site, int64_t ns, double count) {
  estimator.learn(site, ns, {0, kFmaInstructions, {count, count, count}, 1, 0});
}

TEST(Estimator, OneShapeDoesDifferentWorkAtDifferentSites) {
  Estimator estimator;
  const Site forward = Site::after(1, 5, 5), backward = Site::after(2, 5, 5), unseen = Site::after(3, 5, 5);
  for (int times = 0; times < 9; ++times) teach(estimator, forward, 5 * kUs, 1e6);
  teach(estimator, backward, 5 * kUs, 2e6);
  EXPECT_DOUBLE_EQ(estimator.estimate(forward, 5 * kUs, 100, kFmaInstructions)->count.value, 1e6);
  EXPECT_DOUBLE_EQ(estimator.estimate(backward, 5 * kUs, 100, kFmaInstructions)->count.value, 2e6);
  const Estimate borrowed = *estimator.estimate(unseen, 5 * kUs, 100, kFmaInstructions);
  EXPECT_TRUE(borrowed.coverage == 0 && borrowed.count.low < 1e6 && borrowed.count.high > 2e6);
  EXPECT_FALSE(estimator.estimate(Site::after(1, 6, 5), 5 * kUs, 100, kFmaInstructions));
}

// A ResNet on an H100: a copy without arithmetic was shown with a rate of up to 17 GFLOP/s.
TEST(Estimator, ASliverOfAnInstructionIsNone) {
  Estimator estimator;
  const Site site = Site::after(1, 5, 5);
  teach(estimator, site, 4 * kUs, 3e-4);
  const Bounded count = estimator.estimate(site, 4 * kUs, 100, kFmaInstructions)->count;
  EXPECT_TRUE(count.value == 0 && count.low == 0 && count.high > 1);
}

TEST(Estimator, AnUnseenDurationMayBeMoreWorkOrTheSameWorkSlower) {
  Estimator estimator;
  const Site site = Site::after(1, 5, 5);
  for (int times = 0; times < 3; ++times) teach(estimator, site, 100 * kUs, 1e6);
  const Estimate longer = *estimator.estimate(site, 400 * kUs, 100, kFmaInstructions);
  EXPECT_TRUE(longer.coverage == 0 && longer.count.low <= 1e6 && longer.count.high >= 4e6);
}

// A JAX program on an H200: what the samples gave a tanh and a product, and what Nsight Compute counted.
TEST(Estimator, TensorCyclesRepeatOnlyInMatrixWork) {
  const auto bar = [](double fma_instructions, Bounded cycles) {
    Estimator estimator;
    const Site site = Site::after(1, 5, 5);
    for (int times = 0; times < 60; ++times) {
      teach(estimator, site, 6 * kUs, fma_instructions);
      estimator.learn(site, 6 * kUs, {0, kTensorCycles, cycles, 1, 0});
    }
    return estimator.estimate(site, 6 * kUs, 10'000, kTensorCycles)->count;
  };
  EXPECT_GE(bar(1'622'016, {24'448, 16'284, 35'806}).high, 38'388);
  constexpr double kProduct = 16'777'216;
  EXPECT_NEAR(bar(741'632, {kProduct, kProduct, kProduct}).high, kProduct, 0.02 * kProduct);
}

TEST(Period, TakesTheOuterLoop) {
  const std::vector<uint64_t> sequence = {9, 1, 2, 2, 2, 1, 2, 2, 2, 1, 2, 2, 2};
  EXPECT_EQ(final_period(sequence), 4U);
  EXPECT_EQ(final_period(std::vector<uint64_t>{1, 2, 3, 4}), 0U);
}

// A loop of `sites` kernels, back to back, as the sampler would meet it: reported late, and slow to decode.
struct Simulation {
  uint64_t sites;
  int64_t kernel_ns;
  size_t sets = 1;
  // From then on the program runs other kernels.
  int64_t change_ns = INT64_MAX;
  std::vector<Plan> bursts;
  std::set<std::pair<uint64_t, size_t>> seen;

  uint64_t site_of(int64_t number) const {
    return number % sites + (number * kernel_ns >= change_ns ? sites : 0);
  }

  Simulation& run(int64_t until_ns) {
    Scheduler scheduler(sets);
    for (int64_t now = kSecond, reported = 0; now < until_ns; now += 100 * kMs) {
      for (; (reported + 1) * kernel_ns < now - 100 * kMs; ++reported)
        scheduler.ran(site_of(reported), reported * kernel_ns, (reported + 1) * kernel_ns);
      const std::optional<Plan> plan = scheduler.next(now);
      if (!plan || plan->start_ns > now + 100 * kMs) continue;
      EXPECT_GE(plan->start_ns, now);
      bursts.push_back(*plan);
      scheduler.sampled(*plan, plan->end_ns());
      for (int64_t at = (plan->start_ns + kernel_ns - 1) / kernel_ns; (at + 1) * kernel_ns <= plan->end_ns();
           ++at)
        seen.emplace(site_of(at), plan->set);
      now = plan->end_ns() + 100 * kMs;
    }
    return *this;
  }
};

TEST(Scheduler, AimsAtWhatIsNotCovered) {
  // The loop is twenty bursts long. After 30 at random times, a fifth of it would be missing.
  Simulation loop{240, 500 * kUs};
  loop.run(7'500 * kMs);
  EXPECT_LE(loop.bursts.size(), 30U);
  EXPECT_EQ(loop.seen.size(), 240U);
}

TEST(Scheduler, RestsWhenAllIsCoveredAndWakesForNewKernels) {
  Simulation loop{.sites = 8, .kernel_ns = 700 * kUs, .change_ns = 40 * kSecond};
  loop.run(41 * kSecond);
  EXPECT_LT(loop.bursts.size(), 28U);
  EXPECT_EQ(loop.seen.size(), 16U);
}

TEST(Scheduler, RotatesTheSets) {
  EXPECT_EQ((Simulation{8, 700 * kUs, 3}.run(4 * kSecond).seen.size()), 24U);
}

TEST(Scheduler, SamplesLongKernelsCoarsely) {
  Simulation loop{3, 20 * kMs};
  EXPECT_EQ(loop.run(3 * kSecond).bursts.at(0).interval_ns, 128 * kUs);
  EXPECT_EQ(loop.seen.size(), 3U);
}

TEST(Scheduler, SamplesAKernelThatHasNotEndedButNotAnIdleGpu) {
  Scheduler scheduler(1);
  EXPECT_FALSE(scheduler.next(5 * kSecond));
  scheduler.waiting_since(4 * kSecond);
  EXPECT_EQ(scheduler.next(5 * kSecond)->interval_ns, kMs);
}

TEST(Scheduler, KernelsThatNeverRepeatGetBoundedBursts) {
  Scheduler scheduler(1);
  int bursts = 0;
  for (int64_t now = kSecond; now < 24 * 3600 * kSecond; now += kSecond + now / 2000) {
    scheduler.ran(now, now - kMs, now - kMs + 10 * kUs);
    if (const auto plan = scheduler.next(now)) scheduler.sampled(*plan, plan->end_ns()), ++bursts;
  }
  EXPECT_GT(bursts, 1000);
  EXPECT_LT(bursts, 2300);
}

}  // namespace
}  // namespace rafter::counters::sampled
