#include "inject/stacks/stacks.h"

#include <cerrno>
#include <memory>
#include <utility>

#include "inject/runtime/cold.h"
#include "inject/runtime/definitions.h"
#include "inject/stacks/host_sampler.h"
#include "inject/stacks/libraries.h"
#include "inject/stacks/stack_table.h"
#include "inject/stacks/threads.h"
#include "protocol/environment.h"

namespace rafter::inject::stacks {
namespace {

using protocol::StackId;

std::atomic<bool> is_enabled{false};

// The slow paths make system calls, and the program may be about to look at errno.
struct KeepErrno {
  int value = errno;
  ~KeepErrno() { errno = value; }
};

[[gnu::noinline]] Thread& prepare_thread(uint64_t generation) {
  const KeepErrno keep;
  Thread& thread = own_thread ? *own_thread : add_own_thread();
  const ColdLock lock;
  thread.latest_native = nullptr;
  thread.cache = {};
  thread.library_generation = generation;
  return thread;
}

Thread& ready_thread() {
  Thread* thread = own_thread;
  const uint64_t generation = library_generation();
  if (!thread || thread->library_generation != generation || thread->cache.is_full()) [[unlikely]]
    return prepare_thread(generation);
  return *thread;
}

[[gnu::noinline]] const Unwound* learn_native(Thread& thread, const Registers& registers,
                                              const StackCache::Branch& branch) {
  const KeepErrno keep;
  // The end of a stack that the program made for itself, as for a fiber, is unknown.
  const auto snapshot = thread.stack.holds(registers.sp) ? nullptr : std::make_unique<Snapshot>();
  const uintptr_t end = snapshot ? UINTPTR_MAX : thread.stack.start + thread.stack.size;
  const Unwound* native = [&] {
    const ColdLock lock;
    Unwound unwound = unwind(registers, end, {snapshot.get()});
    // It may be a word that could not be read.
    if (snapshot && unwound.words.back().value == 0) unwound.words.pop_back();
    return thread.cache.add(branch, std::move(unwound));
  }();
  if (const std::string path = take_new_libpython(); !path.empty()) python::find_interpreter(path.c_str());
  return native;
}

[[gnu::noinline]] StackId learn_merged(Thread& thread, const Unwound* native,
                                       std::span<const python::Frame> python) {
  const KeepErrno keep;
  const ColdLock lock;
  const std::span<const NativeFrame> frames = native ? native->frames : std::span<const NativeFrame>();
  static bool reported_depth = false;
  if ((frames.size() == kMostNativeFrames || python.size() == kMostPythonFrames) &&
      !std::exchange(reported_depth, true))
    report_loss("no-stacks", 0, "stacks of over 1,024 Python or 4,096 native frames lack the outer ones");
  const StackId id = intern_stack(frames, python, immortal<CodeCache>(), Purpose::call);
  thread.cache.add(native, python, id);
  return id;
}

StackId merge_with_python(Thread& thread, const Unwound* native) {
  const std::span python(thread.python.data(), python::own_frames(thread.python));
  const StackId* known = thread.cache.find(native, python);
  return known ? *known : learn_merged(thread, native, python);
}

// The attributes keep `registers` on the stack, always at the same distance from the stack pointer.
[[gnu::noinline, gnu::no_sanitize_address]] const Unwound* native_stack(Thread& thread) {
  Registers registers;
  read_registers(registers);
  StackCache::Branch branch;
  const Unwound* known = thread.cache.find(registers, branch);
  return known ? known : learn_native(thread, registers, branch);
}

}  // namespace

void start() {
  static std::atomic<bool> started{false};
  const char* setting = std::getenv(protocol::env::kStacks);
  if ((setting && std::string_view(setting) == "off") || started.exchange(true)) return;
  const KeepErrno keep;
  watch_libraries();
  watch_threads();
  python::find_interpreter();
  is_enabled = true;
}

bool enabled() { return is_enabled.load(std::memory_order_acquire); }

StackId current() {
  if (!enabled()) return 0;
  Thread& thread = ready_thread();
  return merge_with_python(thread, native_stack(thread));
}

StackId current_python() { return enabled() ? merge_with_python(ready_thread(), nullptr) : 0; }

StackId enter_call(protocol::HostState state) {
  if (!enabled()) return 0;
  Thread& thread = ready_thread();
  const Unwound* native = native_stack(thread);
  const StackId stack = merge_with_python(thread, native);
  if (!thread.makes_calls.load(std::memory_order_relaxed)) [[unlikely]] {
    const KeepErrno keep;
    sample_from_now_on(thread);
  }
  thread.python_thread.store(python::own_thread(), std::memory_order_relaxed);
  thread.latest_native.store(native, std::memory_order_release);
  thread.call.store({stack, state, stack != 0}, std::memory_order_relaxed);
  return stack;
}

void leave_call() {
  if (own_thread) own_thread->call.store({}, std::memory_order_relaxed);
}

}  // namespace rafter::inject::stacks
