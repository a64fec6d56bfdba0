// Writes the capture of a long training run, as a recorder would:
// run_generator FOLDER EVENTS [VARIANT [ROWS]]. It prints what a report must find, as JSON.
//
// A step is 250 kernels with their calls, stacks and operators, two copies and 28 ranges. Three faults are
// planted. Every step waits for its batch at train.py:40. The step at seven tenths of the run also collects
// garbage at train.py:47. From nine tenths on, the attention kernel takes three times as long.
//
// The VARIANT `kernels` or `ranges` gives every one of those a number of its own. The others are in
// add_side_row(), and give each kernel ROWS rows in another table.
#include <fmt/core.h>

#include <map>
#include <random>

#include "analysis/finish_slice.h"
#include "analysis/ranks/finish_part.h"
#include "base/intervals.h"
#include "capture/schema/memory_rows.h"
#include "capture/schema/stack_rows.h"

namespace rafter {
namespace {

constexpr int64_t kEventsInStep = 533;
constexpr int64_t kStepsInSlice = 1900;
constexpr int64_t kStepsInEpoch = 5000;
constexpr int kLayers = 12;
constexpr int64_t kProcess = 0, kThread = 1000, kDevice = 0, kQueue = 1;
constexpr int64_t kStartNs = 1'000'000'000;
constexpr int64_t kLoadingNs = 1'500'000;
constexpr int64_t kCollectingNs = 50'000'000;
constexpr int64_t kCallNs = 3000, kBetweenCallsNs = 5000, kLatencyNs = 6000, kBetweenKernelsNs = 1000;

// The lines of the program. Each has the frame and the stack with its number.
enum Line { kMain = 1, kModel = 20, kLoad = 40, kUpload = 41, kForward = 42, kUpdate = 45, kLog = 47 };

struct Operator {
  const char* name;
  const char* shapes;
  const char* types;
  int line;
  std::vector<std::pair<std::string, int64_t>> kernels;
};

const std::vector<Operator>& layer_operators() {
  constexpr const char* kProduct = "[[4096, 1024], [1024, 1024]]";
  constexpr const char* kTypes = R"(["c10::BFloat16", "c10::BFloat16"])";
  static const std::vector<Operator> all = {
      {"aten::mm", kProduct, kTypes, kModel, {{"gemm<128>", 40'000}, {"gemm<64>", 20'000}}},
      {"aten::_flash_attention_forward", "", "", kModel + 1, {{"flash_attention", 50'000}}},
      {"aten::mm", kProduct, kTypes, kModel + 2, {{"gemm<128>", 40'000}, {"gemm<64>", 20'000}}},
      {"aten::layer_norm", "", "", kModel + 3, {{"moments", 8000}, {"layer_norm", 12'000}}},
      {"aten::convolution", "", "", kModel + 4, {{"im2col", 9000}, {"conv", 30'000}, {"col2im", 9000}}}};
  return all;
}

class Run {
 public:
  Run(capture::Tables& tables, int64_t steps, std::string_view variant, int64_t side_rows)
      : tables_(tables), steps_(steps), variant_(variant), side_rows_(side_rows) {
    tables.add(capture::Thread{kProcess, kThread, "main"});
    tables.add(capture::Device{kDevice, "NVIDIA", "generated", "sm_90", "cuda", {}, "node", 0, 132});
    const auto add_line = [&](int line, const char* function, const char* file, capture::Integer caller) {
      tables.add(capture::Frame{line, "python", function, file, line});
      tables.add(capture::Stack{line, caller, line});
    };
    add_line(kMain, "<module>", "/home/user/train.py", {});
    for (const int line : {kLoad, kUpload, kForward, kUpdate, kLog})
      add_line(line, "train", "/home/user/train.py", kMain);
    for (const Operator& each : layer_operators())
      add_line(each.line, "forward", "/home/user/model.py", kForward);
  }

  void add_step(int64_t step) {
    if (step % kStepsInEpoch == 0) open("epoch");
    open(fmt::format("ProfilerStep#{}", step));
    stall(kLoad, "dataloader", kLoadingNs);
    if (step == slow_step()) stall(kLog, "gc", kCollectingNs);
    copy("h2d", kUpload, 1 << 20, 50'000);
    for (const bool backward : {false, true}) {
      open(backward ? "backward" : "forward");
      for (int layer = 0; layer < kLayers; ++layer) {
        open(fmt::format("layer{}", layer));
        for (const Operator& each : layer_operators()) call(each, backward, step >= first_late_step());
        close();
      }
      close();
    }
    open("Optimizer.step#AdamW.step");
    static const Operator update{
        "aten::_fused_adamw_", "", "", kUpdate, {10, {"multi_tensor_apply", 25'000}}};
    call(update, false, false);
    close();
    copy("d2h", kLog, 4, 2000);
    add_call("cudaStreamSynchronize", kLog, device_ns_ + kLatencyNs);
    close();
    if ((step + 1) % kStepsInEpoch == 0 || step + 1 == steps_) close();
  }

  int64_t now_ns() const { return host_ns_; }

  void print_truth() const {
    std::string kernels;
    for (const auto& [name, total] : totals_) {
      kernels += fmt::format(R"({}"{}":{{"count":{},"total_ns":{}}})", kernels.empty() ? "" : ",", name,
                             total.count, total.ns);
    }
    fmt::print(
        R"({{"events":{},"steps":{},"slow_step":{},"first_late_step":{},"loading_ns":{},"kernels":{{{}}}}})"
        "\n",
        calls_ + dispatches_ + ranges_ + 2 * steps_, steps_, slow_step(), first_late_step(),
        steps_ * kLoadingNs, kernels);
  }

 private:
  struct Open {
    int64_t id;
    std::string name;
    int64_t start_ns;
  };
  struct Total {
    int64_t count = 0;
    int64_t ns = 0;
  };

  int64_t slow_step() const { return steps_ * 7 / 10; }
  int64_t first_late_step() const { return steps_ * 9 / 10; }

  void open(std::string name) {
    if (variant_ == "ranges") name = fmt::format("request {}", ranges_);
    open_.push_back({ranges_++, std::move(name), host_ns_});
    host_ns_ += 100;
  }

  void close() {
    host_ns_ += 100;
    const Open range = std::move(open_.back());
    open_.pop_back();
    tables_.add(capture::Range{range.id,
                               open_.empty() ? capture::Integer() : open_.back().id,
                               kProcess,
                               kThread,
                               {},
                               range.name,
                               range.start_ns,
                               host_ns_});
  }

  void stall(int line, const char* state, int64_t ns) {
    tables_.add(capture::HostSample{kProcess, kThread, host_ns_, host_ns_ + ns, line, state});
    host_ns_ += ns;
  }

  int64_t add_call(const char* name, int line, int64_t end_ns) {
    tables_.add(
        capture::Call{calls_, kProcess, kThread, "cuda", name, host_ns_, end_ns, 0, open_.back().id, line});
    host_ns_ = end_ns + kBetweenCallsNs;
    return calls_++;
  }

  Interval enqueue(int64_t ns) {
    const int64_t start_ns = std::max(host_ns_ + kLatencyNs, device_ns_ + kBetweenKernelsNs);
    device_ns_ = start_ns + ns;
    return {start_ns, device_ns_};
  }

  void copy(const char* direction, int line, int64_t bytes, int64_t ns) {
    const Interval time = enqueue(ns);
    tables_.add(capture::Transfer{add_call("cudaMemcpyAsync", line, host_ns_ + kCallNs), kProcess, kDevice,
                                  kQueue, "copy", direction, bytes, time.start, time.end, open_.back().id,
                                  "pinned", line});
  }

  void call(const Operator& called, bool backward, bool is_late) {
    tables_.add(capture::OperatorCall{
        operator_calls_, kProcess, called.name, called.shapes, called.types, {}, {}, "Block", backward, 0});
    for (const auto& [name, usual_ns] : called.kernels) {
      // As on a GPU, durations are whole ticks of 32 ns.
      const int64_t ns = usual_ns * (is_late && called.line == kModel + 1 ? 3 : 1) +
                         32 * static_cast<int64_t>(random_() % 32);
      const std::string own = variant_ == "kernels" ? fmt::format("kernel_{}", dispatches_) : "";
      const int64_t launched_ns = host_ns_;
      const Interval time = enqueue(ns);
      tables_.add(capture::Dispatch{.dispatch_id = dispatches_++,
                                    .call_id = add_call("cudaLaunchKernel", called.line, host_ns_ + kCallNs),
                                    .range_id = open_.back().id,
                                    .process_id = kProcess,
                                    .device_id = kDevice,
                                    .queue_id = kQueue,
                                    .kernel = own.empty() ? name : own,
                                    .start_ns = time.start,
                                    .end_ns = time.end,
                                    .latency_ns = time.start - launched_ns,
                                    .grid_x = 1024,
                                    .block_x = 256,
                                    .stack_id = called.line,
                                    .operator_call_id = operator_calls_});
      const int64_t row_ns = (host_ns_ - launched_ns) / side_rows_;
      for (int64_t row = 0; row < side_rows_; ++row)
        add_side_row(called.line, {launched_ns + row * row_ns, launched_ns + (row + 1) * row_ns});
      Total& total = totals_[name];
      total = {total.count + 1, total.ns + ns};
    }
    ++operator_calls_;
  }

  void add_side_row(int line, Interval time) {
    const int64_t bytes = 1024 * (1 + dispatches_ % 7), range = open_.back().id;
    if (variant_ == "allocations") {
      tables_.add(capture::Allocation{kProcess, kDevice, "device", bytes, time.start, time.end, line});
    } else if (variant_ == "tensors") {
      tables_.add(capture::Tensor{kProcess, kDevice, bytes, time.start, time.end, line, bytes, 1 << 20});
    } else if (variant_ == "marks") {
      tables_.add(capture::Mark{kProcess, kThread, range, {}, "launched", time.start});
    } else if (variant_ == "values") {
      tables_.add(
          capture::Mark{kProcess, kThread, range, {}, "queued", time.start, static_cast<double>(bytes)});
    } else if (variant_ == "host_samples") {
      tables_.add(capture::HostSample{kProcess, kThread, time.start, time.end, line, "python"});
    } else if (variant_ == "samples") {
      tables_.add(capture::Sample{kDevice, "DRAM bandwidth", time.start, time.end, static_cast<double>(bytes),
                                  "GB/s"});
    }
  }

  capture::Tables& tables_;
  const int64_t steps_;
  const std::string_view variant_;
  const int64_t side_rows_;
  std::minstd_rand random_;
  int64_t host_ns_ = kStartNs, device_ns_ = kStartNs;
  int64_t calls_ = 0, dispatches_ = 0, ranges_ = 0, operator_calls_ = 0;
  std::vector<Open> open_;
  std::map<std::string_view, Total> totals_;
};

void write_run(const fs::path& folder, int64_t steps, std::string_view variant, int64_t side_rows) {
  capture::create_capture_folder(folder);
  capture::Manifest manifest = capture::Manifest::create();
  manifest.command = {"python", "train.py"};
  manifest.start_ns = kStartNs;
  manifest.write(folder);

  capture::PartWriter writer(folder, 0);
  capture::Tables tables(writer);
  Run run(tables, steps, variant, side_rows);
  for (int64_t step = 0; step < steps; ++step) {
    run.add_step(step);
    if ((step + 1) % std::max<int64_t>(kStepsInSlice / side_rows, 1) > 0) continue;
    tables.flush();
    analysis::finish_slice(folder, writer, run.now_ns());
  }
  tables.add(capture::Process{kProcess, "node", kThread, {}, "python train.py", kStartNs, run.now_ns()});
  tables.flush();
  manifest.end_ns = run.now_ns();
  manifest.exit_status = 0;
  manifest.write(folder);
  analysis::finish_part(folder, writer, {}, false);
  run.print_truth();
}

}  // namespace
}  // namespace rafter

int main(int argc, char** argv) try {
  if (argc < 3 || argc > 5) return 2;
  const auto events = static_cast<int64_t>(std::stod(argv[2]));
  rafter::write_run(argv[1], (events + rafter::kEventsInStep - 1) / rafter::kEventsInStep,
                    argc > 3 ? argv[3] : "", argc > 4 ? std::max(std::stoll(argv[4]), 1LL) : 1);
  return 0;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 2;
}
