#include "inject/stacks/python.h"

#include <algorithm>

#include "inject/stacks/python_code.h"
#include "inject/stacks/python_interpreter.h"

namespace rafter::inject::stacks::python {
namespace {

// From 3.12, each entry to the evaluation loop links in a frame of its own, which lies on the native stack.
constexpr uint8_t kFirstNativeOwner = 3;
// From 3.14, a reference in a frame has flags in its lowest bits. Both are set in one that is a number.
constexpr uintptr_t kTagBits = 3;
// After the object's header, in PyTypeObject.
constexpr size_t kTypeName = 8;

[[gnu::always_inline]] inline uint32_t instruction_of(const Interpreter& python, uintptr_t frame,
                                                      uintptr_t code, Memory memory) {
  const uintptr_t field = frame + python.frame.instruction;
  if (python.version < 311) return memory.read<uint32_t>(field) * (python.version == 310 ? 2 : 1);
  uintptr_t bytecode = code + python.code.size;
  // With free threading, each thread specialises a copy of the bytecode.
  if (python.frame.bytecode_copy) {
    if (const size_t copy = memory.read<uint32_t>(frame + python.frame.bytecode_copy))
      bytecode = memory.read(memory.read(code + python.code.bytecode_copies) + 8 * (copy + 1));
  }
  return memory.read(field) - bytecode;
}

[[gnu::always_inline]] inline size_t walk(const Interpreter& python, uintptr_t thread, Memory memory,
                                          std::span<Frame> out) {
  uintptr_t c_frame = python.thread.c_frame ? memory.read(thread + python.thread.c_frame) : 0;
  uintptr_t frame = python.thread.top_frame ? memory.read(thread + python.thread.top_frame) : 0;
  // Finalizing frees the states of daemon threads, but not their frames. So this check follows the reads.
  if (python.is_finalizing()) return 0;
  if (!python.thread.top_frame) frame = memory.read(c_frame + python.c_frame.top_frame);

  size_t count = 0;
  size_t anchored = 0;
  // The bound is for a loop, which a racing read can make.
  for (size_t step = 0; frame && count < out.size() && step < 4 * out.size();
       ++step, frame = memory.read(frame + python.frame.previous)) {
    if (python.version >= 312 && memory.read<uint8_t>(frame + python.frame.owner) >= kFirstNativeOwner) {
      for (; anchored < count; ++anchored) out[anchored].anchor = frame;
      continue;
    }
    const uintptr_t code = memory.read(frame + python.frame.code) & ~kTagBits;
    out[count++] = {reinterpret_cast<const void*>(frame), reinterpret_cast<const void*>(code),
                    generation_of(code).load(std::memory_order_relaxed),
                    instruction_of(python, frame, code, memory), c_frame};
    // In 3.11, the byte before the owner says that the evaluation loop was entered for this frame.
    const bool is_entry = python.version == 310 ||
                          (python.version == 311 && memory.read<uint8_t>(frame + python.frame.owner - 1));
    if (is_entry && c_frame) c_frame = memory.read(c_frame + python.c_frame.previous);
  }
  return count;
}

}  // namespace

int version() {
  const Interpreter* python = interpreter;
  return python ? python->version : 0;
}

uintptr_t own_thread() {
  const Interpreter* python = interpreter;
  return python && !python->is_finalizing() ? python->this_thread() : 0;
}

size_t own_frames(std::span<Frame> out) {
  const uintptr_t thread = own_thread();
  return thread ? walk(*interpreter, thread, Memory(), out) : 0;
}

size_t frames_of(uintptr_t thread, Snapshot& snapshot, std::span<Frame> out) {
  return thread ? walk(*interpreter, thread, Memory{&snapshot}, out) : 0;
}

uintptr_t instruction_address(const Frame& frame) {
  return address_of(frame.frame) + interpreter.load()->frame.instruction;
}

std::string function_name(const Frame& frame) { return Code::read(frame.code, {}).value_or(Code()).function; }

std::string file_name(const Frame& frame) { return Code::read(frame.code, {}).value_or(Code()).file; }

const void* first_local(const Frame& frame) {
  const void* local = nullptr;
  const bool has_arguments =
      locals(frame, {&local, 1}) &&
      Memory().read<int32_t>(address_of(frame.code) + interpreter.load()->code.arguments);
  return has_arguments ? local : nullptr;
}

size_t locals(const Frame& frame, std::span<const void*> out) {
  const Interpreter& python = *interpreter;
  const Memory memory;
  if (python.type_of(address_of(frame.code), memory) != python.code_type) return 0;
  out = out.first(
      std::min<size_t>(out.size(), memory.read<uint32_t>(address_of(frame.code) + python.code.locals)));
  for (size_t index = 0; index < out.size(); ++index) {
    uintptr_t local = memory.read(address_of(frame.frame) + python.frame.locals + index * sizeof local);
    local = (local & kTagBits) == kTagBits ? 0 : local & ~kTagBits;
    if (local && python.type_of(local, memory) == python.cell_type)
      local = memory.read(local + python.object);
    out[index] = reinterpret_cast<const void*>(local);
  }
  return out.size();
}

const void* type_of(const void* object) {
  return reinterpret_cast<const void*>(interpreter.load()->type_of(address_of(object), {}));
}

const char* type_name(const void* object) {
  return Memory().read<const char*>(address_of(type_of(object)) + interpreter.load()->object + kTypeName);
}

}  // namespace rafter::inject::stacks::python
