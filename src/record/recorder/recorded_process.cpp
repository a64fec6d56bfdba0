#include "record/recorder/recorded_process.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/process_status.h"
#include "protocol/clock.h"
#include "protocol/detached.h"
#include "protocol/records.h"

namespace rafter::record {
namespace {

constexpr uint64_t kClockPeriodNs = 20'000'000;
constexpr uint64_t kLongestHandlerNs = 100'000'000;
// What a thread recording flat out fills between two rounds of a recorder that is keeping up.
constexpr size_t kResidentChunks = 384;

// Reads a process's clock and CLOCK_MONOTONIC together. It takes the best of a few tries, in case one is
// interrupted.
protocol::ClockBlock read_both_clocks(bool uses_counter) {
  protocol::ClockBlock best{};
  uint64_t narrowest = UINT64_MAX;
  for (int attempt = 0; attempt < 4; ++attempt) {
    const uint64_t before = protocol::read_ticks(uses_counter);
    const uint64_t now = protocol::monotonic_ns();
    const uint64_t width = protocol::read_ticks(uses_counter) - before;
    if (width < narrowest) best = {uses_counter ? before + width / 2 : now, now};
    narrowest = std::min(narrowest, width);
  }
  return best;
}

const protocol::ClockBlock kCounterAtOurStart = read_both_clocks(true);

}  // namespace

bool TimeWindow::is_open(uint64_t now_ns) const {
  if (now_ns < opens_ns) return false;
  return (period_ns ? (now_ns - opens_ns) % period_ns : now_ns - opens_ns) < closes_ns - opens_ns;
}

uint64_t TimeWindow::time_until_open(uint64_t now_ns) const {
  if (now_ns < opens_ns) return opens_ns - now_ns;
  return period_ns ? period_ns - (now_ns - opens_ns) % period_ns : UINT64_MAX;
}

RecordedProcess::RecordedProcess(const Descriptor& pool, pid_t pid, bool stands_by) {
  if (stands_by) context_.emplace();
  struct stat file {};
  ::fstat(pool.get(), &file);
  const size_t bytes = file.st_size;
  void* memory = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, pool.get(), 0);
  if (memory == MAP_FAILED) fail("its pool cannot be mapped");
  pool_.reset(static_cast<protocol::Pool*>(memory),
              [bytes](protocol::Pool* mapped) { ::munmap(mapped, bytes); });
  if (bytes < protocol::kChunkBytes || pool_->version != protocol::kPoolVersion)
    fail("its collector is of another Rafter version");
  chunk_count_ = std::min(bytes / protocol::kChunkBytes - 1, protocol::kMaxChunks);
  drained_.resize(chunk_count_);

  process_.info = pool_->process;
  process_.info.command[sizeof process_.info.command - 1] = '\0';
  ::gethostname(process_.host, sizeof process_.host - 1);
  pid_ = pid ? pid : process_.info.pid;
  start_time_ = start_time_of(pid_);
  if (make_record_tap) tap_ = make_record_tap(pid_, pool_->uses_counter);
}

void RecordedProcess::begin(SegmentWriter segment, Symbolizer& symbolizer) {
  // What is in the pool by now lies before this capture.
  if (context_) drain();
  if (context_ && is_detached()) context_->forget_cuda_memory();
  segment_ = std::move(segment);
  symbolizer_ = &symbolizer;
  write_head();
  if (!context_) return;
  for (const ProcessContext::Block& block : context_->definitions()) symbolizer.add(block.records, pid_);
  context_->forget_launches();
  dropped_before_ = pool_->dropped;
  dropped_ = 0;
}

bool RecordedProcess::begin_slice(SegmentWriter head, SegmentWriter slice) {
  SegmentWriter previous = std::exchange(segment_, std::move(head));
  write_head();
  const bool is_written = !segment_.error() && !slice.error();
  segment_ = std::move(is_written ? slice : previous);
  return is_written;
}

