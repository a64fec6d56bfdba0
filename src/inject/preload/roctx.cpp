// ROCTx has no tool interface of its own. Each call is recorded, and passed on to the real library.
#include <atomic>

#include "annotations.h"
#include "lookup.h"

namespace rafter::inject::preload {
namespace {

std::atomic<uintptr_t> domain{0};
constinit thread_local int depth = 0;

const rafter_backend* backend() {
  static std::atomic<const rafter_backend*> known{nullptr};
  if (known) return known;
  const rafter_backend* found = rafter_preloaded_backend_v1();
  if (!found) return nullptr;
  domain = found->domain("roctx");
  return known = found;
}

// The real function, looked up once.
class Original {
 public:
  explicit constexpr Original(const char* name) : name_(name) {}

  // Its result, or `otherwise` if the program has no ROCTx library.
  template <class Result, class... Args>
  [[gnu::always_inline]] Result call(Result otherwise, Args... args) {
    if (!looked_up_) function_ = original(name_, __builtin_return_address(0), "roctx");
    looked_up_ = true;
    return function_ ? reinterpret_cast<Result (*)(Args...)>(function_.load())(args...) : otherwise;
  }

 private:
  const char* name_;
  std::atomic<void*> function_{nullptr};
  std::atomic<bool> looked_up_{false};
};

}  // namespace

RAFTER_STAND_IN int roctxRangePushA(const char* name) {
  static constinit Original real("roctxRangePushA");
  if (backend()) backend()->push(domain, name);
  return real.call(depth++, name);
}

RAFTER_STAND_IN int roctxRangePop() {
  static constinit Original real("roctxRangePop");
  if (backend()) backend()->pop(domain);
  return real.call(depth > 0 ? --depth : -1);
}

RAFTER_STAND_IN uint64_t roctxRangeStartA(const char* name) {
  static constinit Original real("roctxRangeStartA");
  const uint64_t id = real.call(UINT64_MAX, name);
  // The real library may count from 0, which here means "choose one".
  return backend() ? backend()->start(domain, name, id + 1) - 1 : id;
}

RAFTER_STAND_IN void roctxRangeStop(uint64_t id) {
  static constinit Original real("roctxRangeStop");
  if (backend()) backend()->end(domain, id + 1);
  real.call(0, id);
}

RAFTER_STAND_IN void roctxMarkA(const char* name) {
  static constinit Original real("roctxMarkA");
  if (backend()) backend()->mark(domain, name);
  real.call(0, name);
}

RAFTER_STAND_IN int roctxNameOsThread(const char* name) {
  static constinit Original real("roctxNameOsThread");
  if (backend()) backend()->name_thread(name);
  return real.call(0, name);
}

RAFTER_STAND_IN int roctxProfilerPause(uint64_t thread) {
  static constinit Original real("roctxProfilerPause");
  if (backend()) backend()->set_paused(1);
  return real.call(0, thread);
}

RAFTER_STAND_IN int roctxProfilerResume(uint64_t thread) {
  static constinit Original real("roctxProfilerResume");
  if (backend()) backend()->set_paused(0);
  return real.call(0, thread);
}

}  // namespace rafter::inject::preload
