#include "analysis/tracing_time.h"

#include <gtest/gtest.h>

namespace rafter::analysis {
namespace {

constexpr double kSms = 132;

// Timed with CUDA events on an H200, with and without CUPTI.
struct Timed {
  const char* name;
  LaunchShape launch;
  double traced_ns, added_ns, dram_load;
};

constexpr Timed kTimed[] = {
    {"a triad", {262'144, 256, 16, 0}, 245'000, 14'100, 0.72},
    {"a triad in blocks of 1024", {65'536, 1024, 16, 0}, 286'000, 15'400, 0.62},
    {"a triad with room for four blocks on an SM", {131'072, 256, 16, 48'000}, 212'400, 17'800, 0.41},
    {"a layer norm of short rows", {524'288, 128, 39, 24}, 786'700, 27'600, 0.15},
    {"a triad that waits for DRAM", {262'144, 256, 18, 0}, 734'300, 500, 0.96},
    {"a triad that waits for blocks to start", {524'288, 64, 16, 0}, 316'600, 0, 0.28},
    {"a matrix product", {2048, 256, 202, 49'152}, 2'728'500, 2000, 0.04},
};

TEST(TracingTime, IsWhatEventsMeasured) {
  for (const Timed& one : kTimed) {
    EXPECT_NEAR(likely_tracing_ns(one.launch, kSms, one.traced_ns, one.dram_load), one.added_ns,
                0.02 * one.traced_ns)
        << one.name;
    EXPECT_GE(most_tracing_ns(one.launch, kSms, one.traced_ns), one.added_ns) << one.name;
  }
}

TEST(TracingTime, AKernelOfOneWaveOrOfUnknownShapeKeepsItsTime) {
  EXPECT_EQ(most_tracing_ns({1056, 256, 16, 0}, kSms, 1200), 0);
  EXPECT_EQ(most_tracing_ns({1e6}, kSms, 1e6), 0);
  EXPECT_EQ(likely_tracing_ns({1e6, 256}, 0, 1e6, 0), 0);
}

TEST(TracingTime, SharesStillAddUp) {
  Report report;
  report.tables.push_back({"kernels", "", {{"share_pct"}}});
  report.tables[0].rows = {
      {{50.0}, "slowed"}, {{50.0}, "other"}, {{Cell::unavailable("untimed")}, "untimed"}};
  take_tracing_out_of_shares({{"slowed", 0.2}}, report);
  const auto share = [&](size_t row) { return report.tables[0].rows[row].cells[0].number(); };
  EXPECT_DOUBLE_EQ(*share(0), 100 * 40.0 / 90);
  EXPECT_DOUBLE_EQ(*share(1), 100 * 50.0 / 90);
  EXPECT_FALSE(share(2));
}

}  // namespace
}  // namespace rafter::analysis
