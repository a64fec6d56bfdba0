// A program that starts CUDA waits for the sampler to set up, since its kernels may be over before that.
//
// The recorder listens at the abstract socket that RAFTER_SAMPLING names. It hangs up, and stops listening,
// once the sampler is ready.
#pragma once

#include <poll.h>

#include <cstdlib>

#include "protocol/environment.h"
#include "protocol/socket.h"

namespace rafter::protocol {

constexpr int kLongestHeadStartMs = 3'000;

inline void give_sampler_head_start() {
  const char* name = std::getenv(env::kSampling);
  const int socket = name ? ::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0) : -1;
  if (socket < 0) return;
  const RecorderAddress recorder(name);
  if (::connect(socket, recorder.get(), recorder.length) == 0 && peer_of(socket).uid == ::geteuid()) {
    pollfd closed{socket, POLLIN, 0};
    ::poll(&closed, 1, kLongestHeadStartMs);
  }
  ::close(socket);
}

}  // namespace rafter::protocol