void RecordedProcess::write_head() {
  if (context_) process_.info.start_ns = protocol::monotonic_ns();
  segment_.write(protocol::BlockType::process, process_);
  if (pool_->job_size > 1) segment_.write(protocol::BlockType::job, protocol::JobBlock{pool_->job_size, -1});
  // A process records before we notice it. Those times would be extrapolated, and move with each new reading.
  // The counter may have started again since, if the machine has slept.
  const protocol::ClockBlock now = read_clock();
  if (pool_->uses_counter && !context_ && kCounterAtOurStart.ticks < now.ticks)
    segment_.write(protocol::BlockType::clock, kCounterAtOurStart);
  // Two readings before any record, so that even a segment cut short gives the clock's rate.
  segment_.write(protocol::BlockType::clock, now);
  if (context_) {
    segment_.write(protocol::BlockType::attached, uint32_t{1});
    for (const auto& [thread_id, records] : context_->definitions())
      segment_.write_records(thread_id, records);
    for (const auto& [thread_id, records] : context_->state(process_.info.start_ns))
      segment_.write_records(thread_id, records);
    write_gate(pool_->closed_gates, true, 0);
    ++pool_->attachments;
  }
  ::usleep(20);
  segment_.write(protocol::BlockType::clock, read_clock());
}

void RecordedProcess::write_gate(uint32_t gates, bool closed, protocol::Ticks time) {
  const protocol::Gate gate{{protocol::Kind::gate, closed, sizeof gate}, gates, time};
  segment_.write_records(0, {reinterpret_cast<const char*>(&gate), sizeof gate});
}

protocol::ClockBlock RecordedProcess::read_clock() const { return read_both_clocks(pool_->uses_counter); }

// Once a backlog has cleared, the pages that it touched leave the program's memory again.
void RecordedProcess::give_back_memory() {
  for (const size_t word : backlog_words_) {
    // The chunks are marked as in use while their pages are freed, so that no thread writes to them.
    if (uint64_t none = 0; !pool_->in_use[word].compare_exchange_strong(none, UINT64_MAX)) continue;
    const size_t chunks = std::min<size_t>(64, chunk_count_ - word * 64);
    ::madvise(&pool_->chunk(word * 64), chunks * protocol::kChunkBytes, MADV_REMOVE);
    pool_->in_use[word] = 0;
    backlog_words_.erase(word);
    return;
  }
}

// A signal handler writes to later chunks while the record that it interrupted is unfinished. That record
// must not land among the handler's, so they wait for it, but not for a handler that never returns.
bool RecordedProcess::may_overtake(size_t unsealed) {
  const uint64_t now = protocol::monotonic_ns();
  return now - holding_since_ns_.try_emplace(unsealed, now).first->second > kLongestHandlerNs;
}

