#pragma once

#include "analysis/long_run/archive.h"
#include "analysis/ranks/job.h"
#include "analysis/report/report.h"

namespace rafter::analysis {

// Medians and quantiles from a histogram this fine are within 0.6%.
inline constexpr int kFineBucketsInOctave = 64;

// Adds to totals that have such a histogram.
void add_finely(RankTotals& totals, const capture::Tally& tally);
capture::Tally tally_of(const RankTotals& totals);
void code_fields(Archive& archive, RankTotals& totals);

// The durations of kernels by name. If there are too many names, the shortest share rows with those that
// differ from them only by a number, or else with all the rest. A row with a kernel's own name is complete.
class KernelTotals {
 public:
  void add(const Selection& selection);
  void add(const KernelTotals& other);

  const TotalsByName& by_name() const { return by_name_; }
  // The name of the row that has this kernel.
  std::string row_of(const std::string& name) const;
  bool is_grouped() const { return !evicted_.empty(); }
  std::optional<Caveat> caveat() const;
  void code(Archive& archive);

 private:
  void add(const std::string& name, const capture::Tally& tally);
  bool was_evicted(const std::string& name) const;
  bool is_shared(const std::string& row) const;
  void evict(const std::string& name);
  void make_room();

  TotalsByName by_name_;
  std::set<std::string> groups_;
  // A Bloom filter of the names that have joined a shared row, where their later runs must go too.
  std::string evicted_;
};

}  // namespace rafter::analysis
