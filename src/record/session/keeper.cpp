#include "record/session/keeper.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <functional>

#include "analysis/findings/wording.h"
#include "base/clock.h"
#include "base/process.h"
#include "base/text.h"
#include "capture/segments/absences.h"
#include "protocol/clock.h"
#include "protocol/job.h"
#include "protocol/unrecorded_causes.h"
#include "record/session/folders.h"
#include "record/session/saved_captures.h"
#include "record/session/segment_ring.h"
#include "record/session/slow_step_judge.h"
#include "record/session/step_clock.h"
#include "record/session/work_tracker.h"

namespace rafter::record {
namespace {

using capture::KeptNote;

// A stretch is up to one slice longer than was asked for.
constexpr int64_t kSlicesInStretch = 6;
constexpr int64_t kShortestSliceNs = 50'000'000;
constexpr uint64_t kSlicesInSize = 8;
// A job's recorders together list the folder of requests a thousand times a second at most.
constexpr int64_t kRequestPeriodNs = 100'000'000;
constexpr int64_t kRequestPeriodPerRankNs = 1'000'000;
// Ranks meet the same trouble within moments of each other, and one capture has them all.
constexpr int64_t kSameTroubleNs = 10'000'000'000;
// The host runs ahead of the device, and the device's records come late.
constexpr int64_t kSlowStepDelayNs = 1'000'000'000;

std::string time_text(auto ns) { return analysis::findings::duration(static_cast<double>(ns)); }

}  // namespace

struct Keeper::Kept : Watcher {
  Kept(RecordedProcess& process, const fs::path& segment, const KeepSettings& settings)
      : ring(segment, process),
        first_clock(ring.start()),
        steps(settings.step, true),
        judge(settings.slow_factor),
        name(process.pool().process.rank >= 0 ? fmt::format("rank {}", process.pool().process.rank)
                                              : fmt::format("process {}", process.pid())) {}

  protocol::Ticks ticks() const { return protocol::read_ticks(ring.process()->pool().uses_counter); }

  void read(uint32_t thread_id, std::string_view records) override {
    work.read(thread_id, records, ticks());
    steps.read(thread_id, records);
  }

  std::string last_records() override { return work.describe(ticks()); }

  void end() override {
    const RecordedProcess& process = *ring.process();
    const int32_t status = process.pool().exit_status_plus_one - 1;
    // One that lives has called exec(). A helper that never used a device is often killed on purpose.
    if (status != 0 && !process.is_alive() && (work.has_launched() || process.pool().job_size > 1))
      crash = status < 0 ? name + " was killed or crashed"
                         : fmt::format("{} exited with status {}", name, status);
    ended_ns = now_ns();
    ring.end();
  }

  // The time after the last answered launch would pass for idle, so the window ends there.
  std::string records_to_save() {
    ring.process()->drain();
    std::string records = last_records();
    if (const auto from = work.unanswered_from(); from > ring.start().ticks) {
      const protocol::Gate gate{{protocol::Kind::gate, true, sizeof gate}, protocol::kNoRecorder, *from};
      records.append(reinterpret_cast<const char*>(&gate), sizeof gate);
    }
    return records;
  }

