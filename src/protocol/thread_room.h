#pragma once

#include <cstddef>

namespace rafter::protocol {

// The size of `rafter_thread_room`, a thread-local block that the preloaded library keeps for the collector.
constexpr size_t kThreadRoomBytes = 64;

}  // namespace rafter::protocol
