#pragma once

#include "analysis/code/code_profile.h"
#include "analysis/findings/rules.h"
#include "analysis/findings/wording.h"
#include "analysis/steps/steps.h"
#include "analysis/timeline.h"

namespace rafter::analysis::findings {

// A gap below this can be the cost of launching. One above it is the host doing something else.
inline constexpr int64_t kShortGapNs = 250'000;
// A gap of up to this length still counts as launch overhead if it lies among short gaps.
inline constexpr int64_t kLongestOverheadNs = 1'000'000;

inline int64_t length(Interval interval) { return interval.end - interval.start; }

// The work and the gaps of one device: among those with a real share of the work, the one that idles most.
// Devices run side by side, so their gains would not add up.
class Activity {
 public:
  struct Call {
    Interval time;
    // The position of its name in the list that calls() was given.
    size_t name;
    // -1 for none.
    int64_t range_id;
    code::StackIndex stack;
  };

  Activity(const Selection& selection, Timeline& timeline, const code::CodeProfile& profile,
           const steps::Steps& all_steps, const Report& report);
  Activity(const Activity&) = delete;

  // Gap n follows work n.
  size_t gap_count() const { return explained_.size(); }
  Interval work(size_t index) const { return (*busy_)[index]; }
  Interval gap(size_t index) const { return {work(index).end, work(index + 1).start}; }
  // gap_count() if there is none.
  size_t first_gap_ending_after(int64_t time_ns) const;
  // Zero once a finding explains the gap, and if the recording was paused in it.
  int64_t unexplained_ns(size_t index) const { return explained_[index] ? 0 : length(gap(index)); }
  // Whether this time lies in such a gap of the run.
  bool is_unexplained(Interval time) const;
  void explain(size_t index) { explained_[index] = true; }

  // From the first kernel after start-up to the last kernel. Without kernels, all work. The gaps of start-up
  // count as explained.
  Interval run() const { return run_; }
  bool in_run(Interval time) const { return time.start >= run_.start && time.end <= run_.end; }
  // The length of run(), less any pauses of the recording.
  int64_t run_ns() const { return run_ns_; }
  // The same from the first work of any kind to the last.
  int64_t span_ns() const { return span_ns_; }
  // Whether a gain is at least a millisecond, and this share of the run.
  bool matters(double gain_ns, double share) const;

  // Whether an earlier rule has given a finding.
  bool has_finding(std::string_view rule) const;

  // The rows of the report's table `calls` whose names pass the test.
  std::vector<TableRow> call_totals(const std::function<bool(std::string_view)>& wanted) const;
  // The calls with these names that the device's processes made during the run, in order of start.
  std::vector<Call> calls(const std::vector<TableRow>& totals) const;
  // Without the numbers of PyTorch's operators. Empty for -1.
  std::string range_name(int64_t range_id) const;
  // SQL conditions.
  std::string on_device() const;
  std::string by_its_processes() const;
  std::string after_start_up() const;

  // "The device", or "Device 3" where there are several.
  std::string subject() const;
  // The start of the capture, from which --from counts.
  int64_t origin_ns() const;
  // Adds the device, and `example` as the stretch for the browser to show.
  Finding placed(Finding finding, Interval example) const;

  const Selection& selection;
  const analysis::code::CodeProfile& code;
  const Report& report;
  const int64_t device_id;
  Timeline::Device& device;
  // The steps that ran on the device. Null if there are none.
  const steps::Loop* const loop;

 private:
  void leave_out_start_up();
  void leave_out_ending();
  void leave_out_pauses();

  bool one_of_several_;
  // The kernels' own intervals where there are no transfers, which saves copying millions.
  const std::vector<Interval>* busy_;
  IntervalSet merged_;
  std::vector<uint8_t> explained_;
  Interval run_{};
  int64_t steady_from_ns_ = INT64_MIN;
  int64_t run_ns_ = 0;
  int64_t span_ns_ = 0;
  mutable std::string processes_;
};

}  // namespace rafter::analysis::findings
