// Ties each launch to the PyTorch operator that made it. docs/operators.md describes the method.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "protocol/records.h"

namespace rafter::inject::operators {

// A kernel's arguments, as the launch call has them.
struct KernelArguments {
  void* kernel;
  void* const* values;  // null if they cannot be read
  // 0 past the last argument. It is called only while operators are observed.
  size_t (*size_of)(const KernelArguments& arguments, size_t index);
  size_t packed_size;  // of the one buffer that holds them all, if they are passed that way
};

struct Work {
  protocol::StringId name;
  // A hash of the launch shape or the bytes. It must tell apart kernels whose arguments differ in layout.
  uint64_t shape;
  KernelArguments arguments;
};

inline constinit std::atomic<bool> torch_is_attached{false};

// Starts to observe PyTorch, if the program has loaded it.
void attach();

// False if there is no need to call on_launch(). A program may load PyTorch late, so this looks for it again
// now and then.
inline bool wants_launches() {
  constinit static thread_local uint32_t launches = 0;
  if (torch_is_attached.load(std::memory_order_acquire)) return true;
  if (launches++ % 64 == 0) attach();
  return false;
}

// Call on the launching thread, before the Launch or GraphNode is written.
void on_launch(const Work& work);

// What a CUDA graph captures is observed whatever it costs, and outside the capture window too.
void begin_graph_capture();
void end_graph_capture();
// For when their ends will not be seen.
void forget_graph_captures();

}  // namespace rafter::inject::operators
