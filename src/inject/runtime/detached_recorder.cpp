#include "inject/runtime/detached_recorder.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <csignal>
#include <cstring>
#include <string>
#include <vector>

#include "inject/runtime/cold.h"
#include "inject/runtime/connection.h"
#include "protocol/socket.h"

namespace rafter::inject {
namespace {

constexpr int kReadyTimeoutMs = 10'000;
constexpr size_t kStackBytes = 64 << 10;

struct Spawn {
  const char* program;
  int pool;
  int ready;
  char* stack;
};

std::pmr::string rafter_program() {
  Dl_info library{};
  char path[PATH_MAX];
  std::pmr::string program(cold_memory());
  if (::dladdr(reinterpret_cast<void*>(rafter_program), &library) && ::realpath(library.dli_fname, path))
    program.append(path, std::strrchr(path, '/') + 1).append(RAFTER_PROGRAM_FROM_COLLECTORS);
  return program;
}

// These two run in the program's memory, as after vfork(), so they make system calls and nothing else.
int become_recorder(void* argument) {
  const auto& spawn = *static_cast<Spawn*>(argument);
  const int pool = ::fcntl(spawn.pool, F_DUPFD, protocol::kReadyDescriptor + 1);
  const int ready = ::fcntl(spawn.ready, F_DUPFD, protocol::kReadyDescriptor + 1);
  ::dup2(pool, protocol::kPoolDescriptor);
  ::dup2(ready, protocol::kReadyDescriptor);
  ::setsid();
  const char* arguments[] = {"rafter", "record", nullptr};
  ::execv(spawn.program, const_cast<char**>(arguments));
  return 127;
}

// A process that calls exec() is always visible to its parent, so the recorder must be a grandchild.
int orphan_recorder(void* argument) {
  return ::clone(become_recorder, static_cast<Spawn*>(argument)->stack, CLONE_VM | CLONE_VFORK, argument) < 0;
}

void spawn_unseen(Spawn spawn) {
  std::pmr::vector<char> stacks(2 * kStackBytes, cold_memory());
  spawn.stack = stacks.data() + kStackBytes;
  sigset_t all;
  sigset_t previous;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &previous);
  // With no exit signal, only a wait that asks for __WCLONE sees this child.
  const pid_t child = ::clone(orphan_recorder, stacks.data() + stacks.size(), CLONE_VM | CLONE_VFORK, &spawn);
  if (child > 0) ::waitpid(child, nullptr, __WCLONE);
  ::pthread_sigmask(SIG_SETMASK, &previous, nullptr);
}

}  // namespace

bool start_detached_recorder(int pool) {
  const std::pmr::string program = rafter_program();
  int ready[2];
  if (::access(program.c_str(), X_OK) != 0 || ::pipe2(ready, O_CLOEXEC) != 0) {
    say_not_recorded("run", program.c_str());
    return false;
  }
  spawn_unseen({program.c_str(), pool, ready[1]});
  ::close(ready[1]);

  // A recorder that fails says why and hangs up. One that is only slow still gets the pool.
  pollfd answer{ready[0], POLLIN, 0};
  while (::poll(&answer, 1, kReadyTimeoutMs) < 0 && errno == EINTR) continue;
  ::close(ready[0]);
  return answer.revents != POLLHUP;
}

}  // namespace rafter::inject
