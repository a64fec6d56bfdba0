// A program's first annotation may be made in a signal handler, where it is not safe to load a library or to
// allocate. So the collector is loaded now, though it does nothing until it is called.
#include <dlfcn.h>

#include <cerrno>

#include "annotations.h"
#include "lookup.h"
#include "protocol/thread_room.h"

namespace rafter::inject::preload {
namespace {

const rafter_backend* (*get_backend)() = nullptr;

// Another library's constructor may come first and annotate.
[[gnu::constructor]] void load_collector() {
  if (get_backend) return;
  const int program_errno = errno;
  get_backend = reinterpret_cast<decltype(get_backend)>(collector_function("rafter_backend_v1"));
  ::dlerror();
  errno = program_errno;
}

}  // namespace

struct alignas(16) Room {
  char bytes[protocol::kThreadRoomBytes];
};

extern "C" {
[[gnu::visibility("default"),
  gnu::tls_model("initial-exec")]] constinit thread_local Room rafter_thread_room{};
}

const rafter_backend* rafter_preloaded_backend_v1() {
  load_collector();
  return get_backend ? get_backend() : nullptr;
}

}  // namespace rafter::inject::preload
