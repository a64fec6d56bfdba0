#include "record/sampler/program.h"

#include "base/clock.h"

namespace rafter::record::sampler {
namespace {

using protocol::Kind;

constexpr size_t kMostWaiting = 1 << 17;
constexpr size_t kMostQueues = 1 << 16;
constexpr uint64_t kBytesAtOnce = 4 << 20;
constexpr size_t kUuidDigits = 32;

}  // namespace

void Feed::ran(uint64_t site, int64_t start_ns, int64_t end_ns) {
  const std::lock_guard lock(mutex_);
  used_ = true;
  kernels_.push_back({site, start_ns, end_ns});
  if (kernels_.size() > kMostWaiting) kernels_.pop_front();
}

void Feed::waiting_since(std::optional<int64_t> ns) {
  const std::lock_guard lock(mutex_);
  used_ |= ns.has_value();
  waiting_since_ns_ = ns;
}

bool Feed::pass_to(counters::sampled::Scheduler& scheduler) {
  const std::lock_guard lock(mutex_);
  for (const Kernel& kernel : kernels_) scheduler.ran(kernel.site, kernel.start_ns, kernel.end_ns);
  kernels_.clear();
  scheduler.waiting_since(waiting_since_ns_);
  return used_;
}

// A device and its identity may come from different threads, so in either order.
void Program::find_gpus(Process& process) {
  for (const auto& [device, identity] : process.identities) {
    if (!process.uuids.contains(identity)) continue;
    process.gpus[device] = &gpus_[process.uuids[identity]];
    process.gpus[device]->pids.insert(process.pid);
    process.gpus[device]->feed.is_opened = true;
  }
}

void Program::read(Process& process, const protocol::Kernel& kernel) const {
  const auto gpu = process.gpus.find(kernel.device);
  if (gpu == process.gpus.end() || kernel.end_ns < kernel.start_ns || kernel.end_ns > INT64_MAX / 4) return;
  if (process.previous.size() > kMostQueues) process.previous.clear();
  uint64_t& previous = process.previous[{kernel.device, kernel.queue}];
  const uint64_t launch =
      counters::sampled::mix(counters::sampled::mix(kernel.extent[0], kernel.extent[1]), kernel.extent[2]);
  const auto site =
      counters::sampled::Site::after(previous, counters::sampled::mix(process.pid, kernel.name), launch);
  previous = site.shape;
  gpu->second->feed.ran(site.place, static_cast<int64_t>(kernel.start_ns),
                        static_cast<int64_t>(kernel.end_ns));
  process.last_device = kernel.device;
  process.last_finished = std::max(process.last_finished, kernel.key);
  process.last_progress_ns = now_ns_;
}

void Program::read(Process& process, capture::segments::RecordView record) {
  if (record.kind() == Kind::kernel) {
    launches_ = std::max<int64_t>(launches_, 1);
    read(process, record.as<protocol::Kernel>());
  } else if (record.kind() == Kind::launch) {
    const auto launch = record.as<protocol::Launch>();
    if (!launch.expected || launch.header.flag == static_cast<uint8_t>(protocol::Api::opencl)) return;
    ++launches_;
    if (process.last_launched <= process.last_finished) process.last_progress_ns = now_ns_;
    process.last_launched = std::max(process.last_launched, launch.key);
  } else if (record.kind() == Kind::string) {
    const std::string_view text = record.text<protocol::String>();
    if (text.size() != kUuidDigits || text.find_first_not_of("0123456789abcdef") != std::string::npos) return;
    process.uuids[record.as<protocol::String>().id] = text;
    find_gpus(process);
  } else if (record.kind() == Kind::device) {
    const auto device = record.as<protocol::Device>();
    if (device.header.flag != static_cast<uint8_t>(protocol::Api::cuda)) return;
    process.identities[device.id] = device.identity;
    find_gpus(process);
  }
}

void Program::catch_up() {
  now_ns_ = now_ns();
  segments_.read(kBytesAtOnce, [&](int segment, const capture::segments::Block& block) {
    Process& process = processes_[segment];
    if (block.type == protocol::BlockType::process) process.pid = block.as<protocol::ProcessBlock>().info.pid;
    block.for_each_record([&](capture::segments::RecordView record) { read(process, record); });
    if (block.type != protocol::BlockType::end) return;
    for (const auto& [device, gpu] : process.gpus) gpu->pids.erase(process.pid);
    processes_.erase(segment);
  });

  // A launch does not name its device: it is taken to be the only one, or the last that ran a kernel.
  std::map<const Gpu*, std::optional<int64_t>> waiting;
  for (const auto& [segment, process] : processes_) {
    const auto gpu = process.gpus.size() == 1 ? process.gpus.begin() : process.gpus.find(process.last_device);
    if (gpu != process.gpus.end() && process.last_launched > process.last_finished)
      waiting[gpu->second] = process.last_progress_ns;
  }
  for (auto& [uuid, gpu] : gpus_) {
    gpu.feed.launches = launches_;
    gpu.feed.waiting_since(waiting[&gpu]);
  }
}

}  // namespace rafter::record::sampler
