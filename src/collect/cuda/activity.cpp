#include "collect/cuda/activity.h"

#include <unistd.h>

#include <csignal>
#include <utility>
#include <vector>

#include "collect/cuda/buffers.h"
#include "collect/cuda/decoder.h"
#include "collect/cuda/devices.h"
#include "collect/runtime/definitions.h"

namespace rafter::collect::cuda {
namespace {

// With the recorder's own delay, well inside the promise that a kernel 250 ms old survives a kill.
constexpr useconds_t kFlushPeriodUs = 100'000;
constexpr uint64_t kLongestStallNs = 1'750'000'000;

constexpr CUpti_ActivityKind kWork[] = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
                                        CUPTI_ACTIVITY_KIND_MEMCPY2, CUPTI_ACTIVITY_KIND_MEMSET};

enum class Flusher { idle, busy, stopped };
std::atomic<Flusher> flusher{Flusher::stopped};

enum class Tracing { off, on, changing };
std::atomic<Tracing> tracing{Tracing::off};

std::atomic<CUptiResult> migration_result{CUPTI_ERROR_NOT_INITIALIZED};

// Looks like CUPTI's default clock, for the sake of a profiler that takes over, but never steps.
uint64_t timestamp() { return wire::monotonic_ns() + clock_offset_ns; }

void promise_zeroed_buffers(uint8_t promised) {
  size_t size = sizeof promised;
  cupti.cuptiActivitySetAttribute(CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER, &size, &promised);
}

std::atomic<wire::LaunchKey> last_wait{0};

// Follows the oldest unfinished work from one flush to the next.
class StallWatch {
 public:
  void update(const Queued& oldest) {
    const bool stalled =
        oldest.key && oldest.key == oldest_.key && oldest.graph_kernel == oldest_.graph_kernel;
    if (!stalled) since_ns_ = wire::monotonic_ns();
    oldest_ = oldest;
    // Forcing costs the times of all unfinished work, so it must gain something.
    const bool force = stalled && wire::monotonic_ns() - since_ns_ > kLongestStallNs &&
                       hides_finished_work(oldest, last_wait);
    name_stalled_kernel(stalled && !force ? oldest.graph_kernel : nullptr);
    if (!force) return;
    cupti.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    report_loss("forced-flush", 1,
                "a kernel held back other streams' records for 2 s; fetching them gave up the times of the "
                "work then unfinished");
  }

 private:
  // In case the process is killed: no launch call names a graph's kernel.
  void name_stalled_kernel(const char* name) {
    if (std::exchange(named_, name) != name) emit(wire::Unfinished{flagged(true), intern_recurring(name)});
  }

  Queued oldest_{};
  uint64_t since_ns_ = 0;
  const char* named_ = nullptr;
};

void* flush_periodically(void* /*unused*/) {
  ::pthread_setname_np(::pthread_self(), "rafter-flush");
  for (StallWatch watch;;) {
    ::usleep(kFlushPeriodUs);
    if (Flusher idle = Flusher::idle; !flusher.compare_exchange_strong(idle, Flusher::busy)) return nullptr;
    // The first allocation has its record before its call returns, and a module's variables need no call.
    if (devices_are_surveyed()) {
      cupti.cuptiActivityFlushAll(0);
      watch.update(read_lent_buffers());
    }
    flusher = Flusher::idle;
  }
}

// With every signal blocked, so that the program's handlers never run on it.
void start_flusher() {
  flusher = Flusher::idle;
  sigset_t all;
  sigset_t previous;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &previous);
  if (pthread_t thread; ::pthread_create(&thread, nullptr, flush_periodically, nullptr) == 0)
    ::pthread_detach(thread);
  ::pthread_sigmask(SIG_SETMASK, &previous, nullptr);
}

