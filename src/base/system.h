// What analysis needs from the operating system. This, process.h and process_status.h each have one source
// for Linux and one for Windows, and the other folders that Windows builds make no system call of their own.
#pragma once

#include <cstdint>
#include <optional>

#include "base/files.h"

namespace rafter {

constexpr int kStandardOutput = 1, kStandardError = 2;

// All but `read` create the file. `secret` does so for this user alone.
enum class Access { read, replace, append, secret };
// The descriptor is empty, with errno set, if that fails.
Descriptor open_file(const fs::path& path, Access access);
// The number of bytes read, or -1.
int64_t read_at(const Descriptor& file, char* buffer, size_t size, uint64_t offset);
// The number of bytes written, or -1 with errno set.
int64_t write_at(const Descriptor& file, const char* bytes, size_t size, uint64_t offset);
// From its start. False, with errno set, if not all of it was copied.
bool copy_content(const Descriptor& file, int to);
uint64_t size_of_file(const Descriptor& file);
bool flush_to_disk(const fs::path& path);
bool may_read_and_write(const fs::path& folder);
// False, with errno set, if `to` exists or the file system cannot promise that.
bool rename_if_new(const fs::path& from, const fs::path& to);
// Whether a living process holds an exclusive lock on the file.
bool is_locked(const fs::path& path);
Descriptor copy_of_standard_output();

// A file beside `name` that vanishes when this process ends, however it does.
Descriptor open_unnamed(const fs::path& name);
// False if the file system cannot do that, and the content has to be copied.
bool give_name(const Descriptor& unnamed, const fs::path& name);

// TMPDIR, or the system's own.
fs::path temporary_folder();
// For this user alone. False if it exists already, or cannot be made.
bool make_private_folder(const fs::path& path);

// Makes the standard streams carry UTF-8 and escape codes unchanged.
void prepare_standard_streams();
bool is_terminal(int fd);
std::optional<size_t> terminal_columns(int fd);

// Lets a listening socket take a port that an ended server had, but not one that is in use.
void allow_restart_on_port(uintptr_t socket);

int own_process_id();
int usable_cores();
// Lets other threads go before this one, for the rest of its life.
void lower_thread_priority();
// Gives the system the memory that has been freed. DuckDB has an allocator of its own, and cannot reuse it.
void release_freed_memory();
// Empty where the system does not know Linux's numbers.
std::string linux_signal_name(int64_t signal);

struct Machine {
  std::string name, kernel_release, architecture;
};
Machine this_machine();

}  // namespace rafter
