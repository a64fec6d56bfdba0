// The kernels' work is known. Their counts are in the proportions that an H200 gave.
#include "analysis/estimates/operations.h"

#include <gtest/gtest.h>

#include <map>

namespace rafter::analysis {
namespace {

using namespace counters::sampled;

const Converter kH200{{256, 128, 4096, {1, 0.5, 2, 2, 0}}, 32'000, 65'000, 120'000, true};

struct Sampled {
  double ns, fmas, light_threads, light_warps, fp64_cycles, tensor_cycles;
};

Operations convert(const Sampled& kernel, const std::optional<std::map<std::string, double>>& opcodes,
                   const Product* product = nullptr, std::optional<double> back_to_back = std::nullopt,
                   double integer_multiplies = 0) {
  PerQuantity<Bounded> counts{};
  const auto within_noise = [](double count) { return Bounded{count, 0.99 * count, 1.01 * count + 4}; };
  counts[kFmaInstructions] = within_noise(kernel.fmas);
  counts[kLightFmaThreads] = within_noise(kernel.light_threads);
  counts[kLightFmaInstructions] = within_noise(kernel.light_warps);
  counts[kFp64Cycles] = within_noise(kernel.fp64_cycles);
  counts[kTensorCycles] = within_noise(kernel.tensor_cycles);
  KernelClues clues("kernel");
  if (opcodes) clues.code.emplace();
  for (const auto& [opcode, count] : opcodes.value_or(std::map<std::string, double>()))
    clues.code->add(opcode, count, count);
  if (clues.code) {
    clues.code->back_to_back = back_to_back;
    clues.code->integer_multiplies = integer_multiplies;
  }
  return kH200.convert(counts, kernel.ns, clues, product);
}

void expect_holds(const Bounded& estimate, double truth, double tolerance) {
  EXPECT_NEAR(estimate.value, truth, tolerance * truth);
  EXPECT_LE(estimate.low, truth);
  EXPECT_GE(estimate.high, truth);
}

// Its addresses take 16 integer multiplies for each addition, and it loads a constant in the tensor pipe.
constexpr Sampled kCupyAdd{25'900, 2'097'152, 0, 0, 262'144, 262'144};

TEST(Operations, AnFp64AdditionIsOneOperationForEachElement) {
  const Operations done = convert(kCupyAdd, {{{"DADD", 1}}});
  expect_holds(done.all(), 4'194'304, 0.01);
  EXPECT_LT(done.all().high, 1.02 * 4'194'304);
  EXPECT_EQ(done.loose_fp32 + done.loose_fp64 + done.unsure, 0);
}

TEST(Operations, WithoutItsCodeItIsOnlyAnUpperBound) {
  const Operations done = convert(kCupyAdd, std::nullopt);
  EXPECT_EQ(done.loose_fp64, done.all().value);
  EXPECT_LE(done.all().low, 4'194'304);
}

TEST(Operations, TheLightHalfOfThePipeTellsFp32FromAddresses) {
  // PyTorch's multiplication of 45,056 numbers with strides.
  const Operations done = convert({2'600, 15'488, 45'056, 1'408, 0, 5'632}, {{{"FMUL", 20}}});
  expect_holds(done.all(), 45'056, 0.15);
  EXPECT_EQ(done.loose_fp32, 0);
}

TEST(Operations, TheCodeTellsHowMuchFp32WorkTheHeavyHalfDoes) {
  // XLA subtracts 4,194,304 numbers, four in a row in each thread.
  const Sampled subtraction{10'456, 194'563, 2'156'635, 67'394, 0, 0};
  expect_holds(convert(subtraction, {{{"FADD", 40}}}, nullptr, 20, 20).all(), 4'194'304, 0.05);
  // The gradient of a max pool has one addition among hundreds of integer multiplies.
  const Sampled pool{456'910, 108'496'196, 12'042'784, 3'272'408, 0, 0};
  expect_holds(convert(pool, {{{"FADD", 320}}}, nullptr, 0, 26'276).all(), 12'176'832, 0.05);
  // In this one the additions are predicated, and the multiplies run far more often than the code suggests.
  const Sampled planar_pool{318'258, 99'123'162, 8'272'443, 1'034'039, 0, 0};
  expect_holds(convert(planar_pool, {{{"FADD", 1856}}}, nullptr, 0, 24'020).all(), 8'388'608, 0.02);
  // A triad has one FMA, and three integer multiplies for its addresses.
  const Sampled triad{588'324, 16'776'494, 132'633'152, 4'144'790, 0, 0};
  expect_holds(convert(triad, {{{"FFMA", 10}}}, nullptr, 0, 30).all(), 2.0 * (1 << 27), 0.02);
  // Each FMA of a chain waits for the last, so only other warps can keep the light half busy.
  const Sampled chain{268'184, 134'285'276, 2'164'121'755, 67'628'800, 0, 0};
  expect_holds(convert(chain, {{{"FFMA", 81'920}}}, nullptr, 0, 30).all(), 2.0 * 4096 * (1 << 20), 0.01);
  // The same counts from a product whose shapes need two thirds of them.
  const Product padded{2.0 * 4096 * (1 << 20) / 1.5, kTf32};
  expect_holds(convert(chain, {{{"FFMA", 81'920}}}, &padded, 0, 30).all(), 2.0 * 4096 * (1 << 20), 0.01);
}

TEST(Operations, PackedFp16IsVectorWork) {
  const Operations done = convert({143'700, 134'254'330, 2'147'483'648, 67'108'864, 0, 134'286'079},
                                  {{{"HFMA2", 128}, {"HFMA2.MMA", 128}}});
  expect_holds(done.fp16, 4096.0 * 4 * (1 << 20), 0.01);
  EXPECT_EQ(done.all_matrix().high, 0);
}

TEST(Operations, AProductThatFillsItsTilesHasTheOperationsOfItsShapes) {
  const Product product{2.0 * 2048 * 512 * 2048, k16Bit};
  const Operations done = convert({7'000, 0, 0, 0, 0, 4'200'000}, {{{"HGMMA", 4}}}, &product);
  EXPECT_EQ(done.all().value, product.flops);
}

// Attention for one new token still multiplies tiles of 16 rows, each 16 x 8 x 16 in six cycles.
TEST(Operations, APaddedProductHasTheOperationsThatItDid) {
  const Product product{67'108'864, k16Bit, true};
  const Operations done =
      convert({20'700, 0, 0, 0, 0, 16 * product.flops / 4096 * 6}, {{{"HMMA", 32}}}, &product);
  expect_holds(done.all(), 16 * product.flops, 0.01);
  EXPECT_EQ(done.from_shapes, 0);
}

}  // namespace
}  // namespace rafter::analysis
