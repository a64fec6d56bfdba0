#include <gtest/gtest.h>

#include <random>
#include <set>

#include "base/error.h"
#include "base/intervals.h"
#include "base/names.h"
#include "base/process.h"
#include "base/quantile.h"
#include "base/text.h"

namespace rafter {
namespace {

TEST(Intervals, AgreeWithCountingEveryInstant) {
  std::mt19937 random(7);
  for (int trial = 0; trial < 500; ++trial) {
    IntervalSet sets[2];
    std::set<int64_t> instants[2];
    for (unsigned left = random() % 40; left > 0; --left) {
      const int64_t start = random() % 300;
      const int64_t end = start + random() % 20;
      sets[left % 2].add({start, end});
      for (int64_t instant = start; instant < end; ++instant) instants[left % 2].insert(instant);
    }
    int64_t shared = 0;
    for (const int64_t instant : instants[0]) shared += instants[1].contains(instant);
    ASSERT_EQ(sets[0].length(), instants[0].size());
    ASSERT_EQ(sets[0].overlap(sets[1]), shared);
    ASSERT_EQ(sets[1].intersect(sets[0]).length(), shared);
  }
}

TEST(Names, AreDemangledOnlyWhenMangled) {
  EXPECT_EQ(demangle("_Z5saxpyifPfS_"), "saxpy(int, float, float*, float*)");
  EXPECT_EQ(demangle("f"), "f");
  EXPECT_EQ(demangle("_Z2000" + std::string(2000, 'k') + "v"), std::string(2000, 'k') + "()");
  EXPECT_TRUE(demangle("_Z1f" + std::string(4090, 'P') + "i").starts_with("_Z1f"));
  EXPECT_EQ(simplify_name("void a::b<c<d>, e>(int (*)(int))", 1), "a::b<c<…>, e>");
}

TEST(Names, MayHaveHalfPrecisionTypes) {
  EXPECT_EQ(demangle("_Z5scaleIDF16_EvPT_"), "void scale<_Float16>(_Float16*)");
  EXPECT_EQ(demangle("_Z5scaleIDF16bEvPT_"), "void scale<std::bfloat16_t>(std::bfloat16_t*)");
}

TEST(Quantiles, InterpolateInAnyOrderOfAsking) {
  std::vector<int> values{40, 10, 50, 20, 30, 100};
  size_t pivot = 0;
  EXPECT_DOUBLE_EQ(quantile(values, 0.5, pivot), 35);
  EXPECT_DOUBLE_EQ(quantile(values, 0.9, pivot), 75);
  EXPECT_DOUBLE_EQ(quantile(values, 0.25, pivot), 22.5);
  EXPECT_DOUBLE_EQ(quantile(values, 1, pivot), 100);
  EXPECT_DOUBLE_EQ(median_of(std::vector{7}), 7);
}

TEST(Processes, GiveTheirOutputAndStatus) {
  EXPECT_EQ(output_of({"sh", "-c", "echo out; echo error >&2; cat"}), "out\n");
  EXPECT_EQ(output_of({"false"}), std::nullopt);
  EXPECT_EQ(wait_for_process(start_process({"sh", "-c", "exit $N"}, {.environment = {{"N=3"}}})), 3);
  EXPECT_EQ(wait_for_process(start_process({"sh", "-c", "kill -9 $$"})), 137);
  EXPECT_THROW(start_process({"/no/such/program"}), StartError);
}

TEST(Names, StayDistinctWhenShortened) {
  const std::string head =
      "void at::native::vectorized_elementwise_kernel<4, at::native::BinaryFunctor<float, ";
  const std::vector<std::string> names = {head + "Add>>(int)", head + "Mul>>(int)", head + "Mul>>(long)",
                                          "x::" + std::string(90, 'k'), "y::" + std::string(90, 'k')};
  const auto shortened = shorten_names(names, 40);
  EXPECT_EQ(std::set(shortened.begin(), shortened.end()).size(), names.size());
  for (const std::string& name : shortened) EXPECT_LE(display_width(name), 40);
  EXPECT_EQ(shortened[0], "vectorized_elementw…Add>>(int)");
}

TEST(Names, ShowADifferenceInsideOneLongIdentifier) {
  const std::string head = "nvjet_sm90_tst_256x128_64x4_1x2_h_bz_coopA_";
  EXPECT_EQ(shorten_names({head + "bias_TNT", head + "NNT"}, 40),
            (std::vector<std::string>{"nvjet_sm90_tst_256x…bias_TNT", "nvjet_sm90_tst_256x…NNT"}));
  const std::string word(50, 'k');
  EXPECT_EQ(shorten_names({word + "é", word + "è"}, 10), (std::vector<std::string>{"kkkk…é", "kkkk…è"}));
}

TEST(Names, LeaveOutAnAnonymousNamespace) {
  const std::string head =
      "void at::(anonymous namespace)::multi_tensor_apply_kernel<TensorListMetadata<2>, ";
  EXPECT_EQ(shorten_names({head + "Ternary>(int)", head + "Unary>(int)"}, 40)[1],
            "multi_tensor_apply_…Unary>(int)");
}

TEST(Text, CannotDriveATerminal) { EXPECT_EQ(printable("a\x1b[2J\xc2\x9b µ\xff"), "a\\x1b[2J\\x9b µ\uFFFD"); }

TEST(Text, DurationsTakeAUnit) {
  EXPECT_EQ(parse_duration_ns("1.5ms", "-t"), 1'500'000);
  EXPECT_EQ(parse_duration_ns("2", "-t"), 2'000'000'000);
  EXPECT_EQ(parse_duration_ns("2m", "-t"), 120'000'000'000);
  for (const char* bad : {"", "-1", "soon", "1e30", "nan"}) EXPECT_THROW(parse_duration_ns(bad, "-t"), Error);
}

}  // namespace
}  // namespace rafter
