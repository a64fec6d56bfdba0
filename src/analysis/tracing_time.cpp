#include "analysis/tracing_time.h"

#include <algorithm>
#include <cmath>

namespace rafter::analysis {
namespace {

// These were fitted to small kernels on an H200. `bench/sampled.py tracing-time` checks them on others.
// A block holds its place on the SM for this much longer.
constexpr double kNsPerWave = 75;
// The GPU starts blocks no faster than this. A kernel that waits for that has places to spare.
constexpr double kLeastNsPerBlock = 0.6;
// Between these loads, waiting for DRAM comes to hide the added code.
constexpr double kDramHidesNone = 0.7, kDramHidesAll = 0.95;

// What an SM of Hopper holds, and what it takes for each block.
constexpr double kBlocks = 32, kWarps = 64, kRegisters = 65'536, kSharedBytes = 228 << 10;
constexpr double kLanes = 32, kRegisterUnit = 8, kReservedSharedBytes = 1024;

// How many times the GPU is filled again with the launch's blocks.
double later_waves(const LaunchShape& launch, double sms) {
  if (!(launch.block_threads > 0 && sms > 0)) return 0;
  const double warps = std::ceil(launch.block_threads / kLanes);
  const double registers = kRegisterUnit * std::ceil(std::max(launch.registers, 1.0) / kRegisterUnit);
  const double resident = std::min({kBlocks, kWarps / warps, kRegisters / (registers * kLanes * warps),
                                    kSharedBytes / (launch.shared_bytes + kReservedSharedBytes)});
  return std::max(launch.blocks / (sms * std::max(std::floor(resident), 1.0)) - 1, 0.0);
}

}  // namespace

double most_tracing_ns(const LaunchShape& launch, double sms, double ns) {
  return std::min(2 * kNsPerWave * later_waves(launch, sms), ns / 2);
}

double likely_tracing_ns(const LaunchShape& launch, double sms, double ns, double dram_load) {
  const double unhidden =
      std::clamp((kDramHidesAll - dram_load) / (kDramHidesAll - kDramHidesNone), 0.0, 1.0);
  const double added = unhidden * std::min({kNsPerWave * later_waves(launch, sms),
                                            ns - kLeastNsPerBlock * launch.blocks, ns / 2});
  return added > kNoticeableTracing * ns ? added : 0;
}

void take_tracing_out_of_shares(const std::map<std::string, double>& added, Report& report) {
  if (added.empty()) return;
  Table& kernels = *report.find("kernels");
  const auto column = std::ranges::find(kernels.columns, "share_pct", &Column::key) - kernels.columns.begin();
  double before = 0, after = 0;
  for (Row& row : kernels.rows) {
    const std::optional<double> share = row.cells[column].number();
    if (!share) continue;
    const auto part = added.find(row.item);
    const double own = *share * (part == added.end() ? 1 : 1 - part->second);
    row.cells[column] = own;
    before += *share;
    after += own;
  }
  for (Row& row : kernels.rows) {
    if (const auto share = row.cells[column].number(); share && after > 0)
      row.cells[column] = *share * before / after;
  }
}

}  // namespace rafter::analysis
