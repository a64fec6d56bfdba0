#include "inject/runtime/ranges.h"

#include <sys/mman.h>

#include <set>

#include "inject/runtime/cold.h"
#include "inject/runtime/definitions.h"
#include "inject/runtime/handle_map.h"
#include "inject/runtime/window.h"
#include "inject/runtime/writer.h"

namespace rafter::inject {
namespace {

// Started ranges that hold the capture window open.
struct WindowRanges {
  std::pmr::set<std::pair<protocol::StringId, uint64_t>> open{cold_memory()};
};

constinit HandleMap<const char*> domain_names;

const void* handle_of(protocol::StringId domain) { return reinterpret_cast<const void*>(uintptr_t{domain}); }

bool opens_the_window(protocol::StringId domain, const char* name) {
  return window_range && enter_window_range(domain ? domain_names.find(handle_of(domain)) : nullptr, name);
}

// One append keeps a signal handler's records, and drops, from coming between a payload and its record.
template <class Record>
[[gnu::noinline]] bool emit_with_payload(std::string_view payload, Record record,
                                         const char* name = nullptr) {
  const std::string_view text = name ? name : "";
  const size_t size = name ? size_with_text<Record>(text) : sizeof record;
  return append(this_thread(), payload.size() + size, [&](char* at) {
    std::memcpy(at, payload.data(), payload.size());
    name ? place(at + payload.size(), record, text) : place(at + payload.size(), record, size);
  });
}

const char* or_unnamed(const char* name) { return name && *name ? name : "(unnamed)"; }

// The stack is mapped whole, so that it never moves under code that a signal handler has interrupted.
[[gnu::noinline]] bool map_stack(ThreadState& thread) {
  const BlockedSignals blocked;
  if (!thread.ranges && thread.ranges_too_deep == 0) {
    void* memory = ::mmap(nullptr, kMaxRangeDepth * sizeof(OpenRange), PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory != MAP_FAILED) thread.ranges = static_cast<OpenRange*>(memory);
    watch_thread_exit(thread);
  }
  if (thread.ranges && thread.range_count < kMaxRangeDepth) return true;
  if (thread.ranges_too_deep++ == 0) {
    report_loss("range-too-deep", 0,
                thread.ranges ? "ranges nested over 65,536 deep are left out"
                              : "ranges are left out, because the process has no memory for them");
  }
  return false;
}

}  // namespace

protocol::StringId define_domain(const char* name) {
  const protocol::StringId domain = intern(name);
  if (domain) domain_names.set(handle_of(domain), keep(name));
  return domain;
}

void push_range(protocol::StringId domain, const char* name, std::string_view payload) {
  ThreadState& thread = this_thread();
  if ((!thread.ranges || thread.range_count == kMaxRangeDepth) && !map_stack(thread)) [[unlikely]]
    return;
  name = or_unnamed(name);
  const bool opens_window = opens_the_window(domain, name);
  bool recorded = recording();
  if (recorded) {
    const protocol::RangePush push{.domain = domain, .time = ticks()};
    recorded = payload.empty() ? emit(push, name, thread) : emit_with_payload(payload, push, name);
  }
  // The slot is taken before it is filled, so that a signal handler's ranges go above it.
  OpenRange& range = thread.ranges[thread.range_count++];
  std::atomic_signal_fence(std::memory_order_seq_cst);
  range = {domain, recorded, opens_window};
}

bool pop_range(protocol::StringId domain, std::string_view payload) {
  ThreadState& thread = this_thread();
  if (thread.ranges_too_deep > 0) [[unlikely]]
    return thread.ranges_too_deep--;
  uint32_t depth = thread.range_count;
  while (depth > 0 && thread.ranges[depth - 1].domain != domain) --depth;
  if (depth == 0) [[unlikely]] {
    if (recording()) emit(protocol::RangePop{flagged(true), domain, ticks()}, thread);
    return false;
  }
  const OpenRange& range = thread.ranges[depth - 1];
  if (range.recorded) {
    const protocol::RangePop pop{.domain = domain, .time = ticks()};
    payload.empty() ? emit(pop, thread) : emit_with_payload(payload, pop);
  }
  if (range.opens_window) leave_window_range();
  for (; depth < thread.range_count; ++depth) thread.ranges[depth - 1] = thread.ranges[depth];
  std::atomic_signal_fence(std::memory_order_seq_cst);
  --thread.range_count;
  return true;
}

// Remembers its answer, so that a program that never pops does not pay for a longer count each time.
int range_depth(protocol::StringId domain) {
  const ThreadState& thread = this_thread();
  OpenRange* innermost = nullptr;
  int depth = 0;
  for (uint32_t index = thread.range_count; index-- > 0;) {
    OpenRange& range = thread.ranges[index];
    if (range.domain != domain) continue;
    if (!innermost) innermost = &range;
    depth += std::max<int>(range.known_depth, 1);
    if (range.known_depth) break;
  }
  if (innermost) innermost->known_depth = std::min(depth, UINT16_MAX);
  return depth;
}

uint64_t start_range(protocol::StringId domain, const char* name, uint64_t id, std::string_view payload) {
  // Far from the small numbers that a vendor's library hands out.
  static std::atomic<uint64_t> last_id{uint64_t{1} << 48};
  if (id == 0) id = last_id.fetch_add(1, std::memory_order_relaxed) + 1;
  name = or_unnamed(name);
  if (opens_the_window(domain, name)) {
    const ColdLock lock;
    immortal<WindowRanges>().open.emplace(domain, id);
  }
  if (!recording()) return id;
  const protocol::RangeStart start{.domain = domain, .time = ticks(), .id = id};
  payload.empty() ? emit(start, name) : emit_with_payload(payload, start, name);
  return id;
}

void end_range(protocol::StringId domain, uint64_t id, std::string_view payload) {
  // Even outside the window: only the reader knows whether the start was inside it.
  const protocol::RangeEnd end{.domain = domain, .time = ticks(), .id = id};
  payload.empty() ? emit(end) : emit_with_payload(payload, end);
  if (!window_range) return;
  const ColdLock lock;
  if (immortal<WindowRanges>().open.erase({domain, id})) leave_window_range();
}

void mark(protocol::StringId domain, const char* name, std::string_view payload) {
  if (!recording()) return;
  const protocol::Mark instant{.domain = domain, .time = ticks()};
  payload.empty() ? emit(instant, or_unnamed(name)) : emit_with_payload(payload, instant, or_unnamed(name));
}

void count(protocol::StringId domain, const char* name, double value) {
  if (recording()) emit(protocol::Mark{flagged(true), domain, ticks(), value}, or_unnamed(name));
}

void declare_work(double flops, double bytes) {
  ThreadState& thread = this_thread();
  const bool range_is_recorded = thread.range_count == 0 || thread.ranges[thread.range_count - 1].recorded;
  if (recording() && range_is_recorded) emit(protocol::Work{.flops = flops, .bytes = bytes}, thread);
}

void name_thread(uint32_t thread_id, const char* name) {
  emit(protocol::ThreadName{.thread_id = thread_id}, or_unnamed(name));
}

}  // namespace rafter::inject
