// The scheduler on a recorded step of a transformer: 445 launches on an H200, with Nsight Compute's count of
// instructions for each. Kernels and launch shapes are numbered.
#include <gtest/gtest.h>

#include <fstream>
#include <map>

#include "counters/exact/names.h"
#include "counters/exact/scheduler.h"

namespace rafter::counters::exact {
namespace {

struct Recorded {
  std::string kernel;
  uint32_t shape = 1;
  double instructions = 1000;
};

std::vector<Recorded> transformer_step() {
  std::ifstream file(RAFTER_FIXTURES "/cupti/transformer_step.csv");
  std::vector<Recorded> step;
  for (std::string line; std::getline(file, line);) {
    Recorded launch{line.substr(0, line.find(','))};
    if (std::sscanf(line.c_str(), "%*d,%u,%lf", &launch.shape, &launch.instructions) == 2)
      step.push_back(launch);
  }
  return step;
}

Plan plan_of(const std::vector<size_t>& passes) {
  Plan plan;
  for (const size_t count : passes)
    plan.sets.push_back({{std::string(kControl), std::to_string(plan.sets.size())}, count});
  return plan;
}

class Gpu : public Hardware {
 public:
  Gpu(Plan planned, Request asked = {}, Share share = {})
      : plan(std::move(planned)), request(std::move(asked)), scheduler(request, plan, share, *this) {}

  bool start(Slot slot, uint64_t /*subject*/) override {
    EXPECT_FALSE(open);
    open = slot;
    ++windows;
    const bool is_patched = plan.sets[slot.set].is_patched();
    sessions += std::exchange(was_patched, is_patched) != is_patched;
    return true;
  }

  Values stop(const std::vector<uint64_t>& keys) override {
    const Slot slot = std::exchange(open, std::nullopt).value();
    Values values(keys.size());
    if (was_patched) patched_launches += keys.size();
    for (size_t at = 0; at < keys.size() && slot.pass + 1 == plan.sets[slot.set].passes; ++at) {
      values[at] = {launches[keys[at]].instructions, 1};
      read[decisions[keys[at]].work_id].insert(slot.set);
    }
    return values;
  }

  // Returns how many were counted.
  size_t run(const std::vector<Recorded>& step, int times = 1) {
    size_t counted = 0;
    for (size_t at = 0; at < times * step.size(); ++at) {
      const Recorded& launch = launches.emplace_back(step[at % step.size()]);
      const size_t number = decisions.size();
      decisions.push_back(
          scheduler.decide({number, static_cast<int64_t>(number), launch.kernel, {launch.shape}}, sequence));
      EXPECT_EQ(decisions.back().verdict == Decision::counted, open.has_value());
      if (open) ++counted, scheduler.launched(true);
    }
    scheduler.close();
    return counted;
  }

