// When operators are observed. A callback on each one slows a launch-bound step by a fifth, so it is on only
// while there is something to learn, and briefly now and then to check what was learnt.
#pragma once

#include <atomic>
#include <cstdint>

#include "inject/operators/torch.h"

namespace rafter::inject::operators::bursts {

// Odd during a burst. An operator that began under another number may have had unobserved ones inside it.
inline constinit std::atomic<uint32_t> number{0};

constexpr bool is_burst(uint32_t burst) { return burst % 2 == 1; }

// Starts the first burst. False if PyTorch did not understand the callback.
bool begin(Torch::Start start, Torch::End end);

// A thread has observed this many more operators.
void charge(uint32_t operators);
// A launch was like none that is known. This starts a burst, or makes the present one longer.
void note_unknown_launch();
// A thread has made this many more launches.
void note_launches(uint32_t launches);

// A burst goes on, whatever it costs, until each hold is released.
void hold();
void release();
void release_all();
bool is_held();

// It makes no launches, and what PyTorch does in it is of no interest.
bool is_forked_child();

}  // namespace rafter::inject::operators::bursts
