// The calling thread's stack. For one that the thread has had before, this takes no lock and allocates
// nothing.
#pragma once

#include "inject/runtime/writer.h"
#include "protocol/stacks.h"

namespace rafter::inject::stacks {

// A collector's entry point calls this after inject::start().
void start();

// False under --stacks off, where every stack is 0.
bool enabled();

// Native and Python frames, without those of Rafter, CUPTI and the interpreter.
protocol::StackId current();
protocol::StackId current_python();

// current(), which the host sampler also takes for the thread's stack until leave_call(). A stack of 0
// needs no leave_call().
protocol::StackId enter_call(protocol::HostState state = protocol::HostState::native);
void leave_call();

inline void emit_call_stack(protocol::StackId stack) {
  if (stack) emit(protocol::CallStack{.stack = stack});
}

}  // namespace rafter::inject::stacks
