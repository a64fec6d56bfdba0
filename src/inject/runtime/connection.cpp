#include "inject/runtime/connection.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <span>
#include <string>

#include "inject/runtime/cold.h"
#include "inject/runtime/definitions.h"
#include "inject/runtime/detached_recorder.h"
#include "inject/runtime/pool_mapping.h"
#include "inject/runtime/window.h"
#include "protocol/clock.h"
#include "protocol/environment.h"
#include "protocol/job.h"
#include "protocol/unrecorded.h"

namespace rafter::inject {
namespace {

size_t pool_bytes() {
  const size_t megabytes = number_from(protocol::env::kPoolSize, protocol::kDefaultPoolMegabytes);
  size_t bytes = std::clamp<size_t>(megabytes, 1, protocol::kMaxPoolMegabytes) << 20;
  // The pool counts as a file, and passing `ulimit -f` would kill the program with SIGXFSZ.
  if (rlimit limit{}; ::getrlimit(RLIMIT_FSIZE, &limit) == 0) bytes = std::min<size_t>(bytes, limit.rlim_cur);
  return bytes / protocol::kChunkBytes * protocol::kChunkBytes;
}

// The recorder of a process that stands by. Guarded by ColdLock.
struct Host {
  std::pmr::string socket{cold_memory()}, key{cold_memory()};
  // An invited process keeps its pool's descriptor for the next recorder. The program may close it, and reuse
  // its number.
  int pool_file = -1;
  struct stat pool_identity {};

  bool has_pool_file() const {
    struct stat now {};
    return ::fstat(pool_file, &now) == 0 && now.st_dev == pool_identity.st_dev &&
           now.st_ino == pool_identity.st_ino;
  }
};

bool send_pool(int file) {
  Host& host = immortal<Host>();
  if (is_invited) return protocol::send_to_recorder(host.socket.c_str(), host.key.c_str(), file);
  const char* socket = std::getenv(protocol::env::kRecorder);
  if (socket && std::getenv(protocol::env::kStandby)) host.socket = socket;
  return protocol::send_to_recorder(socket, std::getenv(protocol::env::kKey), file);
}

// What the exit handler needs. A forked child inherits the handler but not the pool, so `pid` is checked.
struct {
  pid_t pid;
  protocol::Pool* pool;
  bool is_detached;
} exiting_rank;

// A rank that ends without storing a status is reported as having died.
void store_exit_status(int status, void* /*unused*/) {
  if (exiting_rank.pid != ::getpid()) return;
  protocol::Pool& pool = *exiting_rank.pool;
  pool.exit_status_plus_one = (status & 0xff) + 1;
  // Slurm kills a detached recorder as soon as the node's ranks have ended.
  for (int waited_ms = 0; exiting_rank.is_detached && !pool.exit_status_written && waited_ms < 2000;
       ++waited_ms)
    ::usleep(1000);
}

void describe_process(protocol::ProcessInfo& process) {
  process.pid = ::getpid();
  process.start_ns = protocol::monotonic_ns();
  const int file = ::open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
  if (file < 0) return;
  [[maybe_unused]] const ssize_t size = ::read(file, process.command, sizeof process.command - 1);
  ::close(file);
}

void report_unrecorded(const char* cause, int64_t detail = 0) {
  protocol::unrecorded::report({cause, program_invocation_name, detail}, std::getenv(protocol::env::kCapture),
                               std::getenv(protocol::env::kRecorder), std::getenv(protocol::env::kKey));
}

int create_pool_file(size_t bytes) {
  errno = EFBIG;
  if (bytes < 2 * protocol::kChunkBytes) return -1;
  const int file = ::memfd_create("rafter-pool", MFD_CLOEXEC | MFD_ALLOW_SEALING);
  // A recorder of another user takes only a pool that cannot shrink under it.
  if (file >= 0) ::fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK);
  return file;
}

}  // namespace

bool is_static_program() {
  const std::span headers(reinterpret_cast<const ElfW(Phdr)*>(::getauxval(AT_PHDR)), ::getauxval(AT_PHNUM));
  return std::ranges::none_of(headers, [](const auto& header) { return header.p_type == PT_INTERP; });
}

