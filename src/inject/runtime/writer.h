// The hot path: append a record to this thread's chunk of the pool, and commit it with one store.
#pragma once

#include <algorithm>
#include <cstring>
#include <string_view>

#include "protocol/clock.h"
#include "protocol/pool.h"
#include "protocol/records.h"

#define RAFTER_EXPORT extern "C" __attribute__((visibility("default")))

namespace rafter::inject {

struct OpenRange {
  protocol::StringId domain;
  bool recorded;
  bool opens_window;
  uint16_t known_depth;  // within its domain, counting itself; 0 until someone asks
};

// Keeps memory flat in a program that pushes ranges and never pops them.
constexpr uint32_t kMaxRangeDepth = 1 << 16;

// Trivial, so that reaching it needs no guard and it stays usable in static destructors.
struct ThreadState {
  protocol::Chunk* chunk;
  uint32_t used;
  uint32_t capacity;  // 0 makes the next record take a new chunk
  bool writing;       // a signal handler that finds this set has interrupted a record
  bool dropping;      // the last record found the pool full
  bool watched;       // watch_thread_exit() has been called
  OpenRange* ranges;  // a mapping with room for kMaxRangeDepth, or null
  uint32_t range_count;
  uint64_t ranges_too_deep;
};

inline constinit thread_local ThreadState thread_state{};
// A thread's first use of a loaded library's thread-local variable calls malloc(), which a signal handler may
// not. So where there is a preloaded library, the state is in its block, this far from the thread pointer.
inline constinit ptrdiff_t preloaded_state_offset = 0;

// Set by start().
inline constinit bool uses_counter = false;
inline constinit std::atomic<uint32_t> gates_before_pool{0};
inline constinit std::atomic<std::atomic<uint32_t>*> closed_gates{&gates_before_pool};

// Every collector's entry point calls this first. It makes the pool; a forked child makes its own with its
// first record.
void start();

// The empty asm stops the compiler from looking the thread-local address up again at each use.
inline ThreadState& this_thread() {
  ThreadState* state = preloaded_state_offset
                           ? reinterpret_cast<ThreadState*>(static_cast<char*>(__builtin_thread_pointer()) +
                                                            preloaded_state_offset)
                           : &thread_state;
  asm("" : "+r"(state));
  return *state;
}

inline protocol::Ticks ticks() { return protocol::read_ticks(uses_counter); }

// False outside the capture window.
inline bool recording() {
  return closed_gates.load(std::memory_order_acquire)->load(std::memory_order_relaxed) == 0;
}

// Changes when the process, standing by, is recorded into another capture.
uint32_t attachment();

// Makes room for `size` bytes, or counts a dropped record and returns false.
bool renew_chunk(ThreadState& thread, size_t size);

// A signal handler cannot write behind a record that is half written, so its record gets a chunk to itself.
// Returns null, and counts a dropped record, if the pool is full.
protocol::Chunk* claim_chunk_in_handler(ThreadState& thread);

// Arranges for the thread's chunk and range stack to be given up when it ends.
void watch_thread_exit(ThreadState& thread);

// Has `fill` write `size` bytes of whole records at the address that it is given, and commits them together.
// `fill` must not record anything itself. Returns false if they were dropped. Safe in a signal handler.
[[gnu::always_inline]] inline bool append(ThreadState& thread, size_t size, auto fill) {
  if (thread.writing) [[unlikely]] {
    protocol::Chunk* own = claim_chunk_in_handler(thread);
    if (!own) return false;
    fill(own->data + own->committed.load(std::memory_order_relaxed));
    own->committed.fetch_add(size, std::memory_order_release);
    own->sealed.store(1, std::memory_order_release);
    return true;
  }
  thread.writing = true;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  const bool has_room = thread.used + size <= thread.capacity || renew_chunk(thread, size);
  if (has_room) [[likely]] {
    protocol::Chunk& chunk = *thread.chunk;
    const uint32_t used = thread.used;
    // A reused chunk is in the recorder's cache, not this core's.
    __builtin_prefetch(chunk.data + used + 512, 1);
    fill(chunk.data + used);
    chunk.committed.store(thread.used = used + size, std::memory_order_release);
  }
  std::atomic_signal_fence(std::memory_order_seq_cst);
  thread.writing = false;
  return has_room;
}

template <class Record>
[[gnu::always_inline]] inline void place(char* at, Record record, size_t size) {
  record.header.kind = Record::kKind;
  record.header.size = size;
  std::memcpy(at, &record, sizeof record);
}

// Each emit() returns false if the record was dropped.
template <class Record>
[[gnu::always_inline]] inline bool emit(Record record, ThreadState& thread = this_thread()) {
  return append(thread, sizeof record, [&](char* at) { place(at, record, sizeof record); });
}

template <class Record>
constexpr size_t size_with_text(std::string_view text) {
  return sizeof(Record) + (std::min(text.size(), protocol::kMaxText) / protocol::kRecordAlignment + 1) *
                              protocol::kRecordAlignment;
}

template <class Record>
[[gnu::always_inline]] inline void place(char* at, Record record, std::string_view text) {
  const size_t size = size_with_text<Record>(text);
  place(at, record, size);
  std::memset(at + size - protocol::kRecordAlignment, 0, protocol::kRecordAlignment);
  std::memcpy(at + sizeof record, text.data(), std::min(text.size(), protocol::kMaxText));
}

template <class Record>
[[gnu::always_inline]] inline bool emit(Record record, std::string_view text,
                                        ThreadState& thread = this_thread()) {
  return append(thread, size_with_text<Record>(text), [&](char* at) { place(at, record, text); });
}

constexpr protocol::Header flagged(auto flag) { return {.flag = static_cast<uint8_t>(flag)}; }

}  // namespace rafter::inject
