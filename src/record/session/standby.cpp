#include "record/session/standby.h"

#include <poll.h>
#include <sys/epoll.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/terminal.h"
#include "base/text.h"
#include "record/recorder/child.h"
#include "record/session/folders.h"
#include "record/session/part_session.h"
#include "record/session/standby_socket.h"
#include "record/session/step_limit.h"

namespace rafter::record {
namespace {

constexpr TimeWindow kNever{.opens_ns = UINT64_MAX};
// A client sends its request as soon as it has connected.
constexpr int kRequestPatienceMs = 1000;

bool is_readable(const Descriptor& socket, int wait_ms = 0) {
  pollfd waiting{socket.get(), POLLIN, 0};
  return ::poll(&waiting, 1, wait_ms) > 0;
}

struct AttachRequest {
  Descriptor client{-1};
  // As standby_socket.h describes them.
  Words fields;
};

class Standby {
 public:
  // `owner` is the process by whose id, or whose descendants' ids, clients ask.
  Standby(Recording recording, pid_t owner) : recording_(std::move(recording)), owner_(owner) {
    survive_write_errors();
    recording_.settings.time = kNever;
    recording_.settings.standby = standby::socket_name(owner);
    if (!protocol::listen_at(recording_.settings.standby.c_str(), listener_.get(), 16))
      fail("cannot open a local socket for `rafter attach`: {}", std::strerror(errno));
    wake_up_for(listener_.get());
  }

  Words environment() {
    return environment_for(recording_.settings, idle_.listen(), "", LaunchCommand(recording_.command));
  }

  void wake_up_for(int descriptor) {
    epoll_event event{.events = EPOLLIN};
    ::epoll_ctl(wake_up_.get(), EPOLL_CTL_ADD, descriptor, &event);
  }

  // `has_ended` is asked until it is first true.
  void serve(const std::function<bool()>& has_ended) {
    bool ended = false;
    const std::function goes_on = [&] { return !(ended = ended || has_ended()); };
    while (goes_on()) {
      idle_.step(wake_up_.get());
      const auto [client, fields] = next_request();
      if (!client) continue;
      try {
        record(fields, client, goes_on);
        standby::send_message(client, standby::kDone);
      } catch (const std::exception& error) {
        standby::send_message(client, error.what());
      }
    }
  }

  std::optional<int64_t> exit_status;

 private:
  AttachRequest next_request() {
    Descriptor client(::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!client) return {};
    if (const uid_t user = protocol::peer_of(client.get()).uid; user != ::geteuid() && user != 0) {
      standby::send_message(client, "only the program's own user, or root, can attach to it.");
      return {};
    }
    // Between its own blocks, such a process leaves CUPTI, and a capture would lack its kernels.
    if (owner_ != ::getpid() && protocol::peer_of(client.get()).pid != owner_) {
      standby::send_message(client,
                            "the program records only its own rafter.profile() blocks. Start it with `rafter "
                            "profile --standby`.");
      return {};
    }
    const std::string text = is_readable(client, kRequestPatienceMs) ? standby::receive_message(client) : "";
    if (text.empty()) return {};
    return {std::move(client), split(text, '\0')};
  }

  std::string answer_to(const Words& request) const {
    if (request.size() == 1) return std::string(standby::kRecording);
    const auto text = [](std::optional<double> number) { return number ? fmt::format("{}", *number) : ""; };
    const StepFlags& step = recording_.step;
    return join({std::string(standby::kRecording), step.name, text(step.flops), text(step.peak_flops)},
                standby::kFieldEnd);
  }

  void record(const Words& request, const Descriptor& client, const std::function<bool()>& goes_on) {
    const fs::path capture = request[0];
    recording_.capture = capture;
    const int part = begin_alone(capture);
    capture::Manifest manifest = manifest_for(recording_);
    manifest.write(capture);
    Log log = log_of_part(recording_, part);
    PartSession session(recording_, part, log);
    Recorder& recorder = session.recorder();
    std::optional<StepLimit> limit;
    if (const int64_t steps = request.size() > 2 ? parse_integer(request[1]).value_or(0) : 0; steps > 0)
      limit.emplace(recorder, steps, request[2].empty() ? recording_.step.name : request[2]);
    recorder.take_over(idle_);
    recorder.set_window({});
    recorder.step();
    recorder.await_cuda();
    standby::send_message(client, answer_to(request));

    wake_up_for(client.get());
    while (goes_on() && !is_readable(client) && !(limit && limit->is_reached())) {
      recorder.step(wake_up_.get());
      if (const auto [other, fields] = next_request(); other)
        standby::send_message(other, "the program is already being recorded, into " + capture.string() + ".");
    }
    recorder.set_window(kNever);
    recorder.await_launched_work();
    idle_.take_over(recorder);
    // A process that records its own blocks leaves CUPTI between them.
    if (owner_ != ::getpid()) idle_.forget_cuda_memory();
    manifest.exit_status = exit_status;
    session.finish(0, manifest);
  }

  Recording recording_;
  pid_t owner_;
  Descriptor listener_{::socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)};
  Descriptor wake_up_{::epoll_create1(EPOLL_CLOEXEC)};
  Log idle_log_{"", recording_.verbosity};
  Recorder idle_{kNever, idle_log_};
};

}  // namespace

int run_standing_by(Recording recording) {
  const Words command = recording.command;
  const bool is_quiet = recording.verbosity < 0;
  Standby standby(std::move(recording), ::getpid());
  Child child(command, standby.environment());
  if (!is_quiet) notice(fmt::format("standing by. To record: rafter attach {} --duration 5s", ::getpid()));
  standby.wake_up_for(child.wake_up());
  standby.serve([&] { return (standby.exit_status = child.poll()).has_value(); });
  return static_cast<int>(*standby.exit_status);
}

void stand_by_for(pid_t pid, Recording recording, const std::function<void(const Words&)>& ready,
                  pid_t program) {
  if (!program) program = pid;
  const std::optional<int64_t> start = start_time_of(pid), program_start = start_time_of(program);
  Standby standby(std::move(recording), pid);
  ready(standby.environment());
  int64_t checked_ns = 0;
  standby.serve([&] {
    if (now_ns() - checked_ns < 100'000'000) return false;
    checked_ns = now_ns();
    return !start || start_time_of(pid) != start || start_time_of(program) != program_start;
  });
}

}  // namespace rafter::record
