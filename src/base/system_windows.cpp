#include <fcntl.h>
#include <io.h>
#include <sys/stat.h>
#include <windows.h>

#include <algorithm>
#include <climits>
#include <thread>

#include "base/system.h"

namespace rafter {
namespace {

HANDLE handle_of(int fd) { return reinterpret_cast<HANDLE>(::_get_osfhandle(fd)); }

Descriptor open_binary(const fs::path& path, int flags) {
  return Descriptor(::_wopen(path.c_str(), flags | O_BINARY | O_NOINHERIT, S_IREAD | S_IWRITE));
}

}  // namespace

// A user's temporary folder is private already, and that is where secret files go.
Descriptor open_file(const fs::path& path, Access access) {
  if (access == Access::read) return open_binary(path, O_RDONLY);
  return open_binary(path, O_WRONLY | O_CREAT | (access == Access::append ? O_APPEND : O_TRUNC));
}

int64_t read_at(const Descriptor& file, char* buffer, size_t size, uint64_t offset) {
  OVERLAPPED place{};
  place.Offset = static_cast<DWORD>(offset);
  place.OffsetHigh = static_cast<DWORD>(offset >> 32);
  DWORD count = 0;
  if (::ReadFile(handle_of(file.get()), buffer, std::min<size_t>(size, INT_MAX), &count, &place))
    return count;
  return ::GetLastError() == ERROR_HANDLE_EOF ? 0 : -1;
}

int64_t write_at(const Descriptor& file, const char* bytes, size_t size, uint64_t offset) {
  if (::_lseeki64(file.get(), static_cast<int64_t>(offset), SEEK_SET) < 0) return -1;
  return ::_write(file.get(), bytes, static_cast<unsigned>(std::min<size_t>(size, INT_MAX)));
}

uint64_t size_of_file(const Descriptor& file) { return std::max<int64_t>(::_filelengthi64(file.get()), 0); }

// Windows cannot flush a folder, and journals its entries anyway.
bool flush_to_disk(const fs::path& path) {
  if (std::error_code absent; fs::is_directory(path, absent)) return true;
  const Descriptor file = open_binary(path, O_WRONLY);
  return file && ::_commit(file.get()) == 0;
}

bool may_read_and_write(const fs::path& folder) { return ::_waccess(folder.c_str(), R_OK | W_OK) == 0; }

bool rename_if_new(const fs::path& from, const fs::path& to) {
  return ::_wrename(from.c_str(), to.c_str()) == 0;
}

// Only a recorder takes locks, and none runs on this machine.
bool is_locked(const fs::path& /*path*/) { return false; }

Descriptor copy_of_standard_output() { return Descriptor(::_dup(kStandardOutput)); }

Descriptor open_unnamed(const fs::path& name) {
  return open_binary(fs::path(name) += ".part", O_RDWR | O_CREAT | O_EXCL | O_TEMPORARY);
}

bool give_name(const Descriptor& /*unnamed*/, const fs::path& /*name*/) { return false; }

fs::path temporary_folder() {
  const char* chosen = std::getenv("TMPDIR");
  return chosen && *chosen ? fs::absolute(chosen) : fs::temp_directory_path();
}

bool make_private_folder(const fs::path& path) { return ::CreateDirectoryW(path.c_str(), nullptr); }

void prepare_standard_streams() {
  for (const int fd : {kStandardOutput, kStandardError}) {
    ::_setmode(fd, O_BINARY);
    if (DWORD mode = 0; ::GetConsoleMode(handle_of(fd), &mode))
      ::SetConsoleMode(handle_of(fd), mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
  }
  // The console outlives this process.
  static const UINT before = ::GetConsoleOutputCP();
  ::SetConsoleOutputCP(CP_UTF8);
  std::atexit([] { ::SetConsoleOutputCP(before); });
}

bool is_terminal(int fd) {
  DWORD mode = 0;
  return ::GetConsoleMode(handle_of(fd), &mode);
}

std::optional<size_t> terminal_columns(int fd) {
  CONSOLE_SCREEN_BUFFER_INFO console{};
  if (!::GetConsoleScreenBufferInfo(handle_of(fd), &console)) return std::nullopt;
  return console.srWindow.Right - console.srWindow.Left + 1;
}

// That is how Windows behaves already. Its SO_REUSEADDR would take a port that is in use.
void allow_restart_on_port(uintptr_t /*socket*/) {}

int own_process_id() { return static_cast<int>(::GetCurrentProcessId()); }

void release_freed_memory() { ::HeapCompact(::GetProcessHeap(), 0); }

void lower_thread_priority() { ::SetThreadPriority(::GetCurrentThread(), THREAD_PRIORITY_LOWEST); }

int usable_cores() { return std::max(static_cast<int>(std::thread::hardware_concurrency()), 1); }

std::string linux_signal_name(int64_t /*signal*/) { return ""; }

Machine this_machine() {
  char name[256] = {};
  DWORD size = sizeof name;
  ::GetComputerNameExA(ComputerNameDnsHostname, name, &size);
  return {name, "", "x86_64"};
}

}  // namespace rafter
