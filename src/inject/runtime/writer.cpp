#include "inject/runtime/writer.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "inject/runtime/cold.h"
#include "inject/runtime/connection.h"
#include "inject/runtime/definitions.h"
#include "inject/runtime/pool_mapping.h"
#include "inject/runtime/window.h"
#include "protocol/thread_room.h"

namespace rafter::inject {
namespace {

std::atomic<protocol::Pool*> shared_pool{nullptr};
pthread_key_t exit_key;
// Set with the ColdLock.
std::atomic<bool> is_started{false};

uint32_t thread_id() { return ::syscall(SYS_gettid); }

bool kernel_uses_counter() {
  char source[8] = {};
  const int file =
      ::open("/sys/devices/system/clocksource/clocksource0/current_clocksource", O_RDONLY | O_CLOEXEC);
  const bool known = file >= 0 && ::read(file, source, sizeof source - 1) > 0;
  if (file >= 0) ::close(file);
  return known && std::string_view(source) == "tsc\n";
}

void seal(ThreadState& thread) {
  if (thread.chunk) thread.chunk->sealed.store(1, std::memory_order_release);
  thread.chunk = nullptr;
  thread.used = thread.capacity = 0;
}

void on_thread_exit(void* /*state*/) {
  const BlockedSignals blocked;
  ThreadState& thread = this_thread();
  if (thread.range_count > 0) emit(protocol::ThreadExit{.time = ticks()}, thread);
  seal(thread);
  if (thread.ranges) ::munmap(thread.ranges, kMaxRangeDepth * sizeof(OpenRange));
  thread = {};
}

// The child has no pool, and gets one of its own if it ever records.
void in_forked_child() {
  ColdLock::reset_in_child();
  if (!is_started) return;
  shared_pool = nullptr;
  closed_gates = &gates_before_pool;
  mark_definitions_unwritten();
  ThreadState& thread = this_thread();
  thread.chunk = nullptr;
  thread.used = thread.capacity = 0;
  thread.dropping = false;
  for (uint32_t depth = 0; depth < thread.range_count; ++depth) thread.ranges[depth].recorded = false;
}

void before_fork() {
  ColdLock::lock();
  gates_before_pool = closed_gates.load()->load();
}

bool claim_chunk(ThreadState& thread, protocol::Pool& pool) {
  seal(thread);
  thread.chunk = pool.claim(thread_id(), mapped_chunk);
  thread.capacity = thread.chunk ? sizeof thread.chunk->data : 0;
  return thread.chunk;
}

protocol::Pool* connect(ThreadState& thread) {
  const ColdLock lock;
  if (shared_pool || (gates_before_pool & protocol::kNoRecorder)) return shared_pool;
  const uint32_t gates = (gates_before_pool & ~protocol::kOutsideTime) | time_gate();
  protocol::Pool* pool = connect_pool(gates, uses_counter);
  if (!pool) {
    gates_before_pool |= protocol::kNoRecorder;
    return nullptr;
  }
  claim_chunk(thread, *pool);
  if (gates) emit(protocol::Gate{flagged(true), gates, 0}, thread);
  closed_gates = &pool->closed_gates;
  shared_pool = pool;
  return pool;
}

void count_drop(ThreadState& thread, protocol::Pool& pool) {
  pool.dropped.fetch_add(1, std::memory_order_relaxed);
  thread.dropping = true;
}

// The record that ends a run of drops. The reader forgets the open ranges there, so they get no pops.
protocol::Gap end_drops(ThreadState& thread) {
  thread.dropping = false;
  for (uint32_t depth = 0; depth < thread.range_count; ++depth) thread.ranges[depth].recorded = false;
  return {.time = ticks()};
}

bool make_room(ThreadState& thread, size_t size) {
  protocol::Pool* pool = shared_pool ? shared_pool.load() : connect(thread);
  if (!pool) return false;
  watch_thread_exit(thread);
  const auto is_full = [&] { return thread.capacity == 0 || thread.used + size > thread.capacity; };
  do {
    if (is_full() && !claim_chunk(thread, *pool)) {
      count_drop(thread, *pool);
      return false;
    }
    if (thread.dropping) emit(end_drops(thread), thread);
    write_pending_definitions(thread);
  } while (is_full());
  return true;
}

// What a signal handler may not do is done ahead of the first record.
[[gnu::constructor]] void prepare() {
  if (is_static_program()) return;
  static_assert(sizeof(ThreadState) <= protocol::kThreadRoomBytes);
  if (const void* room = ::dlsym(RTLD_DEFAULT, "rafter_thread_room"))
    preloaded_state_offset =
        reinterpret_cast<intptr_t>(room) - reinterpret_cast<intptr_t>(__builtin_thread_pointer());
  ::pthread_key_create(&exit_key, on_thread_exit);
  ::pthread_atfork(before_fork, ColdLock::unlock, in_forked_child);
  watch_exit();
  ::dlerror();
}

}  // namespace

void start() {
  if (!is_started) {
    const ColdLock lock;
    if (!is_started) {
      uses_counter = kernel_uses_counter();
      gates_before_pool = initial_gates();
      is_started = true;
    }
  }
  if (!shared_pool) renew_chunk(this_thread(), 0);
}

uint32_t attachment() {
  const protocol::Pool* pool = shared_pool.load(std::memory_order_relaxed);
  return pool ? pool->attachments.load(std::memory_order_relaxed) : 0;
}

void watch_thread_exit(ThreadState& thread) {
  if (!thread.watched) ::pthread_setspecific(exit_key, &thread);
  thread.watched = true;
}

bool renew_chunk(ThreadState& thread, size_t size) {
  const BlockedSignals blocked;
  const int program_errno = errno;
  // The caller has not begun its record, and those written here must not look like a signal handler's.
  const bool was_writing = std::exchange(thread.writing, false);
  const bool has_room = make_room(thread, size);
  thread.writing = was_writing;
  errno = program_errno;
  return has_room;
}

protocol::Chunk* claim_chunk_in_handler(ThreadState& thread) {
  if (!shared_pool && !renew_chunk(thread, 0)) return nullptr;
  // The recorder copies chunks in the order in which they were claimed, so later records need a later one.
  thread.capacity = 0;
  protocol::Chunk* chunk = shared_pool.load()->claim(thread_id(), mapped_chunk);
  if (!chunk) {
    count_drop(thread, *shared_pool);
  } else if (thread.dropping) {
    place(chunk->data, end_drops(thread), sizeof(protocol::Gap));
    chunk->committed.store(sizeof(protocol::Gap), std::memory_order_release);
  }
  return chunk;
}

}  // namespace rafter::inject
