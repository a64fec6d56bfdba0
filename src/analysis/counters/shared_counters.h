// Dispatches with the same work_id do the same work, so each collects only some of the counter passes, within
// a process or across ranks. This class joins their readings, and gives the whole set to each of them.
#pragma once

#include <cmath>
#include <unordered_map>

#include "capture/store/capture.h"

namespace rafter::analysis {

class SharedCounters {
 public:
  struct Work {
    // By position in `keys_`. NaN is unknown.
    std::vector<double> values;
    // How many differently named counters its agreeing readings have.
    size_t counters = 0;
    size_t readings = 0;
    bool is_steady = false;
    // The duration that the hardware measured while the kernel ran alone.
    double counted_ns = NAN;
    // The median of its undisturbed dispatches.
    double typical_ns = NAN;
  };

  // Empty if no passes were shared.
  explicit SharedCounters(capture::Capture& capture);

  bool empty() const { return planned_.empty(); }
  bool has_readings() const { return !works_.empty(); }
  // The work whose counters hold for this dispatch, if any.
  const Work* work_of(int64_t dispatch_id) const;
  const Work* find(int64_t work_id) const;
  // How many differently named counters were read on the dispatch itself.
  size_t own_counters(int64_t dispatch_id) const;
  // How many counters a dispatch of that device has once all passes are done. 0 if the device did not count.
  size_t planned_counters(int64_t device_id) const;

  // Fills the gaps in a column that has a row for each of `works`, or is empty.
  void fill(std::vector<double>& column, const std::vector<const Work*>& works, const std::string& counter,
            std::optional<int> instance) const;

 private:
  struct Counted;

  void read_counters(capture::Database& database);
  void merge(int64_t work_id, const std::vector<Counted>& dispatches);
  void extend_to_uncounted(capture::Database& database);
  void extend_to_graphs(capture::Database& database);
  size_t count_names(const std::vector<bool>& present) const;

  std::map<int64_t, size_t> planned_;
  // Sorted.
  std::vector<capture::CounterKey> keys_;
  std::unordered_map<int64_t, Work> works_;
  std::unordered_map<int64_t, const Work*> work_by_dispatch_;
  std::unordered_map<int64_t, size_t> own_counters_;
};

}  // namespace rafter::analysis
