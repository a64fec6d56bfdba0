#include "inject/cuda/windows.h"

#include <utility>

#include "inject/cuda/buffers.h"
#include "inject/cuda/detach.h"
#include "inject/cuda/injection.h"
#include "inject/runtime/cold.h"
#include "inject/runtime/connection.h"
#include "inject/runtime/definitions.h"
#include "inject/runtime/window.h"
#include "protocol/detached.h"

namespace rafter::inject::cuda {
namespace {

// Calls that began inside the window end within this, and a gate that opens again so soon costs no restart.
constexpr int64_t kLingerMs = 100;
constexpr int64_t kRecorderCheckMs = 1000;
constexpr int64_t kIdleMs = 60'000;
// CUDA 13.1 update 1.
constexpr uint32_t kLinksGraphsAfterRestart = 130'101;

// Those that began after a stretch without CUPTI.
std::atomic<uint32_t> late_windows{0};
std::atomic<uint32_t> ended_windows{0};

void report_lasting_overhead() {
  static bool reported = false;
  if (cupti_version() == 0 || can_finalize() || std::exchange(reported, true)) return;
  report_loss(
      "lasting-overhead", 0,
      "CUPTI cannot be shut down safely in a program with CUDA graphs, or before CUDA 12.6, so launches "
      "may stay 5 to 7% slower until the program ends");
}

void* watch_time_gate(void* /*unused*/) {
  ::pthread_setname_np(::pthread_self(), "rafter-windows");
  std::atomic<uint32_t>& gates = *closed_gates.load();
  for (uint64_t closed_ns = 0;;) {
    const uint32_t seen = gates;
    if (!(seen & protocol::kOutsideTime)) {
      closed_ns = 0;
      begin_window();
      protocol::await_gate_change(gates, seen, kRecorderCheckMs);
      close_window_if_recorder_has_gone();
    } else if (seen & protocol::kDetached) {
      protocol::await_gate_change(gates, seen, leave_cupti() ? kIdleMs : kRecorderCheckMs);
    } else {
      if (closed_ns == 0) closed_ns = protocol::monotonic_ns();
      // To end earlier would lose the times of the window's unfinished work.
      if (protocol::monotonic_ns() - closed_ns >= kLingerMs * 1'000'000 && !read_held_buffers().key)
        end_window();
      protocol::await_gate_change(gates, seen, kLingerMs);
    }
  }
}

}  // namespace

void follow_time_gate() {
  static bool has_thread = false;
  if (std::exchange(has_thread, true)) return;
  // A forked child has no such thread to open the gate.
  ::pthread_atfork(nullptr, nullptr, [] { gates_before_pool &= ~protocol::kDetached; });
  const BlockedSignals blocked;
  if (pthread_t thread; ::pthread_create(&thread, nullptr, watch_time_gate, nullptr) == 0) {
    ::pthread_detach(thread);
  } else if (is_between_windows()) {
    report_loss("cuda-unavailable", 0, "no CUDA activity is recorded: no thread could be started for that");
    set_detached(false);
  }
}

bool is_between_windows() {
  return closed_gates.load(std::memory_order_acquire)->load(std::memory_order_relaxed) & protocol::kDetached;
}

void on_window_begins() {
  if (!is_between_windows()) return;
  forget_allocations();
  report_lasting_overhead();
  if (late_windows++ == 0) {
    report_loss("earlier-memory", 0,
                "CUDA is followed only while it is recorded. Memory that was allocated at other times is not "
                "counted, and migrations of managed memory are not traced");
  }
  set_detached(false);
}

void on_window_ended() {
  ++ended_windows;
  report_lasting_overhead();
  end_allocations();
  set_detached(true);
}

void on_graph_work() {
  static std::atomic<bool> said_earlier{false}, said_unlinked{false};
  if (late_windows.load(std::memory_order_relaxed) == 0) return;
  if (!said_earlier.load(std::memory_order_relaxed) && !said_earlier.exchange(true)) {
    report_loss(
        "earlier-graphs", 0,
        "the work of a CUDA graph that was captured before the recording began is charged to the line "
        "that replays it, and not to the lines and operators that it was captured from");
  }
  if (ended_windows > 0 && cupti_version() < kLinksGraphsAfterRestart &&
      !said_unlinked.load(std::memory_order_relaxed) && !said_unlinked.exchange(true)) {
    report_loss(
        "unlinked-work", 0,
        "once it has been restarted, CUPTI before CUDA 13.1 update 1 can link a graph's work to the wrong "
        "call");
  }
}

}  // namespace rafter::inject::cuda
