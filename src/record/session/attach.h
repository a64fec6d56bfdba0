// `attach`: records a program that is already running, and leaves it running.
#pragma once

#include <optional>

#include "record/session/recording.h"
#include "record/session/running_program.h"

namespace rafter::record {

struct Attachment {
  pid_t pid = 0;
  fs::path capture;
  // Without one, recording goes on until Rafter is interrupted or the program ends.
  std::optional<int64_t> duration_ns;
  // 0 for the default interval.
  std::optional<int64_t> pc_sampling_ns;
  bool quiet = false;
  // Recording also stops after this many steps, unless it is 0.
  int64_t steps = 0;
  StepFlags step;
  // As for `profile`. Empty if it was not given.
  std::string counters;
};

// Throws an Error, before it touches the program, if that cannot be recorded. The flags of `step` that
// are unset become those of `profile --standby`.
void attach(Attachment& attachment);

void refuse_pc_sampling(const Attachment& attachment);

// One for each API that can be attached to.
void attach_with_rocprofv3(const RunningProgram& program, const Attachment& attachment);

}  // namespace rafter::record
