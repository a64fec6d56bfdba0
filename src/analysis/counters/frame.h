#pragma once

#include <set>

#include "analysis/counters/shared_counters.h"
#include "analysis/metric_options.h"
#include "analysis/selection.h"
#include "capture/store/counter_columns.h"
#include "counters/metrics/evaluator.h"

namespace rafter::analysis {

struct RowGroup {
  Group group;
  counters::Rows rows;
};

// The selected dispatches as columns for the evaluator. Each kernel's are together, in the order of the
// kernels. Where some dispatches have counters it holds only those and the ones that they stand for, and only
// those of the most common architecture.
class Frame : public counters::Inputs {
 public:
  // `kernels` is the table of top_kernels().
  Frame(const Selection& selection, const Table& kernels, const MetricOptions& options);

  counters::SeriesPtr attribute(const std::string& name) const override;
  counters::SeriesPtr property(const std::string& name) const override;
  counters::SeriesPtr counter(const std::string& name, std::optional<int> instance) const override;
  std::vector<int> instances(const std::string& name) const override { return counters_->instances(name); }

  // From the `ceilings` table. Null unless every device has it.
  counters::SeriesPtr ceiling(const std::string& roof) const;
  std::string ceiling_source(const std::string& roof) const;

  size_t size() const { return dispatch_ids_.size(); }
  bool shares_counters() const { return shared_.has_readings(); }
  const std::string& arch() const { return arch_; }
  const std::string& device_name() const { return device_name_; }
  std::vector<std::string> counter_names() const { return counters_->names(); }
  std::vector<std::string> property_names() const;
  std::vector<RowGroup> groups(GroupBy by) const;
  // The dispatches that the frame leaves out, and the device properties that formulas needed but did not
  // find.
  std::vector<Caveat> caveats() const;
  // The part of its time that tracing added, for each kernel that has any.
  const std::map<std::string, double>& added_by_tracing() const { return added_by_tracing_; }

 private:
  using ByDevice = std::map<int64_t, double>;

  std::string choose_architecture(capture::Database& database, const std::string& measured);
  void load_dispatches(capture::Database& database, const std::string& condition, const Table& kernels);
  void time_disturbed_rows();
  void load_devices(capture::Capture& capture, const MetricOptions& options);
  counters::SeriesPtr spread_over_dispatches(const ByDevice& values, const std::string& why_missing) const;

  std::string arch_;
  std::string device_name_;
  std::vector<int64_t> dispatch_ids_;
  std::vector<int64_t> device_ids_;
  std::vector<int64_t> devices_;
  std::vector<RowGroup> kernels_;
  std::map<std::string, counters::SeriesPtr> attributes_;
  std::map<std::string, ByDevice> properties_;
  std::map<std::string, ByDevice> corrections_;
  std::map<std::string, ByDevice> ceilings_;
  std::map<std::string, std::string> ceiling_sources_;
  std::optional<capture::CounterColumns> counters_;
  SharedCounters shared_;
  // For each row, unless no passes were shared.
  std::vector<const SharedCounters::Work*> works_;
  std::vector<Caveat> caveats_;
  std::map<std::string, double> added_by_tracing_;
  mutable std::set<std::string> missing_properties_;
};

}  // namespace rafter::analysis
