#include "record/session/attach.h"

#include <climits>

#include "base/error.h"
#include "base/text.h"
#include "cli/entries.h"
#include "cli/shared/filter_flags.h"
#include "cli/shared/summary.h"
#include "record/session/counter_flags.h"

namespace rafter::cli {
namespace {

class Attach : public Command {
  std::vector<Option> options() override {
    const std::vector<Option> own = {
        {"pid",
         &pid_,
         "The process to record: a CUDA or ROCm program, or one under `profile --standby`",
         {},
         true},
        {"-o,--output", &output_, "A new or empty folder for the capture", {}, true},
        {"--duration", &duration_, "Record for this long, like 5s (default: until Ctrl-C)"},
        {"--steps", &steps_, "Record this many steps; at least so many if the program does not mark them"},
        {"--counters",
         &counters_,
         "For a CUDA program that was started without Rafter (default: sampled)",
         {"sampled", "off"}},
        {"--pc-sampling", &pc_sampling_, "[INTERVAL]: also sample the instructions inside kernels"},
        {"-q,--quiet", &quiet_, "Print nothing"}};
    return joined({own, step_options(filters_)});
  }

  int run() override {
    const std::optional<int64_t> pid = parse_integer(pid_);
    if (!(pid > 0 && pid <= INT_MAX)) fail("'{}' is not a process id. `pgrep -f NAME` finds one.", pid_);
    record::Attachment attachment{.pid = static_cast<pid_t>(*pid),
                                  .capture = output_,
                                  .pc_sampling_ns = record::pc_sampling_interval_ns(pc_sampling_),
                                  .quiet = quiet_};
    if (!duration_.empty()) attachment.duration_ns = parse_duration_ns(duration_, "--duration");
    attachment.steps = steps_.empty() ? 0 : parse_integer(steps_).value_or(-1);
    if (!steps_.empty() && attachment.steps < 1) fail("--steps takes a whole number above zero.");
    attachment.counters = counters_;
    check_step_flags(filters_);
    attachment.step = {filters_.step, filters_.step_flops, filters_.peak_flops};
    record::attach(attachment);
    const record::StepFlags& step = attachment.step;
    if (!quiet_)
      print_summary(output_, {.step = step.name, .step_flops = step.flops, .peak_flops = step.peak_flops});
    return 0;
  }

  std::string pid_;
  std::string output_;
  std::string duration_;
  std::string steps_;
  std::string counters_;
  analysis::Filters filters_;
  WordOrNone pc_sampling_;
  bool quiet_ = false;
};

}  // namespace

std::unique_ptr<Command> attach_command() { return std::make_unique<Attach>(); }

}  // namespace rafter::cli
