// `--pc-sampling`. Unless it is asked for, none of this is on the path of a call.
#pragma once

#include "inject/cuda/cupti.h"

namespace rafter::inject::cuda {

// The callback to subscribe with: `inner` itself, or one that samples and passes calls on to it.
CUpti_CallbackFunc with_pc_sampling(CUpti_CallbackFunc inner);

// These do nothing unless PC samples were asked for.
void enable_pc_sampling();
// Once exact counting has begun, CUPTI no longer knows which kernel a sample is of. So with counting there is
// one turn, which comes first.
enum class PcTurn { none, running, has_enough };
PcTurn first_pc_turn(CUcontext context);
void end_pc_turns(CUdevice device);
void finish_pc_sampling();
// Finishes early, and says why in the capture.
void stop_pc_sampling(const char* reason);

}  // namespace rafter::inject::cuda
