#include "record/session/entered_program.h"

#include <grp.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/process.h"
#include "base/process_status.h"
#include "base/text.h"
#include "protocol/environment.h"
#include "protocol/unrecorded.h"
#include "record/ptrace/enter.h"
#include "record/session/run_ceilings.h"
#include "record/session/sampling.h"

namespace rafter::record {
namespace {

// Root needs its rights only for ptrace. The sampler loads the program's CUPTI, which must not run as root.
class ProgramUser {
 public:
  explicit ProgramUser(pid_t pid) : user_(status_number(pid, "Uid")), group_(status_number(pid, "Gid")) {
    if (!user_ || !group_) fail("there is no running process {}.", pid);
    for (const std::string& group : status_words(pid, "Groups"))
      groups_.push_back(static_cast<gid_t>(parse_integer(group).value_or(*group_)));
  }

  bool owns(pid_t pid) const { return status_number(pid, "Uid").value_or(*user_) == user_; }

  void become() const {
    if (user_ == ::geteuid()) return;
    if (::setgroups(groups_.size(), groups_.data()) != 0 || ::setgid(*group_) != 0 || ::setuid(*user_) != 0)
      fail("cannot become the program's user, {}: {}", *user_, std::strerror(errno));
  }

 private:
  std::optional<int64_t> user_, group_;
  std::vector<gid_t> groups_;
};

// It outlives this process if that is killed, and then finishes the capture.
class RecorderProcess {
 public:
  RecorderProcess(pid_t program, const ProgramUser& user) {
    Pipe pipe;
    pid_ = fork_process({Streams::kDevNull, Streams::kDevNull, Streams::kDevNull}, [&, owner = ::getpid()] {
      try {
        ::setsid();
        user.become();
        stand_by(owner, program, pipe.write_end);
      } catch (const std::exception& error) {
        write_all(pipe.write_end.get(), error.what());
      }
    });
    pipe.write_end = Descriptor();
    std::string answer;
    char bytes[4096];
    for (ssize_t size = 0; (size = TEMP_FAILURE_RETRY(::read(pipe.read_end.get(), bytes, sizeof bytes))) > 0;)
      answer.append(bytes, size);
    if (answer.find('\0') == answer.npos) fail("{}", answer.empty() ? "the recorder did not start." : answer);
    environment_ = split(answer, '\0');
  }
  RecorderProcess(const RecorderProcess&) = delete;
  // By now the capture is whole, or there is none. The program may be attached to again once this has gone.
  ~RecorderProcess() {
    ::kill(pid_, SIGKILL);
    wait_for_process(pid_);
  }

  protocol::Invitation invitation() const {
    protocol::Invitation invitation{};
    const auto copy = [&](auto& text, const char* variable) {
      const std::string start = fmt::format("{}=", variable);
      for (const std::string& entry : environment_) {
        if (entry.starts_with(start)) entry.copy(text, sizeof text - 1, start.size());
      }
    };
    copy(invitation.recorder, protocol::env::kRecorder);
    copy(invitation.key, protocol::env::kKey);
    copy(invitation.cupti, protocol::env::kCupti);
    return invitation;
  }

 private:
  static void stand_by(pid_t owner, pid_t program, Descriptor& pipe) {
    std::string command = proc_file(program, "cmdline");
    if (command.ends_with('\0')) command.pop_back();
    stand_by_for(
        owner,
        {.command = split(command, '\0'),
         .verbosity = -1,
         .ceilings = ceilings_for_run({}, true, gpu::ceilings::Cache::saved_only)},
        [&](const Words& environment) {
          write_all(pipe.get(), join(environment, std::string_view("\0", 1)));
          pipe = Descriptor();
        },
        program);
  }

  pid_t pid_;
  Words environment_;
};

// A process that has been forked from one that runs CUDA, as a data loader's worker is, cannot use it.
bool cannot_use_cuda(pid_t pid, const std::vector<pid_t>& entered) {
  constexpr int64_t kForkedWithoutExec = 0x40;
  const std::string stat = proc_file(pid, "stat");
  // The fields after the program's name: see proc(5).
  const Words fields = split(stat.substr(stat.rfind(')') + 1), ' ');
  return fields.size() < 8 || ((parse_integer(fields[7]).value_or(0) & kForkedWithoutExec) &&
                               std::ranges::count(entered, parse_integer(fields[2]).value_or(0)) > 0);
}

void note_late_processes(const Attachment& attachment, const std::vector<pid_t>& earlier,
                         const std::vector<pid_t>& entered) {
  namespace unrecorded = protocol::unrecorded;
  for (const pid_t pid : ptrace::processes_with_cuda(attachment.pid)) {
    if (std::ranges::count(earlier, pid) > 0 || cannot_use_cuda(pid, entered)) continue;
    const std::string command = proc_file(pid, "cmdline");
    unrecorded::store(attachment.capture.c_str(),
                      unrecorded::Note(unrecorded::kLate, command.c_str(), 0, pid).name);
  }
}

}  // namespace

bool with_entered_program(const Attachment& attachment, const std::function<void(StandbyClient&)>& record) {
  choose_sampling(attachment.counters != "off");
  const std::vector<pid_t> processes = ptrace::processes_with_cuda(attachment.pid);
  if (processes.empty()) return false;
  refuse_pc_sampling(attachment);
  if (!has_cuda_collector()) fail("this Rafter was built without CUDA.");
  const fs::path collector = collector_library();
  ptrace::check_processes(processes, collector);
  const ProgramUser user(processes[0]);
  for (const pid_t pid : processes) {
    if (!user.owns(pid))
      fail("processes {} and {} belong to different users. Attach to one of them.", processes[0], pid);
  }
  // This throws the usual error, before the program is touched.
  if (std::error_code none; !fs::is_empty(attachment.capture, none) && !none)
    capture::create_capture_folder(attachment.capture);

  std::vector<pid_t> entered;
  {
    const RecorderProcess recorder(attachment.pid, user);
    entered = ptrace::enter_processes(processes, collector, recorder.invitation());
    user.become();
    std::optional<StandbyClient> client = StandbyClient::find(::getpid());
    if (!client) fail("process {} has ended.", attachment.pid);
    record(*client);
  }
  note_late_processes(attachment, processes, entered);
  return true;
}

}  // namespace rafter::record
