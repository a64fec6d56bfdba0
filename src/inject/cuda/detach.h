// A program runs 5 to 7% slower for as long as CUPTI is attached, even with all its records off. Only
// cuptiFinalize() ends that. NVIDIA wants it called from an API exit callback, and it waits for the GPU, so
// this chooses a callback in which the program can afford to wait.
#pragma once

#include <atomic>

#include "inject/cuda/cupti.h"

namespace rafter::inject::cuda {

// The collector must have stopped its activity records.
void request_detach();
void cancel_detach();

inline constinit std::atomic<bool> detach_is_requested{false};
// At the exit of an outermost call, while a detach is requested.
void offer_detach(bool call_has_waited, CUcontext context);

// Waiting for the GPU would ruin a stream capture.
void on_capture_begins();
void on_capture_ends();
// A launch has become a node of a graph, which also shows a capture that began before the subscription.
void on_launch_captured();

// With CUDA 13.0, a graph that CUPTI has traced fails with an "unspecified launch failure" soon after CUPTI
// is finalized, even if the GPU was idle and no other thread was in a call.
void on_graph_used();
bool has_used_graphs();

// Whether this CUPTI can be finalized and started again.
bool can_finalize();

}  // namespace rafter::inject::cuda