// False if it was not running, or is stuck in the driver: the program's exit must not hang on that.
bool stop_flusher() {
  for (int waited_ms = 0; waited_ms < 2000; ++waited_ms) {
    Flusher state = Flusher::idle;
    if (flusher.compare_exchange_strong(state, Flusher::stopped)) return true;
    if (state == Flusher::stopped) return false;
    ::usleep(1000);
  }
  return false;
}

}  // namespace

CUptiResult start_activity() {
  timespec now{};
  ::clock_gettime(CLOCK_REALTIME, &now);
  clock_offset_ns = now.tv_sec * uint64_t{1'000'000'000} + now.tv_nsec - wire::monotonic_ns();
  promise_zeroed_buffers(1);
  CUptiResult result = cupti.cuptiActivityRegisterTimestampCallback(timestamp);
  if (result == CUPTI_SUCCESS) result = cupti.cuptiActivityRegisterCallbacks(lend_buffer, take_buffer_back);
  // Outside the capture window too, or the memory in use inside it would be wrong.
  if (result == CUPTI_SUCCESS) result = cupti.cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMORY2);
  if (result != CUPTI_SUCCESS) return result;
  start_flusher();
  trace_work(recording());
  return result;
}

void stop_activity(Ending ending) {
  if (!stop_flusher()) return;
  // Disabling waits for a running graph, which a program's exit does not.
  if (ending == Ending::hand_over) {
    trace_work(false);
    cupti.cuptiActivityDisable(CUPTI_ACTIVITY_KIND_MEMORY2);
    if (migration_result == CUPTI_SUCCESS)
      cupti.cuptiActivityDisable(CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER);
  }
  if (cupti.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED) == CUPTI_SUCCESS)
    emit(wire::Buffering{flagged(false)});
  promise_zeroed_buffers(0);
}

void trace_work(bool wanted) {
  const Tracing goal = wanted ? Tracing::on : Tracing::off;
  for (Tracing state = tracing.load(std::memory_order_acquire); state != goal; state = tracing) {
    if (wanted && flusher == Flusher::stopped) return;
    if (state == Tracing::changing || !tracing.compare_exchange_strong(state, Tracing::changing)) {
      ::sched_yield();
      continue;
    }
    for (const CUpti_ActivityKind kind : kWork) {
      const CUptiResult result = wanted ? cupti.cuptiActivityEnable(kind) : cupti.cuptiActivityDisable(kind);
      if (wanted && result != CUPTI_SUCCESS)
        report_loss("cuda-unavailable", 0, "kernels or copies are not traced: " + describe(result));
    }
    tracing = goal;
  }
}

CUptiResult pause_kernel_tracing(CUcontext context) {
  return cupti.cuptiActivityDisableContext(context, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
}

void resume_kernel_tracing(CUcontext context) {
  if (tracing == Tracing::off) return;
  if (const CUptiResult result =
          cupti.cuptiActivityEnableContext(context, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL))
    report_loss("cuda-unavailable", 0, "kernels are not traced after counting: " + describe(result));
}

void on_wait_over(wire::LaunchKey call) { last_wait.store(call, std::memory_order_relaxed); }

void on_driver_ready() {
  std::vector<CUpti_ActivityUnifiedMemoryCounterConfig> counters;
  for (const auto kind : {CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD,
                          CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH,
                          CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOD}) {
    counters.push_back({CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_SCOPE_PROCESS_ALL_DEVICES, kind, 0, 1});
  }
  CUptiResult result = cupti.cuptiActivityConfigureUnifiedMemoryCounter(counters.data(), counters.size());
  if (result == CUPTI_SUCCESS) result = cupti.cuptiActivityEnable(CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER);
  migration_result = result;
}

void on_managed_allocation() {
  static std::atomic<bool> reported{false};
  if (migration_result == CUPTI_SUCCESS || reported.exchange(true)) return;
  report_loss("unseen-work", 0, "unified-memory migrations are not traced: " + describe(migration_result));
}

}  // namespace rafter::collect::cuda