bool refuse_static_program() {
  if (!is_static_program()) return false;
  report_unrecorded(protocol::unrecorded::kStatic);
  return true;
}

void watch_exit() {
  ::on_exit(store_exit_status, nullptr);
  // The preloaded library calls this for _exit(), which runs no exit handlers.
  using Handler = void (*)(int, void*);
  if (void* handler = ::dlsym(RTLD_DEFAULT, "rafter_exit_handler"))
    *static_cast<Handler*>(handler) = store_exit_status;
}

void say_not_recorded(const char* problem, const char* subject) {
  // Unlike dprintf(), these allocate nothing.
  char text[512];
  std::snprintf(text, sizeof text, "rafter: process %d is not recorded: cannot %s %.300s: %m\n", ::getpid(),
                problem, subject);
  [[maybe_unused]] const ssize_t written = ::write(STDERR_FILENO, text, std::strlen(text));
}

protocol::Pool* connect_pool(uint32_t gates, bool ticks_by_counter) {
  // The Python package takes the variable away after its block, but a child that is forked later stands by
  // too.
  static const bool stands_by = std::getenv(protocol::env::kStandby);
  const protocol::JobPlace place = protocol::JobPlace::from_environment();
  if (place.rank >= 0 && !protocol::lists_rank(std::getenv(protocol::env::kRanks), place.rank))
    return nullptr;
  const int program_errno = errno;
  const size_t bytes = pool_bytes();
  const int file = create_pool_file(bytes);
  protocol::Pool* pool = file >= 0 && ::ftruncate(file, bytes) == 0 ? map_pool(file, bytes) : nullptr;
  if (!pool) {
    const int error = errno;
    say_not_recorded("make", "its pool");
    report_unrecorded(protocol::unrecorded::kNoPool, error);
  } else {
    pool->version = protocol::kPoolVersion;
    pool->chunk_count = bytes / protocol::kChunkBytes - 1;
    pool->uses_counter = ticks_by_counter;
    pool->closed_gates = gates;
    describe_process(pool->process);
    pool->process.rank = place.rank;
    pool->job_size = place.size;
    const bool is_detached = !send_pool(file);
    // Nobody could ask a detached recorder to attach.
    if (is_detached && (stands_by || is_invited || !start_detached_recorder(file))) {
      unmap_pool();
      pool = nullptr;
      report_unrecorded(protocol::unrecorded::kNoRecorder);
    } else if (place.size > 1 || std::getenv(protocol::env::kKeep)) {
      exiting_rank = {::getpid(), pool, is_detached};
    }
  }
  if (Host& host = immortal<Host>(); pool && is_invited) {
    if (host.has_pool_file()) ::close(host.pool_file);
    // Not as a standard stream that the program has closed.
    host.pool_file = ::fcntl(file, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    ::fstat(file, &host.pool_identity);
  }
  if (file >= 0) ::close(file);
  errno = program_errno;
  return pool;
}

bool has_pool() { return closed_gates.load() != &gates_before_pool; }

bool join_recorder(const char* socket, const char* key) {
  const ColdLock lock;
  Host& host = immortal<Host>();
  if (!socket || !key || (has_pool() && (!is_invited || host.socket == socket))) return false;
  is_invited = true;
  host.socket = socket;
  host.key = key;
  if (!has_pool()) {
    gates_before_pool &= ~protocol::kNoRecorder;
    start();
    return has_pool();
  }
  close_window();
  mark_definitions_unwritten();
  write_pending_definitions(this_thread());
  return host.has_pool_file() && send_pool(host.pool_file);
}

bool recorder_is_there() {
  const ColdLock lock;
  const std::pmr::string& name = immortal<Host>().socket;
  const int socket = name.empty() ? -1 : ::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (socket < 0) return true;
  const protocol::RecorderAddress recorder(name.c_str());
  const bool is_there = ::connect(socket, recorder.get(), recorder.length) == 0 || errno != ECONNREFUSED;
  ::close(socket);
  return is_there;
}

}  // namespace rafter::inject
