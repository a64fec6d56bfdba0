#include "inject/stacks/sampled_thread.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "inject/runtime/cold.h"
#include "inject/stacks/python_threads.h"
#include "inject/stacks/sampled_frames.h"

namespace rafter::inject::stacks {
namespace {

using protocol::HostState;

// A read is repeated if the thread changed its stack meanwhile.
constexpr int kAttempts = 4;
// Enough to wake up and to wait again, as a thread that wants the GIL does every 5 ms.
constexpr uint64_t kWakeUpNs = 100'000;
// A bytecode instruction that a thread seldom leaves while it is watched is a long call of native code.
// Leaving counts far more than staying: a tight loop's stores can reach another processor in bursts that all
// end at the same instruction, so that it seems to stand still for milliseconds.
constexpr int kVoteOfLeaving = -16, kVoteOfLeavingLate = -4;
constexpr int kVotesOfLongCall = 8, kFewestVotes = -256, kMostVotes = 48;
// For a thread that has to share the sampler's processor.
constexpr useconds_t kPauseUs = 50;
constexpr int kMostPauses = 2;
// In less time, a thread may not have got out of the kernel. In more, it may have left even a long call.
constexpr uint64_t kShortestWatchNs = 20'000, kLongestWatchNs = 250'000;

bool is_at(const python::Frame& top, uintptr_t thread, Snapshot& snapshot) {
  snapshot.forget();
  python::Frame now{};
  python::frames_of(thread, snapshot, {&now, 1});
  return now.code == top.code && now.instruction == top.instruction;
}

}  // namespace

std::optional<Activity> SampledThread::sample(SamplerScratch& scratch) {
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    const std::optional<uint64_t> cpu_ns = status_.cpu_ns();
    if (!cpu_ns) return std::nullopt;
    // Where the status has no details, the CPU clock may be too coarse to go by.
    const bool trusts_clock = status_.is_detailed();
    const uint64_t worked_ns = *cpu_ns - last_cpu_ns_;
    if (trusts_clock && last_ && worked_ns == 0) return last_;
    const std::optional<ThreadStatus> status = status_.read();
    if (!status) return std::nullopt;
    // It has been woken, and its wait goes on until it gets a processor.
    if (trusts_clock && was_waiting_ && status->is_running && worked_ns < kWakeUpNs &&
        status_.cpu_ns() == cpu_ns)
      return last_;

    const std::optional<Activity> seen = observe(*status, scratch);
    if (!seen || (trusts_clock && !status->is_running && status_.cpu_ns() != cpu_ns)) continue;
    last_cpu_ns_ = *cpu_ns;
    was_waiting_ = !status->is_running;
    return last_ = seen;
  }
  last_.reset();
  was_waiting_ = false;
  return Activity{python_thread(scratch.snapshot) ? HostState::python : HostState::native, 0};
}

std::optional<Activity> SampledThread::observe(const ThreadStatus& status, SamplerScratch& scratch) const {
  if (const Thread::Call call = caller ? caller->call.load() : Thread::Call(); call.is_running) {
    const bool waits = !status.is_running && call.state == HostState::native;
    return Activity{waits ? HostState::blocked : call.state, call.stack};
  }
  scratch.snapshot.forget();
  const uintptr_t thread = python_thread(scratch.snapshot);
  const std::span frames(scratch.frames.data(), python::frames_of(thread, scratch.snapshot, scratch.frames));
  HostState state = status.is_running ? HostState::native : status.wait;
  if (status.is_running && !frames.empty()) state = running_state(thread, frames[0], scratch);
  if (python::is_gil(status.futex)) state = HostState::gil;

  const ColdLock lock;
  if (!scratch.codes.is_plausible(frames)) return std::nullopt;
  std::vector<NativeFrame> native;
  if (status.pc) {
    native = frames_of_waiting(status.sp, status.pc, scratch.snapshot);
  } else if (const Unwound* latest = caller && frames.empty() ? caller->latest_native.load() : nullptr) {
    native = frames_of_running(*latest, scratch.snapshot);
  }
  return Activity{state, intern_stack(native, frames, scratch.codes, Purpose::sample)};
}

uintptr_t SampledThread::python_thread(Snapshot& snapshot) const {
  const uintptr_t thread = caller ? caller->python_thread.load() : 0;
  return thread && python::belongs_to(thread, caller->handle, snapshot) ? thread : main_python_thread;
}

HostState SampledThread::running_state(uintptr_t thread, python::Frame top, SamplerScratch& scratch) const {
  if (!python::holds_gil(thread, scratch.snapshot)) return HostState::native;
  if (python::is_collecting(thread, scratch.snapshot)) return HostState::gc;
  int& votes = scratch.long_calls[mix(address_of(top.code), top.instruction)];
  int vote = 0;
  do {
    vote = vote_on_long_call(thread, top, scratch.snapshot);
    votes = std::clamp(votes + vote, kFewestVotes, kMostVotes);
  } while (vote > 0 && votes > 0 && votes < kVotesOfLongCall);
  return votes >= kVotesOfLongCall ? HostState::native : HostState::python;
}

int SampledThread::vote_on_long_call(uintptr_t thread, const python::Frame& top, Snapshot& snapshot) const {
  const uint64_t start_ns = status_.cpu_ns().value_or(0);
  const auto worked_ns = [&] { return status_.cpu_ns().value_or(start_ns) - start_ns; };
  const auto is_there = [&] { return is_at(top, thread, snapshot); };
  bool stays = is_there() && (worked_ns() == 0 || stays_the_same(python::instruction_address(top)));
  for (int pauses = 0; stays && worked_ns() < kShortestWatchNs; ++pauses, stays = is_there()) {
    if (pauses == kMostPauses) return 0;
    ::usleep(kPauseUs);
  }
  if (stays) return 1;
  return worked_ns() > kLongestWatchNs ? kVoteOfLeavingLate : kVoteOfLeaving;
}

}  // namespace rafter::inject::stacks
