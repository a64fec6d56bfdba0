// What is kept for each thread that has asked for its stack.
#pragma once

#include <pthread.h>

#include <array>
#include <atomic>
#include <memory>
#include <vector>

#include "inject/stacks/python_interpreter.h"
#include "inject/stacks/stack_cache.h"

namespace rafter::inject::stacks {

constexpr size_t kMostPythonFrames = 1024;

struct Thread {
  struct alignas(8) Call {
    protocol::StackId stack;
    protocol::HostState state;
    uint8_t is_running;
    uint16_t unused;
  };

  pid_t id;
  pthread_t handle;
  python::Extent stack;

  // For the host sampler. `latest_native` points into the cache, which is emptied only under the ColdLock.
  std::atomic<bool> makes_calls{false};
  std::atomic<Call> call{};
  std::atomic<uintptr_t> python_thread{0};
  std::atomic<const Unwound*> latest_native{nullptr};

  uint64_t library_generation = 0;
  StackCache cache;
  std::array<python::Frame, kMostPythonFrames> python;
};

inline constinit thread_local Thread* own_thread = nullptr;

void watch_threads();

// Sets `own_thread`.
Thread& add_own_thread();

// Needs the ColdLock.
const std::vector<std::shared_ptr<Thread>>& all_threads();

}  // namespace rafter::inject::stacks
