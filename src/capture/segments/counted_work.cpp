#include "capture/segments/counted_work.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "counters/exact/names.h"

namespace rafter::capture::segments {
namespace {

using protocol::Kind;

// Starting and stopping the counters takes tens of milliseconds.
constexpr int64_t kAroundLaunchNs = 100'000'000;

bool is_from_launch(const protocol::Kernel& kernel) {
  return kernel.header.flag & protocol::kKernelFromLaunch;
}

}  // namespace

CountedWork::CountedWork(const Segment& segment, Stretch& stretch, Context& context) : context_(context) {
  if (!context.survey.has_counting) {
    kernel_keys_ = std::move(stretch.kernel_keys);
    if (!std::ranges::is_sorted(kernel_keys_)) std::ranges::stable_sort(kernel_keys_);
    return;
  }
  segment.read_again(stretch.from, stretch.to, [&](const Block& block) {
    block.for_each_record([&](RecordView record) { read(record); });
  });
  std::ranges::sort(work_ids_);
  std::ranges::sort(launch_keys_);
  counting_intervals_ = counting_times_.intervals();
  choose_records(segment, stretch);
}

void CountedWork::read(RecordView record) {
  if (record.kind() == Kind::launch) {
    launch_keys_.push_back(record.as<protocol::Launch>().key);
  } else if (const auto value = record.as<protocol::Counted>(); record.kind() == Kind::counted) {
    counted_[value.key].values.emplace_back(value.counter, value.value);
  } else if (const auto kernel = record.as<protocol::Kernel>();
             record.kind() == Kind::kernel && is_from_launch(kernel)) {
    counted_[kernel.key].from_launch = kernel;
    counting_times_.add({static_cast<int64_t>(kernel.start_ns - kAroundLaunchNs),
                         static_cast<int64_t>(kernel.end_ns + kAroundLaunchNs)});
  } else if (const auto property = record.as<protocol::DeviceProperty>();
             record.kind() == Kind::device_property) {
    const capture::Integer device = context_.device_id(property.device);
    const std::string_view name = context_.survey.string(property.name);
    if (context_.next.device_properties.emplace(device, name).second)
      context_.tables.add(capture::DeviceProperty{device, name, fmt::format("{}", property.value)});
  } else if (const auto launch = record.as<protocol::Scheduled>(); record.kind() == Kind::scheduled) {
    if (launch.work_id) work_ids_.emplace_back(launch.key, launch.work_id);
    const auto what = static_cast<protocol::Counting>(launch.header.flag);
    if (what == protocol::Counting::counted) counted_[launch.key];
    if (what == protocol::Counting::collective) {
      context_.lose("not-counted", 1, counters::exact::kWhyNoCollectives);
    } else if (what == protocol::Counting::graph) {
      context_.lose(
          "not-counted", 1,
          "launches of CUDA graphs were not counted, which CUPTI cannot do safely. Their kernels have the "
          "counters of equal direct launches, where there are any. With --replay kernel, one is enough.");
    }
  }
}

// A launch that is both counted and traced may have two records. The first that has the kernel's name is
// kept.
void CountedWork::choose_records(const Segment& segment, const Stretch& stretch) {
  uint64_t of_profiler = 0;
  segment.read_again(stretch.from, stretch.to, [&](const Block& block) {
    block.for_each_record([&](RecordView record) {
      if (record.kind() != Kind::kernel) return;
      const auto kernel = record.as<protocol::Kernel>();
      const auto found = counted_.find(kernel.key);
      if (found == counted_.end())
        return is_the_profilers(kernel) ? void(++of_profiler) : kernel_keys_.push_back(kernel.key);
      Counted& counted = found->second;
      const bool is_another = counted.from_launch.name && kernel.name != counted.from_launch.name;
      if (!is_from_launch(kernel) && !is_another && (!counted.start_ns || kernel.start_ns < counted.start_ns))
        counted.start_ns = kernel.start_ns;
    });
  });
  for (const auto& [key, counted] : counted_) {
    if (counted.start_ns || counted.from_launch.key) kernel_keys_.push_back(key);
  }
  std::ranges::sort(kernel_keys_);
  if (of_profiler > 0) {
    context_.lose(
        "profiler-kernel", of_profiler,
        "kernels that no call launched ran during counting. They are taken to be CUPTI's own, and left out.");
  }
}

bool CountedWork::is_the_profilers(const protocol::Kernel& kernel) const {
  const auto start = static_cast<int64_t>(kernel.start_ns);
  const auto interval = std::ranges::upper_bound(counting_intervals_, start, {}, &Interval::end);
  return interval != counting_intervals_.end() && interval->start <= start &&
         static_cast<protocol::Api>(kernel.key >> 56) == protocol::Api::cuda &&
         !std::ranges::binary_search(launch_keys_, kernel.key);
}

bool CountedWork::keeps(const protocol::Kernel& kernel) {
  if (counted_.empty()) return true;
  const auto found = counted_.find(kernel.key);
  if (found == counted_.end()) return !is_the_profilers(kernel);
  Counted& counted = found->second;
  const bool is_another = counted.from_launch.name && kernel.name != counted.from_launch.name;
  const bool chosen =
      is_from_launch(kernel) ? counted.start_ns == 0 : !is_another && kernel.start_ns == counted.start_ns;
  return chosen && !std::exchange(counted.taken, true);
}

void CountedWork::complete(capture::Dispatch& row, const protocol::Kernel& kernel) {
  if (!context_.survey.has_counting) return;
  const auto work = std::ranges::lower_bound(work_ids_, std::pair(kernel.key, uint64_t{0}));
  if (work != work_ids_.end() && work->first == kernel.key) row.work_id = work->second;
  const auto found = counted_.find(kernel.key);
  if (found == counted_.end()) return;
  row.disturbed = 1;
  row.latency_ns.reset();
  if (is_from_launch(kernel)) row.queue_id.reset();
  for (const auto& [counter, value] : found->second.values) {
    context_.tables.add(capture::Counter{row.dispatch_id,
                                         context_.survey.string(counter),
                                         {},
                                         std::isfinite(value) ? value : capture::Real()});
  }
}

}  // namespace rafter::capture::segments
