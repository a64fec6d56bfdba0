// A collector hands its pool to the recorder as one message carrying a descriptor, and hangs up. A process
// that cannot be recorded sends a note instead.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstring>

namespace rafter::protocol {

// In the abstract namespace, so that no file is left behind.
struct RecorderAddress {
  sockaddr_un address{.sun_family = AF_UNIX};
  socklen_t length;

  explicit RecorderAddress(const char* name) {
    const size_t size = ::strnlen(name, sizeof address.sun_path - 1);
    std::memcpy(address.sun_path + 1, name, size);
    length = offsetof(sockaddr_un, sun_path) + 1 + size;
  }
  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address); }
};

// False, with errno set, if that fails.
inline bool listen_at(const char* name, int socket, int backlog = SOMAXCONN) {
  const RecorderAddress address(name);
  return ::bind(socket, address.get(), address.length) == 0 && ::listen(socket, backlog) == 0;
}

struct PoolMessage {
  struct {
    char key[40];    // RAFTER_RECORDER_KEY
    char note[216];  // see unrecorded.h
  } text{};
  iovec payload{&text, sizeof text};
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {};
  msghdr header{
      .msg_iov = &payload, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};

  PoolMessage() = default;
  PoolMessage(const PoolMessage&) = delete;

  void set_pool(int fd) {
    cmsghdr* rights = CMSG_FIRSTHDR(&header);
    *rights = {.cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    std::memcpy(CMSG_DATA(rights), &fd, sizeof fd);
  }

  int pool() {
    int fd = -1;
    cmsghdr* rights = CMSG_FIRSTHDR(&header);
    if (rights && rights->cmsg_type == SCM_RIGHTS) std::memcpy(&fd, CMSG_DATA(rights), sizeof fd);
    return fd;
  }
};

// Anyone can reach an abstract socket, so each side checks who the other is. pid is 0 if it cannot tell.
inline ucred peer_of(int socket) {
  ucred peer{0, static_cast<uid_t>(-1), 0};
  socklen_t size = sizeof peer;
  ::getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size);
  return peer;
}

// Sends a pool, or if that is -1 a note. Only a recorder of this user, or of root, is trusted with either.
inline bool send_to_recorder(const char* name, const char* key, int pool, const char* note = "") {
  const int socket = name ? ::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0) : -1;
  if (socket < 0) return false;
  const RecorderAddress recorder(name);
  PoolMessage message;
  if (key) std::memcpy(message.text.key, key, ::strnlen(key, sizeof message.text.key - 1));
  std::memcpy(message.text.note, note, ::strnlen(note, sizeof message.text.note - 1));
  if (pool >= 0) message.set_pool(pool);
  if (pool < 0) message.header.msg_controllen = 0;
  // When thousands of processes start at once, the recorder's queue fills, and so does the user's allowance
  // of descriptors in transit. Both empty within moments.
  int patience_ms = 5000;
  const auto succeeds = [&](auto call) {
    while (call() < 0) {
      if ((errno != EAGAIN && errno != ETOOMANYREFS) || (patience_ms -= 10) < 0) return false;
      ::usleep(10'000);
    }
    return true;
  };
  const bool sent = succeeds([&] { return ::connect(socket, recorder.get(), recorder.length); }) &&
                    (peer_of(socket).uid == ::geteuid() || peer_of(socket).uid == 0) &&
                    succeeds([&] { return ::sendmsg(socket, &message.header, MSG_NOSIGNAL); });
  ::close(socket);
  return sent;
}

// Where a detached recorder finds the pool, and the pipe that it closes once it is ready.
constexpr int kPoolDescriptor = 3;
constexpr int kReadyDescriptor = 4;

}  // namespace rafter::protocol
