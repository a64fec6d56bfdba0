#include "record/session/table_maker.h"

#include <unistd.h>

#include "analysis/finish_slice.h"
#include "base/clock.h"
#include "base/process.h"
#include "base/system.h"
#include "capture/segments/tail.h"
#include "record/recorder/hidden_signals.h"

namespace rafter::record {
namespace {

namespace segments = capture::segments;

constexpr uint64_t kRecordsInSlice = 1 << 21, kRecordsInEarlySlice = 1 << 18;
constexpr int64_t kRestPerWork = 3;
constexpr int64_t kSizeCheckNs = 250'000'000, kFollowingNs = 50'000'000;
constexpr unsigned kLongestTailS = 50;

}  // namespace

void TableMaker::follow() {
  const HiddenSignals hidden;
  thread_ = std::thread([this] {
    // The program and the draining of its pool come first.
    lower_thread_priority();
    try {
      if (await_long_run()) make_slices();
    } catch (const std::exception& error) {
      problem_ = error.what();
      segments::withdraw_tails(capture_, part_);
      // This takes its files away, which may be what the segments need on a full disk.
      work_.reset();
    }
  });
}

void TableMaker::stop() {
  {
    const std::lock_guard lock(mutex_);
    is_stopping_ = true;
  }
  stopping_.notify_all();
  if (thread_.joinable()) thread_.join();
}

bool TableMaker::rest(int64_t ns) {
  std::unique_lock lock(mutex_);
  return !stopping_.wait_for(lock, std::chrono::nanoseconds(ns), [&] { return is_stopping_; });
}

bool TableMaker::await_long_run() {
  // Looking at the segments of thousands of processes takes a while.
  for (int64_t look_ns = 0; rest(std::max(kSizeCheckNs, 100 * look_ns));) {
    const int64_t start_ns = now_ns();
    if (segments::size_of_segments(capture_, part_) > segments::Pace().most_bytes_at_once) return true;
    look_ns = now_ns() - start_ns;
  }
  return false;
}

void TableMaker::make_slices() {
  segments::PartReader& reader = work_.emplace(capture_, part_).reader;
  segments::offer_tails(capture_, part_);
  uint64_t unsliced = 0;
  int64_t next_early_slice_ns = 0, next_late_tail_ns = 0;
  for (std::optional<uint64_t> records = 0; rest(records ? 0 : kFollowingNs);) {
    records = reader.advance();
    unsliced += records.value_or(0);
    const int64_t start_ns = now_ns();
    // With time to spare, smaller slices leave less to do once the program has ended.
    if (unsliced >= kRecordsInSlice ||
        (!records && unsliced >= kRecordsInEarlySlice && start_ns >= next_early_slice_ns)) {
      unsliced = 0;
      reader.flush();
      analysis::finish_slice(capture_, work_->writer, reader.settled_ns());
      next_early_slice_ns = now_ns() + kRestPerWork * (now_ns() - start_ns);
    }
    // While the tables are behind, answers must leave them time to catch up.
    if ((!records || now_ns() >= next_late_tail_ns) && segments::is_tail_wanted(capture_, part_)) {
      const int64_t asked_ns = now_ns();
      answer_with_tail();
      next_late_tail_ns = now_ns() + kRestPerWork * (now_ns() - asked_ns);
    }
  }
}

// A copy of this process converts the rest as if the run had ended, which leaves our own state as it is.
void TableMaker::answer_with_tail() {
  work_->reader.flush(capture::kLargeBatchRows);
  capture::Part written = work_->writer.part();
  const auto write_tail = [&] {
    sigset_t none;
    ::sigemptyset(&none);
    ::sigprocmask(SIG_SETMASK, &none, nullptr);
    ::alarm(kLongestTailS);
    try {
      segments::TailWriter tail;
      work_->sink = &tail;
      written.ranks = work_->reader.finish(segments::PartReader::Reach::what_is_near).ranks;
      tail.save(capture_, written);
    } catch (const std::exception&) {
      ::_exit(1);
    }
  };
  const bool has_failed = wait_for_process(fork_process(
                              {Streams::kDevNull, Streams::kDevNull, Streams::kDevNull}, write_tail)) != 0;
  // An earlier answer must not pass for this one.
  has_failed ? segments::withdraw_tails(capture_, part_) : segments::close_tail_request(capture_, part_);
}

segments::PartContents TableMaker::finish() {
  stop();
  if (!work_) work_.emplace(capture_, part_);
  return work_->reader.finish();
}

}  // namespace rafter::record