  SegmentRing ring;
  protocol::ClockBlock first_clock;
  WorkTracker work;
  StepClock steps;
  SlowStepJudge judge;
  std::string name;
  uint64_t seen_progress = 0;
  // When work last ended. It is 0 before the first launch, and once that stall has been saved.
  int64_t progress_ns = 0;
  int64_t ended_ns = 0;
  std::string crash;
};

Keeper::Keeper(const Recording& recording, int part, Recorder& recorder, Log& log)
    : recording_(recording),
      settings_(recording.settings.keep),
      part_(part),
      recorder_(recorder),
      log_(log),
      start_ns_(now_ns()),
      answered_(list_saved(recording.capture)) {
  std::error_code reported_by_a_save;
  fs::create_directory(saved_folder(recording.capture), reported_by_a_save);
  if (recording.leads) KeptNote{KeptNote::kLatest, "", settings_.hang_ns}.write(recording.capture);
  recorder.on_segment([this](RecordedProcess& process, const fs::path& segment) {
    process.keep_context();
    process.watch(kept_.emplace_back(std::make_shared<Kept>(process, segment, settings_)));
  });
}

void Keeper::step() {
  now_ns_ = now_ns();
  for (const auto& kept : kept_) {
    look_for_trouble(*kept);
    trim(*kept);
  }
  fit_size();
  if (slow_step_ && now_ns_ >= slow_step_->second)
    save(KeptNote::kSlowStep, std::exchange(slow_step_, std::nullopt)->first);
  if (now_ns_ < next_look_ns_) return;
  next_look_ns_ = now_ns_ + std::max(kRequestPeriodNs,
                                     protocol::JobPlace::from_environment().size * kRequestPeriodPerRankNs);
  answer_requests();
  make_tables();
  forget_old_processes();
}

void Keeper::trim(Kept& kept) {
  SegmentRing& ring = kept.ring;
  if (!ring.process()) return;
  // Time stands still during a stall, so that the capture of a hang has what led up to it.
  const int64_t latest_ns = kept.progress_ns ? kept.progress_ns : now_ns_;
  if (latest_ns - ring.newest_start_ns() >= std::max(settings_.ns / kSlicesInStretch, kShortestSliceNs) ||
      ring.newest_bytes() >= settings_.bytes / kSlicesInSize)
    ring.begin_slice();
  while (ring.slice_count() > 1 && latest_ns - ring.second_start_ns() >= settings_.ns) ring.drop_oldest();
}

void Keeper::fit_size() {
  for (size_t tries = kept_.size() + kSlicesInSize; tries > 0; --tries) {
    uint64_t total = 0;
    for (const auto& kept : kept_) total += kept->ring.bytes();
    if (total <= settings_.bytes) return;
    const auto largest = std::ranges::max(kept_, {}, [](const auto& kept) { return kept->ring.bytes(); });
    SegmentRing& ring = largest->ring;
    if (!std::exchange(was_cut_to_size_, true)) {
      log_(Log::kProblem, "only about {} of {} fit into --keep-size",
           time_text(now_ns_ - static_cast<int64_t>(ring.start().monotonic_ns)), largest->name);
    }
    if (ring.slice_count() > 1) {
      ring.drop_oldest();
    } else if (!ring.process()) {
      forget(largest);
    } else if (2 * ring.newest_bytes() > ring.bytes()) {
      ring.begin_slice();
    } else {
      // Its names and stacks alone take that much.
      return;
    }
  }
}

// The last processes stay, however long a script goes on without them.
void Keeper::forget_old_processes() {
  int64_t latest_ns = 0;
  for (const auto& kept : kept_) latest_ns = std::max(latest_ns, kept->ended_ns ? kept->ended_ns : now_ns_);
  for (const auto& kept : std::vector(kept_)) {
    if (kept->ended_ns && latest_ns - kept->ended_ns > settings_.ns) forget(kept);
  }
}

void Keeper::forget(const std::shared_ptr<Kept>& kept) {
  recorder_.forget_segment();
  kept->ring.remove();
  std::erase(kept_, kept);
}

void Keeper::look_for_trouble(Kept& kept) {
  if (!kept.crash.empty()) save(KeptNote::kCrash, std::exchange(kept.crash, ""));
  const RecordedProcess* process = kept.ring.process();
  if (!process) return;
  const bool is_paused = process->pool().closed_gates != 0;
  if (std::exchange(kept.seen_progress, kept.work.progress()) != kept.work.progress())
    kept.progress_ns = now_ns_;
  if (is_paused) kept.progress_ns = 0, kept.judge.start_again();
  if (kept.progress_ns && now_ns_ - kept.progress_ns >= settings_.hang_ns) {
    // Another rank's request may already cover this stall.
    answer_requests();
    if (kept.progress_ns) {
      save(KeptNote::kHang,
           fmt::format("no {} of {} ended for {}", kept.work.has_launched() ? "kernel" : "call", kept.name,
                       time_text(settings_.hang_ns)));
    }
    kept.progress_ns = 0;
  }
  const std::vector<StepClock::Step> ended = kept.steps.take_steps();
  if (ended.empty()) return;
  const protocol::ClockBlock clock = process->read_clock();
  const double ns_per_tick = static_cast<double>(clock.monotonic_ns - kept.first_clock.monotonic_ns) /
                             static_cast<double>(std::max<uint64_t>(clock.ticks - kept.first_clock.ticks, 1));
  for (const StepClock::Step& step : ended) {
    if (step.is_first) kept.judge.start_again();
    const double ns = static_cast<double>(step.end - step.start) * ns_per_tick;
    const std::optional<double> usual_ns = kept.judge.add(ns);
    if (!usual_ns || slow_step_) continue;
    slow_step_ = {fmt::format("a step of {} took {}, and not the usual {}", kept.name, time_text(ns),
                              time_text(*usual_ns)),
                  now_ns_ + std::min(kSlowStepDelayNs, settings_.ns / 4)};
  }
}

void Keeper::save(const char* cause, const std::string& reason) {
  answer_requests();
  // A slow step may be left out only if the last capture has it.
  const int64_t same_ns = cause == std::string_view(KeptNote::kCrash) ? kSameTroubleNs
                          : cause == std::string_view(KeptNote::kHang)
                              ? 0
                              : std::min(kSlowStepDelayNs, settings_.ns / 4);
  if (const auto last = saved_ns_by_cause_.find(cause);
      last != saved_ns_by_cause_.end() && now_ns() - last->second < same_ns)
    return;
  try {
    const std::optional<fs::path> saved =
        request_save(recording_.capture, {cause, reason, settings_.hang_ns});
    answer_requests();
    if (saved) log_(Log::kProblem, "{}. To look: rafter analyze {}", reason, shell_join({saved->string()}));
  } catch (const std::exception& error) {
    log_(Log::kProblem, "{}, but that cannot be saved: {}", reason, error.what());
  }
}

void Keeper::answer_requests() {
  const std::set<std::string> earlier = std::exchange(answered_, list_saved(recording_.capture));
  for (const std::string& name : answered_) {
    if (earlier.contains(name) || !KeptNote::is_in(saved_folder(recording_.capture) / name)) continue;
    saved_ns_by_cause_[cause_of_saved(name)] = now_ns();
    try {
      add_part_to(saved_folder(recording_.capture) / name);
    } catch (const std::exception& error) {
      log_(Log::kProblem, "{} lacks some of part {}: {}", name, part_, error.what());
    }
    if (cause_of_saved(name) != KeptNote::kHang) continue;
    for (const auto& kept : kept_) {
      if (2 * (now_ns() - kept->progress_ns) >= settings_.hang_ns) kept->progress_ns = 0;
    }
  }
}

void Keeper::add_part_to(const fs::path& saved) {
  const SavedCaptureGuard guard(saved);
  if (guard.is_removed() || !try_to_claim_part(saved, part_)) return;
  const fs::path folder = capture::segments_path(saved, part_);
  if (recording_.member < 0) capture::segments::list_part(saved, part_);
  // The lock's size tells a reader how many segments to expect, should one fail to follow.
  write_file(folder / protocol::kLockFile, std::string(kept_.size(), '\0'));
  for (const auto& kept : kept_) kept->ring.save(folder, kept->ring.process() ? kept->records_to_save() : "");
  for (const auto& entry : fs::directory_iterator(capture::segments_path(recording_.capture, part_))) {
    const std::string name = entry.path().filename();
    const bool is_side_file = !std::isdigit(name[0] & 0xff) && name != protocol::kLockFile &&
                              name != protocol::kReserveFile && entry.is_regular_file();
    if (is_side_file) fs::copy_file(entry.path(), folder / name);
  }
  std::error_code none;
  fs::copy(recording_.capture / protocol::unrecorded::kFolder, saved / protocol::unrecorded::kFolder,
           fs::copy_options::skip_existing | fs::copy_options::recursive, none);
  without_tables_.push_back(saved);
}

// If this fails, the capture keeps its segments and still opens.
void Keeper::make_tables() {
  if (table_maker_ && !poll_process(table_maker_)) return;
  table_maker_ = 0;
  std::erase_if(without_tables_, std::not_fn(KeptNote::is_in));
  if (without_tables_.empty()) return;
  const fs::path saved = without_tables_.front();
  without_tables_.pop_front();
  try {
    // In a group of its own, so that it outlasts the end of the job.
    table_maker_ =
        start_process({fs::read_symlink("/proc/self/exe"), "finish", "--", saved, std::to_string(part_)},
                      {.streams = {Streams::kDevNull, Streams::kDevNull, Streams::kDevNull},
                       .before_exec = [] { ::setpgid(0, 0); }});
  } catch (const std::exception& error) {
    log_(Log::kEvent, "{} gets no tables: {}", saved.string(), error.what());
  }
}

void Keeper::finish(std::optional<int64_t> exit_status) {
  // A run's own folder has the stretch before its end. But other ranks may go on for a long time.
  const int64_t signal = exit_status.value_or(0) - 128;
  const bool was_stopped = signal == SIGINT || signal == SIGTERM;
  if ((recording_.job || !recording_.leads) && !was_stopped) {
    for (const auto& kept : kept_) {
      if (!kept->crash.empty()) save(KeptNote::kCrash, kept->crash);
    }
    if (exit_status.value_or(0) != 0)
      save(KeptNote::kCrash, fmt::format("the command of part {} ended with status {}", part_, *exit_status));
  }
  answer_requests();
  now_ns_ = now_ns();
  forget_old_processes();
  for (make_tables(); table_maker_ || !without_tables_.empty(); make_tables()) ::usleep(10'000);
}

}  // namespace rafter::record