  Plan plan;
  Request request;
  Scheduler scheduler;
  Sequence sequence;
  std::optional<Slot> open;
  size_t windows = 0, sessions = 1, patched_launches = 0;
  bool was_patched = false;
  std::vector<Recorded> launches;
  std::vector<Decision> decisions;
  std::map<uint64_t, std::set<size_t>> read;
};

TEST(Scheduler, CoversTheTransformerAndThenLeavesItAlone) {
  const std::vector<Recorded> step = transformer_step();
  ASSERT_EQ(step.size(), 445);
  Plan plan = plan_of(std::vector<size_t>(11, 1));
  plan.sets[1].counters[0] = kPatchedControl;
  Gpu gpu(plan);
  const size_t counted = gpu.run(step, 13);
  EXPECT_EQ(gpu.run(step), 0);

  std::map<uint64_t, double> instructions;
  for (size_t at = step.size(); at < gpu.decisions.size(); ++at) {
    const uint64_t work = gpu.decisions[at].work_id;
    EXPECT_EQ(gpu.read[work].size(), 11);
    const double first = instructions.try_emplace(work, gpu.launches[at].instructions).first->second;
    EXPECT_NEAR(gpu.launches[at].instructions / first, 1, 0.04);
  }
  // The costs on an H200.
  const size_t ms = counted + 11 * gpu.patched_launches + 40 * gpu.windows + 220 * gpu.sessions;
  std::printf("%zu works, %zu launches in %zu windows and %zu sessions: %zu ms\n", instructions.size(),
              counted, gpu.windows, gpu.sessions, ms);
  EXPECT_LT(ms, 8'500);
}

TEST(Scheduler, RanksShareOutEveryPassOnce) {
  std::map<uint64_t, std::multiset<size_t>> read;
  for (size_t rank = 0; rank < 4; ++rank) {
    Gpu gpu(plan_of(std::vector<size_t>(9, 1)), {.multiplexing = Layout()}, {rank, 4});
    gpu.run(transformer_step(), 5);
    for (size_t at = 445; at < gpu.decisions.size(); ++at) read[gpu.decisions[at].work_id];
    for (auto& [work, sets] : read) sets.insert(gpu.read[work].begin(), gpu.read[work].end());
  }
  for (const auto& [work, sets] : read) EXPECT_EQ(sets, (std::multiset<size_t>{0, 1, 2, 3, 4, 5, 6, 7, 8}));
}

TEST(Scheduler, SpareRanksRepeatAPass) {
  for (size_t rank = 0; rank < 8; ++rank) {
    for (size_t pass = 0; pass < 3; ++pass) EXPECT_EQ((Share{rank, 8}.takes(pass, 3)), pass == rank % 3);
  }
}

TEST(Scheduler, GivesUpOnWorkThatNeverRepeats) {
  Gpu gpu(plan_of({1, 1, 1, 5}));
  std::vector<Recorded> growing(100, {"k"});
  for (size_t at = 1; at < growing.size(); ++at)
    growing[at].instructions = 1.1 * growing[at - 1].instructions;
  EXPECT_LT(gpu.run(growing), 20);
  // Its passes would have had no control between them.
  EXPECT_FALSE(gpu.read.begin()->second.contains(3));
}

TEST(Scheduler, SpreadsALongerSetOverItsPasses) {
  Gpu gpu(plan_of({1, 4}));
  // The first is timed, two show that the work repeats, and four are the passes.
  EXPECT_EQ(gpu.run({{"k"}}, 20), 6);
  EXPECT_EQ(gpu.decisions[0].verdict, Decision::timed);
  EXPECT_EQ(gpu.read.begin()->second.size(), 2);
}

TEST(Scheduler, LeavesCollectivesAndUnselectedKernelsOutOfWindows) {
  Gpu gpu(plan_of({1, 1}), {.filter = {.skipped_kernels = {"*spin"}}});
  gpu.run({{"a"}, {"ncclDevKernel_AllReduce_Sum_f32_RING_LL"}, {"b"}, {"my_spin"}}, 5);
  for (size_t at = 1; at < gpu.decisions.size(); at += 2) {
    EXPECT_EQ(gpu.decisions[at].verdict, at % 4 == 1 ? Decision::collective : Decision::unselected);
    EXPECT_TRUE(gpu.decisions[at].may_block);
  }
}

TEST(Scheduler, KnowsCollectivesByName) {
  for (const char* name :
       {"ncclDevKernel_SendRecv", "vllm::cross_device_reduce_1stage", "one_shot_all_reduce_kernel"})
    EXPECT_TRUE(is_collective(name)) << name;
  for (const char* name : {"SmallReduce", "async_clear", "at::native::reduce_kernel"})
    EXPECT_FALSE(is_collective(name)) << name;
}

TEST(Scheduler, CountsAboutTheShareAskedFor) {
  EXPECT_NEAR(Gpu(plan_of({1}), {.filter = {.share = 0.1}}).run({{"k"}}, 10'000), 1000, 100);
}

TEST(Agreement, KeepsTheReadingsThatCoverMost) {
  const std::vector<Reading> readings = {{1, 100}, {1, 200}, {2, 204}, {1, 100}, {1, 101}, {3, 300}};
  EXPECT_EQ(agreeing(readings), (std::vector<size_t>{1, 2}));
}

TEST(Agreement, APatchedPassThatDisagreesMustRepeatItsArithmetic) {
  EXPECT_EQ(agreeing({{{1, 100}, {2, 150, true, 7}}}).size(), 1);
  EXPECT_EQ(agreeing({{{1, 100}, {2, 150, true, 7}, {2, 190, true, 7}}}).size(), 3);
  EXPECT_EQ(agreeing({{{1, 100}, {2, 150, true, 7}, {2, 190, true, 9}}}).size(), 1);
}

TEST(Request, SurvivesAShell) {
  Request request{.filter = {{"a,b %41'$(x)\n<é>"}, {}, {{3, INT64_MAX}}, {}, 0.25},
                  .multiplexing = Layout{1, 2, 8},
                  .folder = "/a b"};
  request.add("sm_80", {{"x.sum", 1}, {"y.sum", 0}});
  request.add("sm_90", {{"y.sum", 0}});
  const std::string text = request.encode();
  EXPECT_EQ(text.find_first_of(" '$(<\n"), std::string::npos);
  const Request back = Request::decode(text);
  EXPECT_EQ(back.filter.kernels, request.filter.kernels);
  EXPECT_EQ(back.encode(), text);
  EXPECT_EQ(back.wanted_on("sm_80").at(1).name, "x.sum");
  EXPECT_EQ(back.wanted_on("sm_90").size() + back.wanted_on("sm_70").size(), 1);
}

TEST(Request, IsTakenWholeOrNotAtAll) {
  Request request{.filter = {.kernels = {"gemm"}}, .multiplexing = Layout{1, 2, 16}};
  request.add("sm_90", {{"x.sum", 0}});
  const std::string text = request.encode();
  for (size_t size = 0; size < text.size(); ++size)
    EXPECT_TRUE(Request::decode(text.substr(0, size)).architectures.empty()) << size;
  request.multiplexing->gpus_per_node = 0;
  EXPECT_TRUE(Request::decode(request.encode()).architectures.empty());
}

}  // namespace
}  // namespace rafter::counters::exact
