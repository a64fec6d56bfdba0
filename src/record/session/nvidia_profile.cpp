#include "record/session/nvidia_profile.h"

#include <unistd.h>

#include <cstdlib>

#include "base/error.h"
#include "base/terminal.h"
#include "counters/exact/names.h"
#include "gpu/nvidia/driver.h"
#include "import/open/open_capture.h"
#include "protocol/environment.h"
#include "record/session/added_parts.h"
#include "record/session/nvidia_pc_sampling.h"
#include "record/session/nvidia_request.h"
#include "record/session/pass_progress.h"
#include "record/session/replay_join.h"
#include "record/session/reruns.h"

namespace rafter::record {
namespace {

using counters::exact::Request;

// The program and the launchers get Rafter's variables from its own environment.
int run_with(const Request& request, const Recording& recording) {
  ::setenv(protocol::env::kCounters, request.encode().c_str(), 1);
  return run_recorded(recording);
}

int run_once(Request request, const Recording& recording) {
  std::optional<PassProgress> progress;
  if (recording.verbosity >= 0 && !recording.job && ::isatty(STDERR_FILENO))
    request.folder = progress.emplace().folder();
  return run_with(request, recording);
}

int64_t planned_passes(capture::Capture& capture) {
  const std::string sql = fmt::format("SELECT max(value::BIGINT) FROM device_properties WHERE name = '{}'",
                                      counters::exact::kPlannedPasses);
  return capture.database().query(sql).rows.at(0).integer(0).value_or(0);
}

class ApplicationReplay {
 public:
  ApplicationReplay(Request request, const Recording& recording)
      : request_(std::move(request)),
        recording_(recording),
        folder_(fs::absolute(recording.capture) / "replay") {}
  ApplicationReplay(const ApplicationReplay&) = delete;
  ~ApplicationReplay() {
    std::error_code ignored;
    if (!request_.folder.empty()) fs::remove_all(folder_, ignored);
  }

  int run(bool by_grid) {
    if (const int status = run_with(request_, recording_)) return reruns_.lose_all(status);
    // PC samples come from the traced run.
    choose_pc_sampling(std::nullopt, recording_);
    auto trace = import::open_capture(recording_.capture);
    const int64_t passes = planned_passes(*trace);
    ReplayJoin join(*trace, by_grid);
    trace.reset();
    request_.folder = folder_;
    // This stays if Rafter is killed, or fails, from here on.
    const int warning = add_loss(recording_.capture, "incomplete",
                                 "profiling has not finished, so some counter passes are missing");
    int status = 0;
    for (int64_t pass = 1; pass <= passes && status == 0 && !refused_; ++pass)
      status = run_pass(pass, passes, join, true);
    remove_part(recording_.capture, warning);
    return status;
  }

 private:
  int run_pass(int64_t pass, int64_t passes, ReplayJoin& join, bool is_first_try) {
    const std::string name = reruns_.begin(pass, passes);
    Recording again = recording_;
    again.capture = folder_ / "run";
    again.ceilings.clear();
    fs::remove_all(again.capture);
    request_.run = pass;
    if (const int status = run_with(request_, again)) return reruns_.lose_from(pass, passes, status);
    const auto run = import::open_capture(again.capture);
    refused_ = run->row_count("counters") == 0 &&
               !run->database().query("FROM losses WHERE kind = 'no-counters'").rows.empty();
    bool repeat = false;
    add_part(recording_.capture,
             [&](capture::Tables& tables) { repeat = join.add(*run, name, is_first_try, tables); });
    return repeat ? run_pass(pass, passes, join, false) : 0;
  }

  Request request_;
  const Recording& recording_;
  fs::path folder_;
  // Further runs would be refused the counters too.
  bool refused_ = false;
  const Reruns reruns_{recording_};
};

void explain_if_nothing_was_counted(const fs::path& path) {
  const auto capture = import::open_capture(path);
  const bool is_explained = capture->row_count("counters") > 0 ||
                            !capture->database()
                                 .query(
                                     "(SELECT 1 FROM losses WHERE kind IN ('no-counters', 'failed-pass', "
                                     "'not-counted', 'cuda-unavailable')) "
                                     "UNION ALL (SELECT 1 FROM dispatches WHERE work_id IS NOT NULL LIMIT 1)")
                                 .rows.empty();
  if (is_explained) return;
  add_loss(
      path, "no-counters",
      planned_passes(*capture) > 0
          ? "no counters were collected, since no launch matched -k, -d, --nth, --share and --skip-kernel"
          : "no counters were collected, since no CUDA kernel was launched while recording. NVIDIA has none "
            "for OpenCL.");
}

}  // namespace

bool may_reach_nvidia_gpu(const Recording& recording) {
  return std::getenv(protocol::env::kCupti) || LaunchCommand(recording.command).starts_ranks() ||
         gpu::nvidia_driver();
}

std::optional<Request> choose_nvidia(const CounterFlags& flags, const Recording& recording) {
  if (flags.pc_sampling && (!flags.replay.empty() || flags.filter().names_dispatches())) {
    fail(
        "on NVIDIA GPUs, --pc-sampling takes the first launches, which --replay and -d need to count. Make a "
        "run for each.");
  }
  choose_pc_sampling(pc_sampling_interval_ns(flags.pc_sampling), recording);
  if (!flags.exact()) return std::nullopt;
  if (!may_reach_nvidia_gpu(recording)) {
    fail(
        "exact counters are not available here: they need NVIDIA's driver, or an AMD GPU and rocprofv3 on "
        "PATH.\n"
        "Leave out --counters exact and the flags that choose counters, like -b and -k, to trace.");
  }
  if (!has_cuda_collector())
    fail(
        "exact counters are not available here: Rafter was built without the CUDA toolkit. Build it again "
        "with one.");
  if (!flags.arch.empty()) fail("--arch: on NVIDIA, the GPU's own architecture is used. Leave it out.");
  if (flags.replay == "application" && recording.job)
    fail(
        "--replay application cannot start one rank again by itself. Put `rafter profile` in front of the "
        "launcher.");
  return nvidia_request(flags);
}

int run_counted(const std::optional<Request>& request, const CounterFlags& flags,
                const Recording& recording) {
  ::unsetenv(protocol::env::kCounters);
  if (!request) return run_recorded(recording);
  const int status = request->replay == counters::exact::Replay::application
                         ? ApplicationReplay(*request, recording).run(flags.join_type == "grid")
                         : run_once(*request, recording);
  try {
    // A rank cannot judge the whole job, which may still be running.
    if (!recording.job) explain_if_nothing_was_counted(recording.capture);
  } catch (const Error& error) {
    // The exit status belongs to the program.
    if (recording.verbosity >= 0) warn(error.what());
  }
  return status;
}

}  // namespace rafter::record
