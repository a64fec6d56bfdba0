#include "record/recorder/recorder.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <random>

#include "base/clock.h"
#include "base/error.h"
#include "base/process_status.h"
#include "base/text.h"
#include "protocol/environment.h"
#include "protocol/unrecorded.h"
#include "record/recorder/hidden_children.h"

namespace rafter::record {
namespace {

using protocol::kReserveFile;

constexpr size_t kReserveBytes = 256 << 10;
constexpr int64_t kLivenessPeriodNs = 25'000'000;
// Reading a process's state takes some microseconds, so thousands of them are checked less often.
constexpr int64_t kLivenessPeriodPerProcessNs = 200'000;
// A GPU's runtime takes longer than this to start. The search takes at most a hundredth of the time.
constexpr int64_t kSearchPeriodNs = 100'000'000, kRestPerSearch = 100;
// These two keep the recorder's descriptors far below the usual limit of 1,024.
constexpr size_t kMostOpenSegments = 64;
constexpr size_t kMostWaitingConnections = 64;
// CUPTI is asked for its records ten times a second.
constexpr int64_t kDeliveryDelayNs = 250'000'000;
constexpr int64_t kLongestKernelWaitNs = 2'000'000'000;
constexpr int64_t kLongestCudaStartNs = 20'000'000'000;
constexpr int kBusyWaitMs = 2;
constexpr int kIdleWaitMs = 5;
constexpr int kClosedWaitMs = 50;
constexpr int kAloneWaitMs = 1000;
constexpr size_t kMostStandingNotes = 256;

bool is_another_users(const Descriptor& connection) {
  return protocol::peer_of(connection.get()).uid != ::geteuid();
}

}  // namespace

Recorder::Recorder(fs::path segments, TimeWindow window, Log& log)
    : segments_(std::move(segments)),
      window_(window),
      log_(log),
      lock_(::open((segments_ / protocol::kLockFile).c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666)) {
  ::flock(lock_.get(), LOCK_EX);
  const Descriptor reserve(::open((segments_ / kReserveFile).c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666));
  write_all(reserve.get(), std::string(kReserveBytes, '-'));
}

RecorderAccess Recorder::listen() {
  std::random_device random;
  access_ = {fmt::format("rafter-{}-{:08x}{:08x}", ::getpid(), random(), random()),
             fmt::format("{:08x}{:08x}{:08x}{:08x}", random(), random(), random(), random())};
  listener_ = Descriptor(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!protocol::listen_at(access_.socket.c_str(), listener_.get()))
    fail("cannot open a local socket for the program's collectors: {}", std::strerror(errno));
  return access_;
}

void Recorder::begin_segment(RecordedProcess& process) {
  if (segments_.empty()) return;
  const fs::path segment = segments_ / fmt::format("{}{}", adopted_++, protocol::kSegmentExtension);
  process.begin(SegmentWriter(segment, segments_ / kReserveFile), symbolizer_);
  if (processes_.size() > kMostOpenSegments) process.close_segment();
  count_segments();
  if (on_segment_) on_segment_(process, segment);
  log_(Log::kEvent, "recording process {} ({})", process.pid(), process.program());
}

// The lock's size, which takes no room on the disk, shows a reader how many segments to expect.
void Recorder::count_segments() {
  [[maybe_unused]] const int counted = ::ftruncate(lock_.get(), adopted_ - forgotten_);
}

void Recorder::forget_segment() {
  ++forgotten_;
  count_segments();
}

void Recorder::end_segment(RecordedProcess& process, bool still_running) {
  process.finish(still_running);
  log_(Log::kEvent, "process {} {}", process.pid(), still_running ? "is still running" : "ended");
  log_(Log::kDetail, "its segment holds {} bytes", process.segment().size());
  if (process.segment().error()) {
    log_(Log::kProblem, "cannot write to {}: {}", segments_.string(),
         std::strerror(process.segment().error()));
  }
  // At once, since a crowd of processes would use up the descriptors before the list destroys them.
  process.leave_segment();
}

template <class Predicate>
void Recorder::finish_if(Predicate predicate, bool still_running) {
  processes_.remove_if([&](RecordedProcess& process) {
    if (!predicate(process)) return false;
    end_segment(process, still_running);
    return true;
  });
}

void Recorder::adopt(const Descriptor& pool, pid_t pid) {
  // A second pool from one process means that it has called exec().
  finish_if([&](const RecordedProcess& process) { return process.pid() == pid; });
  try {
    begin_segment(processes_.emplace_back(pool, pid, stands_by_));
  } catch (const Error& error) {
    log_(Log::kProblem, "process {} is not recorded: {}", pid, error.what());
    store_note(
        protocol::unrecorded::Note(protocol::unrecorded::kRefused, proc_file(pid, "cmdline").c_str(), 0, pid)
            .name,
        pid);
  }
}

void Recorder::take_over(Recorder& other) {
  stands_by_ = true;
  other.finish_if([](const RecordedProcess& process) { return !process.is_alive(); });
  access_ = std::exchange(other.access_, {});
  listener_ = std::move(other.listener_);
  connections_.splice(connections_.end(), other.connections_);
  processes_.splice(processes_.end(), other.processes_);
  for (RecordedProcess& process : processes_) {
    other.end_segment(process, true);
    begin_segment(process);
  }
  other.forget_notes_of_ended();
  for (const auto& [note, process] : std::exchange(other.standing_notes_, {}))
    store_note(note.c_str(), process.first);
}

void Recorder::await_cuda() {
  const int64_t start_ns = now_ns();
  while (std::ranges::any_of(processes_, &RecordedProcess::is_detached) &&
         now_ns() - start_ns < kLongestCudaStartNs)
    step();
}

void Recorder::await_launched_work() {
  uint64_t finished = 0;
  for (int64_t progress_ns = now_ns(); has_processes();) {
    step();
    uint64_t finished_now = 0;
    bool awaits = false;
    for (RecordedProcess& process : processes_) {
      finished_now += process.context()->finished_work();
      awaits |= process.context()->awaits_work();
    }
    if (std::exchange(finished, finished_now) != finished_now) progress_ns = now_ns();
    if (now_ns() - progress_ns > (awaits ? kLongestKernelWaitNs : kDeliveryDelayNs)) return;
  }
}

void Recorder::forget_cuda_memory() {
  for (RecordedProcess& process : processes_) process.context()->forget_cuda_memory();
}

void Recorder::store_note(const char* note, pid_t pid) {
  if (!segments_.empty()) protocol::unrecorded::store(segments_.parent_path().parent_path().c_str(), note);
  if (!stands_by_) return;
  if (standing_notes_.size() == kMostStandingNotes) forget_notes_of_ended();
  if (standing_notes_.size() < kMostStandingNotes) standing_notes_[note] = {pid, start_time_of(pid)};
}

void Recorder::forget_notes_of_ended() {
  std::erase_if(standing_notes_, [](const auto& note) {
    return !note.second.second || start_time_of(note.second.first) != note.second.second;
  });
}

bool Recorder::receive(const Descriptor& connection) {
  protocol::PoolMessage message;
  const ssize_t received = ::recvmsg(connection.get(), &message.header, MSG_CMSG_CLOEXEC);
  if (received <= 0) return received == 0 || errno != EAGAIN;
  const Descriptor pool(message.pool());
  message.text.key[sizeof message.text.key - 1] = message.text.note[sizeof message.text.note - 1] = '\0';
  // Anyone can reach the socket, but only the command's descendants have the key. A pool that could shrink
  // would let its owner kill the recorder with SIGBUS.
  const int seals = ::fcntl(pool.get(), F_GET_SEALS);
  const bool could_shrink = pool && (seals < 0 || !(seals & F_SEAL_SHRINK));
  if (is_another_users(connection) && (access_.key != message.text.key || could_shrink)) return true;
  const pid_t pid = protocol::peer_of(connection.get()).pid;
  *message.text.note ? store_note(message.text.note, pid) : adopt(pool, pid);
  return true;
}

void Recorder::accept_pools(size_t most_waiting) {
  connections_.remove_if([&](const Descriptor& connection) { return receive(connection); });
  // Another user must not be able to block the queue by connecting and saying nothing.
  if (connections_.size() >= most_waiting) connections_.remove_if(is_another_users);
  // The count is bounded, so that a crowd of new processes does not stop the pools from being drained.
  for (size_t count = connections_.size(); count < most_waiting; ++count) {
    Descriptor connection(::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (!connection) break;
    if (!receive(connection)) connections_.push_back(std::move(connection));
  }
}

// A descendant that has recorded nothing yet will add a part of its own if it ever does. Until it ends, the
// capture must not pass for complete. Its parent may have gone, so it is known by its environment.
void Recorder::note_running_descendants() {
  const std::string variable = fmt::format("{}={}", protocol::env::kRecorder, access_.socket);
  const std::optional<int64_t> own_start = start_time_of(::getpid());
  std::error_code unreadable;
  for (const auto& entry : fs::directory_iterator("/proc", unreadable)) {
    const auto pid = static_cast<pid_t>(parse_integer(entry.path().filename().string()).value_or(0));
    const std::optional<int64_t> start = pid > 0 ? start_time_of(pid) : std::nullopt;
    if (!start || start < own_start || std::ranges::count(processes_, pid, &RecordedProcess::pid) > 0 ||
        proc_file(pid, "environ").find(variable) == std::string::npos)
      continue;
    const std::string command = proc_file(pid, "cmdline");
    const std::string_view program = protocol::unrecorded::file_name_of(command.c_str());
    // A detached recorder's part already shows whether it has finished.
    if (program == "rafter" || program.starts_with("rafter-")) continue;
    store_note(protocol::unrecorded::Note(protocol::unrecorded::kRunning, command.c_str(), *start, pid).name,
               pid);
  }
}

void Recorder::note_hidden_children() {
  const int64_t start_ns = now_ns();
  if (start_ns < next_search_ns_ || access_.socket.empty()) return;
  const int64_t cpu_ns = now_ns(CLOCK_THREAD_CPUTIME_ID);
  for (const pid_t pid : find_hidden_children()) {
    store_note(
        protocol::unrecorded::Note(protocol::unrecorded::kCleared, proc_file(pid, "cmdline").c_str(), 0, pid)
            .name,
        pid);
  }
  next_search_ns_ =
      start_ns + std::max(kSearchPeriodNs, kRestPerSearch * (now_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns));
}

int Recorder::wait_ms() const {
  if (processes_.empty() && connections_.empty()) return stands_by_ ? kAloneWaitMs : kClosedWaitMs;
  if (busy_) return kBusyWaitMs;
  const auto now = static_cast<uint64_t>(now_ns());
  if (window_.is_open(now) || !connections_.empty()) return kIdleWaitMs;
  return static_cast<int>(std::min<uint64_t>(window_.time_until_open(now) / 1'000'000 + 1, kClosedWaitMs));
}

void Recorder::step(int wake_up) {
  pollfd waiting[] = {{listener_.get(), POLLIN, 0}, {wake_up, POLLIN, 0}};
  ::poll(waiting, 2, wait_ms());
  if (waiting[0].revents || !connections_.empty()) accept_pools(kMostWaitingConnections);

  symbolizer_.send();
  busy_ = false;
  for (RecordedProcess& process : processes_) {
    process.apply(window_);
    busy_ |= process.drain();
    if (processes_.size() > kMostOpenSegments) process.close_segment();
  }
  if (!segments_.empty()) note_hidden_children();
  if (now_ns() < next_liveness_check_ns_) return;
  next_liveness_check_ns_ =
      now_ns() + std::max<int64_t>(kLivenessPeriodNs, std::ssize(processes_) * kLivenessPeriodPerProcessNs);
  finish_if([](const RecordedProcess& process) { return !process.is_alive(); });
}

void Recorder::finish(int64_t patience_ns) {
  // From here on a collector's connect() fails, and it starts a recorder of its own.
  ::shutdown(listener_.get(), SHUT_RD);
  accept_pools(SIZE_MAX);
  listener_ = Descriptor();
  finish_if([](const RecordedProcess& process) { return !process.is_alive(); });
  for (const int64_t start = now_ns();
       (has_processes() || !connections_.empty()) && now_ns() - start < patience_ns;)
    step();
  if (!access_.socket.empty()) note_running_descendants();
  finish_if([](const RecordedProcess&) { return true; }, true);
  symbolizer_.finish();
  ::unlink((segments_ / kReserveFile).c_str());
}

}  // namespace rafter::record
