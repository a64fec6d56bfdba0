// rafter-sampler SEGMENTS          samples the GPUs that the segments name, until its standard input ends
//   ... --head-start PID           prepares the likeliest GPU at once, and then closes its standard output;
//                                  PID is 0 if the program has not started
// rafter-sampler --look-up FOLDER  finds the instructions and lines of PC samples
// rafter-sampler --sets CHIP...    prints the counters that it would sample on these chips
//
// It is a process of its own so that neither its work nor its faults reach the profiled program.
#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <unistd.h>

#include <thread>

#include "base/clock.h"
#include "base/text.h"
#include "record/sampler/code_lookup.h"
#include "record/sampler/gpu_sampler.h"
#include "record/sampler/nvml.h"

namespace rafter::record::sampler {
namespace {

constexpr int kFollowMs = 20, kEagerMs = 2;
constexpr int64_t kMonitorNs = 100'000'000;
// After ten minutes the readings thin out, so that their number grows with the logarithm of the run's length.
constexpr int64_t kDenseReadings = 6'000;
constexpr int64_t kShutdownTimeoutNs = 1'000'000'000;

// Its threads are never joined: one may be inside the driver for seconds, and the process just ends.
class Sampler {
 public:
  explicit Sampler(const fs::path& segments) : shared_(segments), program_(segments) {}

  // The program has not used a GPU yet, so the first `visible` one is a guess. A wrong one costs only the
  // head start.
  void prepare_early(const std::string& visible, int pid) {
    try {
      const std::string uuid = Device::identity_of(std::atoi(visible.c_str()), pid);
      GpuSampler& gpu = gpus_.try_emplace(uuid, uuid, pid, program_.gpus()[uuid].feed, shared_).first->second;
      // Scripts often choose among the GPUs themselves, and the first may be someone else's.
      gpu.prepare_early(pid == 0 || Device::count() == 1 || parse_integer(visible));
      std::thread(&GpuSampler::run, &gpu).detach();
    } catch (const Error&) {
      // The usual way finds the program's own CUPTI, and reports what is wrong.
      gpus_.clear();
    }
    const Descriptor nowhere(::open("/dev/null", O_WRONLY | O_CLOEXEC));
    ::dup2(nowhere.get(), STDOUT_FILENO);
  }

  // Returns what went wrong, if anything.
  std::string run() {
    std::thread([this] { monitor(); }).detach();
    for (pollfd input{STDIN_FILENO, POLLIN, 0};
         ::poll(&input, 1, program_.has_launched() ? kFollowMs : kEagerMs) <= 0;)
      follow();
    shared_.end();
    for (const int64_t start = now_ns(); shared_.busy > 0 && now_ns() - start < kShutdownTimeoutNs;)
      ::usleep(1000);
    for (const auto& [uuid, gpu] : gpus_) {
      if (!gpu.has_reported()) shared_.file.set(uuid, counters::sampled::kWhyNone, gpu.why_nothing_yet());
    }
    if (const int error = shared_.file.error())
      return fmt::format("the samples cannot be written: {}", std::strerror(error));
    if (gpus_.empty()) return "the trace does not say which GPU the program uses";
    return shared_.busy > 0 ? "the sampler did not finish its last burst in time" : "";
  }

 private:
  void follow() {
    const std::lock_guard lock(program_mutex_);
    program_.catch_up();
    for (auto& [uuid, gpu] : program_.gpus()) {
      const int pid = gpu.pids.empty() ? 0 : *gpu.pids.begin();
      const auto [entry, is_new] = gpus_.try_emplace(uuid, uuid, pid, gpu.feed, shared_);
      if (is_new) std::thread(&GpuSampler::run, &entry->second).detach();
    }
  }

  void monitor() {
    std::map<std::string, Monitor> monitors;
    const int64_t start = now_ns();
    while (shared_.sleep_until(now_ns() + std::max(kMonitorNs, (now_ns() - start) / kDenseReadings))) {
      std::map<std::string, std::set<int>> users;
      {
        const std::lock_guard lock(program_mutex_);
        for (const auto& [uuid, gpu] : program_.gpus()) users[uuid] = gpu.pids;
      }
      for (const auto& [uuid, pids] : users) {
        const auto [entry, is_new] = monitors.try_emplace(uuid, uuid, shared_.file);
        if (!is_new) entry->second.read(pids);
        if (is_new && monitors.size() == 1) ++shared_.busy;
      }
    }
    for (auto& [uuid, one] : monitors) one.finish();
    shared_.busy -= !monitors.empty();
  }

  Shared shared_;
  std::mutex program_mutex_;
  Program program_;
  std::map<std::string, GpuSampler> gpus_;
};

int print_sets(std::span<char*> chips) {
  load_cupti(0);
  for (const char* chip : chips) {
    int number = 0;
    for (const auto& set : plan_sets(chip, nullptr, false)) {
      for (const Counter& counter : set->counters)
        fmt::print("{} {} {} {}\n", chip, number, counters::sampled::kQuantityNames[counter.quantity],
                   counter.name);
      ++number;
    }
  }
  return 0;
}

[[noreturn]] void answer(const std::string& problem) {
  write_all(STDIN_FILENO, problem + "\n");
  ::_exit(0);
}

}  // namespace
}  // namespace rafter::record::sampler

int main(int argc, char** argv) {
  using namespace rafter::record::sampler;
  const bool lists = argc > 2 && argv[1] == std::string_view("--sets");
  const bool is_early = argc == 4 && argv[2] == std::string_view("--head-start");
  try {
    if (lists) return print_sets({argv + 2, argv + argc});
    if (argc == 3 && argv[1] == std::string_view("--look-up")) return look_up_sampled_code(argv[2]), 0;
    if (argc != 2 && !is_early) rafter::fail("it is started by `rafter profile`.");
    ::setpriority(PRIO_PROCESS, 0, ::getpriority(PRIO_PROCESS, 0) + 5);
    const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
    const std::string visible_gpus = visible ? visible : "";
    // With every GPU in the order of the bus, CUPTI's device index is CUDA's whichever of the two it follows.
    ::unsetenv("CUDA_VISIBLE_DEVICES");
    ::setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID", 1);
    auto* sampler = new Sampler(argv[1]);
    if (is_early) sampler->prepare_early(visible_gpus, std::atoi(argv[3]));
    answer(sampler->run());
  } catch (const std::exception& error) {
    if (argc == 2 || is_early) answer(error.what());
    std::fprintf(stderr, "rafter-sampler: %s\n", error.what());
    return 2;
  }
}
