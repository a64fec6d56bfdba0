#include <fcntl.h>
#include <fmt/core.h>
#include <malloc.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "base/system.h"

namespace rafter {

Descriptor open_file(const fs::path& path, Access access) {
  const int flags = access == Access::read
                        ? O_RDONLY
                        : O_WRONLY | O_CREAT | (access == Access::append ? O_APPEND : O_TRUNC);
  return Descriptor(::open(path.c_str(), flags | O_CLOEXEC, access == Access::secret ? 0600 : 0666));
}

int64_t read_at(const Descriptor& file, char* buffer, size_t size, uint64_t offset) {
  return ::pread(file.get(), buffer, size, static_cast<off_t>(offset));
}

int64_t write_at(const Descriptor& file, const char* bytes, size_t size, uint64_t offset) {
  return ::pwrite(file.get(), bytes, size, static_cast<off_t>(offset));
}

uint64_t size_of_file(const Descriptor& file) { return std::max<off_t>(::lseek(file.get(), 0, SEEK_END), 0); }

bool flush_to_disk(const fs::path& path) {
  const Descriptor file = open_file(path, Access::read);
  return file && (::fsync(file.get()) == 0 || errno == EINVAL);
}

bool may_read_and_write(const fs::path& folder) { return ::access(folder.c_str(), R_OK | W_OK) == 0; }

bool rename_if_new(const fs::path& from, const fs::path& to) {
  return ::renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), RENAME_NOREPLACE) == 0;
}

bool is_locked(const fs::path& path) {
  const Descriptor lock = open_file(path, Access::read);
  return lock && ::flock(lock.get(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

Descriptor copy_of_standard_output() { return Descriptor(::dup(kStandardOutput)); }

Descriptor open_unnamed(const fs::path& name) {
  Descriptor file(::open(fs::absolute(name).parent_path().c_str(), O_RDWR | O_TMPFILE | O_CLOEXEC, 0666));
  if (file) return file;
  // Network file systems lack O_TMPFILE.
  file = Descriptor(::open(name.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (file) ::unlink(name.c_str());
  return file;
}

bool give_name(const Descriptor& unnamed, const fs::path& name) {
  const std::string link = fmt::format("/proc/self/fd/{}", unnamed.get());
  return ::linkat(AT_FDCWD, link.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0;
}

fs::path temporary_folder() {
  const char* chosen = std::getenv("TMPDIR");
  return fs::absolute(chosen && *chosen ? chosen : "/tmp");
}

bool make_private_folder(const fs::path& path) { return ::mkdir(path.c_str(), 0700) == 0; }

void prepare_standard_streams() {}

bool is_terminal(int fd) { return ::isatty(fd); }

std::optional<size_t> terminal_columns(int fd) {
  winsize size{};
  if (::ioctl(fd, TIOCGWINSZ, &size) != 0 || size.ws_col == 0) return std::nullopt;
  return size.ws_col;
}

void allow_restart_on_port(uintptr_t socket) {
  const int on = 1;
  ::setsockopt(static_cast<int>(socket), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
}

int own_process_id() { return ::getpid(); }

// On Linux, this is of the calling thread alone.
void release_freed_memory() { ::malloc_trim(0); }

void lower_thread_priority() {
  constexpr int kNiceness = 10;
  ::setpriority(PRIO_PROCESS, 0, std::max(::getpriority(PRIO_PROCESS, 0), kNiceness));
}

int usable_cores() {
  cpu_set_t cores;
  return ::sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

std::string linux_signal_name(int64_t signal) {
  return signal > 0 && signal < NSIG ? ::strsignal(static_cast<int>(signal)) : "";
}

Machine this_machine() {
  utsname system{};
  ::uname(&system);
  return {system.nodename, system.release, system.machine};
}

}  // namespace rafter
