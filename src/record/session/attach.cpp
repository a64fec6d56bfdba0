#include "record/session/attach.h"

#include <algorithm>

#include "base/clock.h"
#include "base/error.h"
#include "base/process_status.h"
#include "base/terminal.h"
#include "base/text.h"
#include "protocol/environment.h"
#include "record/session/entered_program.h"
#include "record/session/standby.h"
#include "record/session/step_limit.h"

namespace rafter::record {
namespace {

struct AttachableApi {
  const char* name;
  // A program that uses the API has this loaded.
  const char* library;
  // Null where the program has to be standing by.
  void (*attach)(const RunningProgram&, const Attachment&);
};

// AMD's OpenCL runs on the same runtime as HIP, so rocprofv3 sees its kernels too.
constexpr AttachableApi kAttachableApis[] = {{"HIP", "libhsa-runtime64.so", attach_with_rocprofv3},
                                             {"OpenCL", "libOpenCL.so", nullptr}};

// The recorder stops by itself after steps that are marked.
std::function<bool()> has_unmarked_steps(const Attachment& attachment) {
  constexpr int64_t kSilenceNs = 10'000'000'000;
  if (attachment.steps == 0) return {};
  Progress::silence();
  return [&attachment, tell_ns = attachment.quiet ? INT64_MAX : now_ns() + kSilenceNs]() mutable {
    StepsSoFar so_far;
    try {
      so_far = count_steps(attachment.capture, attachment.step.name);
    } catch (const std::exception& error) {
      so_far.why_none = error.what();
    }
    if (!so_far.why_none.empty() && now_ns() > tell_ns) {
      notice(fmt::format("no steps so far ({}). Ctrl-C stops recording.", so_far.why_none));
      tell_ns = INT64_MAX;
    }
    return so_far.unmarked >= attachment.steps;
  };
}

void attach_to_standby(StandbyClient& client, Attachment& attachment) {
  refuse_pc_sampling(attachment);
  StepFlags& step = attachment.step;
  const StepFlags given = client.begin(attachment.capture, attachment.steps, step.name);
  step = {step.name.empty() ? given.name : step.name, step.flops ? step.flops : given.flops,
          step.peak_flops ? step.peak_flops : given.peak_flops};
  const char* message = attachment.duration_ns || attachment.steps ? "recording" : "recording until Ctrl-C";
  client.wait(attachment.quiet ? nullptr : message, attachment.duration_ns, has_unmarked_steps(attachment));
  client.end();
}

// The process may be the program, or the `rafter profile` above it.
void refuse_kept_run(pid_t pid) {
  std::vector<pid_t> family = children_of(pid);
  family.push_back(pid);
  for (const pid_t member : family) {
    if (variable_of(member, protocol::env::kKeep).empty()) continue;
    fail("process {} is being recorded with --keep. For its latest stretch: rafter save {}", pid,
         shell_join({variable_of(member, protocol::env::kCapture)}));
  }
}

}  // namespace

void refuse_pc_sampling(const Attachment& attachment) {
  if (attachment.pc_sampling_ns)
    fail("--pc-sampling: only AMD GPUs can be sampled by attaching. Use `rafter profile --pc-sampling`.");
}

void attach(Attachment& attachment) {
  if (std::optional<StandbyClient> client = StandbyClient::find(attachment.pid)) {
    if (!attachment.counters.empty())
      fail("this program stands by, so give --counters to `rafter profile --standby`.");
    return attach_to_standby(*client, attachment);
  }
  refuse_kept_run(attachment.pid);
  if (with_entered_program(attachment, [&](StandbyClient& client) { attach_to_standby(client, attachment); }))
    return;
  const RunningProgram program(attachment.pid);
  Words children;
  for (const pid_t child : children_of(attachment.pid)) children.push_back(std::to_string(child));
  const std::string list = ellipsize(join(children, ", "), 200);
  const auto* api = std::ranges::find_if(
      kAttachableApis, [&](const AttachableApi& known) { return program.has_library(known.library); });
  if (api == std::end(kAttachableApis)) {
    fail("process {} has loaded no HIP, CUDA or OpenCL library.{}", attachment.pid,
         children.empty() ? "" : " If it is a launcher, give one of its children: " + list + ".");
  }
  if (!api->attach) {
    fail(
        "process {} uses {}, and was not started for attaching. The program was not "
        "touched.\n"
        "Start it with `rafter profile --standby`, and then attach.",
        attachment.pid, api->name);
  }
  if (!children.empty() && !attachment.quiet)
    notice(fmt::format("only process {} is recorded, and not its children: {}", attachment.pid, list));
  if (attachment.steps && api->attach == attach_with_rocprofv3)
    fail("--steps is for CUDA and OpenCL. Give --duration.");
  api->attach(program, attachment);
}

}  // namespace rafter::record
