// A thread's Python frames, read without the GIL.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "inject/stacks/memory.h"

namespace rafter::inject::stacks::python {

struct Frame {
  const void* frame;
  // These two identify a code object, even after its address has been given to another.
  const void* code;
  uint32_t code_generation;
  // In bytes from the start of the bytecode.
  uint32_t instruction;
  // An address in the native frame that is running this one. 0 in Python 3.9, which keeps none.
  uintptr_t anchor;
};

// 312, or 0 if the process has no interpreter that can be read.
int version();

// The calling thread's PyThreadState, or 0.
uintptr_t own_thread();

// Both fill `out`, innermost first, and return the count. They take no lock and allocate nothing.
size_t own_frames(std::span<Frame> out);
// Another thread may be changing its frames meanwhile, so they need checking: see python_code.h.
size_t frames_of(uintptr_t thread, Snapshot& snapshot, std::span<Frame> out);
// Where the frame notes which instruction it is at.
uintptr_t instruction_address(const Frame& frame);

// The rest is only for the calling thread's own frames.

// Qualified from 3.11 on, like "Linear.forward".
std::string function_name(const Frame& frame);
std::string file_name(const Frame& frame);

// The first argument, such as `self`. Null if there is none.
const void* first_local(const Frame& frame);
// Fills `out` with the first local variables, null where one is unbound, and returns their count.
size_t locals(const Frame& frame, std::span<const void*> out);
const void* type_of(const void* object);
const char* type_name(const void* object);

}  // namespace rafter::inject::stacks::python