bool RecordedProcess::drain(bool is_last) {
  const int32_t exit_status_plus_one = pool_->exit_status_plus_one.load();
  // A thread seals a chunk before it numbers its next. So if only the chunks numbered by now are taken,
  // in order, each thread's records reach the segment in order.
  const uint64_t newest = pool_->last_sequence.load();
  std::vector<std::pair<uint64_t, size_t>> published;
  for (size_t word = 0; word * 64 < chunk_count_; ++word) {
    for (uint64_t bits = pool_->in_use[word].load(); bits != 0; bits &= bits - 1) {
      const size_t index = word * 64 + __builtin_ctzll(bits);
      const uint64_t sequence = index < chunk_count_ ? pool_->chunk(index).sequence.load() : 0;
      if (sequence != 0 && sequence <= newest) published.emplace_back(sequence, index);
    }
  }
  std::sort(published.begin(), published.end());

  bool copied = false;
  std::map<uint32_t, size_t> unsealed;
  for (const auto& [sequence, index] : published) {
    const protocol::Chunk& chunk = pool_->chunk(index);
    if (const auto earlier = unsealed.find(chunk.thread_id);
        earlier != unsealed.end() && !is_last && !may_overtake(earlier->second))
      continue;
    const bool sealed = chunk.sealed.load();
    if (sealed) {
      holding_since_ns_.erase(index);
    } else {
      unsealed[chunk.thread_id] = index;
    }
    const uint32_t committed = std::min<uint32_t>(chunk.committed.load(), sizeof chunk.data);
    if (committed > drained_[index]) {
      const std::string_view records(chunk.data + drained_[index], committed - drained_[index]);
      if (context_) context_->add(chunk.thread_id, records);
      if (watcher_) watcher_->read(chunk.thread_id, records);
      if (chunk.has_definitions && symbolizer_) symbolizer_->add(records, pid_);
      segment_.write_records(chunk.thread_id, records);
      if (tap_) tap_->add(chunk.thread_id, records);
      copied = true;
    }
    drained_[index] = sealed ? 0 : committed;
    if (sealed) pool_->release(index);
    if (index >= kResidentChunks) backlog_words_.insert(index / 64);
  }
  if (published.size() < kResidentChunks) give_back_memory();

  if (const uint64_t dropped = pool_->dropped - dropped_before_; dropped != dropped_) {
    segment_.write(protocol::BlockType::dropped, dropped_ = dropped);
  }
  if (copied && protocol::monotonic_ns() - last_clock_ns_ > kClockPeriodNs) {
    const protocol::ClockBlock clock = read_clock();
    last_clock_ns_ = clock.monotonic_ns;
    segment_.write(protocol::BlockType::clock, clock);
  }
  if (exit_status_plus_one && !std::exchange(has_exit_status_, true) && pool_->job_size > 1) {
    segment_.write(protocol::BlockType::clock, read_clock());
    segment_.write(protocol::BlockType::job, protocol::JobBlock{pool_->job_size, exit_status_plus_one - 1});
  }
  // The rank waits for this, since a batch system may kill the recorder and the symbolizer once it has gone.
  if (has_exit_status_ && (!symbolizer_ || symbolizer_->is_caught_up())) pool_->exit_status_written = 1;
  return copied;
}

void RecordedProcess::apply(TimeWindow window) {
  const bool closed = is_held_closed_ || !window.is_open(protocol::monotonic_ns());
  if (closed == static_cast<bool>(pool_->closed_gates.load() & protocol::kOutsideTime)) return;
  const protocol::Ticks time = protocol::read_ticks(pool_->uses_counter);
  pool_->closed_gates ^= protocol::kOutsideTime;
  protocol::wake_gate_watchers(pool_->closed_gates);
  write_gate(protocol::kOutsideTime, closed, time);
}

void RecordedProcess::close_window_at(protocol::Ticks time) {
  is_held_closed_ = true;
  pool_->closed_gates |= protocol::kOutsideTime;
  protocol::wake_gate_watchers(pool_->closed_gates);
  write_gate(protocol::kOutsideTime, true, time);
}

bool RecordedProcess::is_detached() const { return pool_->closed_gates & protocol::kDetached; }

bool RecordedProcess::is_alive() const { return start_time_ && start_time_of(pid_) == start_time_; }

void RecordedProcess::leave_segment() {
  segment_ = SegmentWriter();
  symbolizer_ = nullptr;
  watcher_ = nullptr;
  is_held_closed_ = false;
}

void RecordedProcess::finish(bool still_running) {
  const protocol::ClockBlock noticed = read_clock();
  drain(true);
  if (const std::string last = watcher_ ? watcher_->last_records() : ""; !last.empty())
    segment_.write_records(0, last);
  if (pool_->could_not_grow && dropped_) segment_.write(protocol::BlockType::small_pool, uint32_t{1});
  segment_.finish(process_, still_running ? read_clock() : noticed, dropped_, still_running);
  if (watcher_) watcher_->end();
}

}  // namespace rafter::record
