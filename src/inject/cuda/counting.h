// Exact counters. Unless they are asked for, none of this is on the path of a call.
#pragma once

#include "inject/cuda/cupti.h"

namespace rafter::inject::cuda {

// The callback to subscribe with: `tracer` itself, or one that counts and passes calls on to it.
CUpti_CallbackFunc with_counting(CUpti_CallbackFunc tracer);

// These do nothing unless counters were asked for.
void enable_counting();
void finish_counting();
// Finishes early, and says why in the capture.
void stop_counting(const char* reason);

// Exit handlers run newest first, and the profiler's libraries add theirs as they are first used. Calling
// this after such a use makes counting finish before those libraries shut down.
void finish_counting_before_exit();

}  // namespace rafter::inject::cuda
