#include "record/session/sampling.h"

#include <elf.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <future>

#include "base/clock.h"
#include "base/error.h"
#include "base/process.h"
#include "base/terminal.h"
#include "capture/segments/growing_segments.h"
#include "capture/segments/side_files.h"
#include "counters/sampled/side_file.h"
#include "protocol/environment.h"
#include "protocol/head_start.h"
#include "protocol/pc_sampling.h"

namespace rafter::record {
namespace {

using protocol::env::kSampling;

constexpr int kWatchMs = 50;
// A program that records flat out and never uses CUDA must not cost a second core.
constexpr uint64_t kWatchedBytes = 1 << 20;
// The sampler gives itself a second.
constexpr int kPatienceMs = 1'500;

bool may_have_nvidia_gpu() {
  return ::access("/dev/nvidiactl", F_OK) == 0 || ::access("/dev/dxg", F_OK) == 0 ||
         std::getenv(protocol::env::kCupti);
}

// Whether nvcc has put device code into this executable.
bool has_cuda_code(const fs::path& program) {
  std::ifstream file(program, std::ios::binary);
  const auto read_at = [&](uint64_t offset, void* into, size_t size) {
    return file.seekg(static_cast<std::streamoff>(offset))
        .read(static_cast<char*>(into), static_cast<std::streamsize>(size))
        .good();
  };
  Elf64_Ehdr header{};
  Elf64_Shdr names{};
  if (!read_at(0, &header, sizeof header) || std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
      !read_at(header.e_shoff + header.e_shstrndx * sizeof names, &names, sizeof names))
    return false;
  std::string text(std::min<uint64_t>(names.sh_size, 1 << 20), '\0');
  return read_at(names.sh_offset, text.data(), text.size()) && text.find(".nv_fatbin") != text.npos;
}

// A program may be over in less than the second that the sampler needs to set up, so it waits for that.
enum class HeadStart {
  none,
  // It is known to use CUDA, so the wait can stay out of its time.
  before_program,
  when_cuda_starts
};

HeadStart head_start_for(const Recording& recording) {
  if (recording.is_detached || recording.job || !recording.settings.standby.empty() ||
      recording.delay_ns != 0 || std::getenv(protocol::pc_sampling::kIntervalVariable) ||
      recording.command.empty() || !fs::exists(sampler_program()))
    return HeadStart::none;
  if (has_cuda_code(find_program(recording.command[0]))) return HeadStart::before_program;
  // The wait would use up the window.
  return recording.duration_ns ? HeadStart::none : HeadStart::when_cuda_starts;
}

// Nothing if that fails, and the program then does not wait.
Descriptor listen_for_cuda() {
  Descriptor listener(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!protocol::listen_at(std::getenv(kSampling), listener.get())) return Descriptor();
  return listener;
}

// A detached recorder has the program's environment, which would trace the sampler too.
std::vector<std::string> untraced_environment() {
  std::vector<std::string> variables;
  for (char** entry = environ; *entry; ++entry) {
    const std::string_view name = std::string_view(*entry).substr(0, std::strcspn(*entry, "="));
    if (name != "LD_PRELOAD" && !name.ends_with("_INJECTION64_PATH")) variables.emplace_back(*entry);
  }
  return variables;
}

class Supervisor : public SideTask {
 public:
  Supervisor(fs::path segments, HeadStart head_start) : segments_(std::move(segments)) {
    if (head_start == HeadStart::before_program) {
      start_sampler(0);
      return;
    }
    if (head_start == HeadStart::when_cuda_starts) listener_ = listen_for_cuda();
    watch_ = std::async(std::launch::async, [this] { watch(); });
  }
  Supervisor(const Supervisor&) = delete;
  ~Supervisor() override { stop_watching(); }

  void finish() override {
    stop_watching();
    std::string problem;
    try {
      if (watch_.valid()) watch_.get();
      if (line_) problem = stop_sampler();
    } catch (const Error& error) {
      problem = error.what();
    }
    if (line_) capture::segments::list_side_file(segments_ / counters::sampled::kSamplerFile);
    if (problem.empty()) return;
    counters::sampled::SideFileWriter(segments_ / counters::sampled::kSupervisorFile)
        .set("", counters::sampled::kWhyNone, problem);
    capture::segments::list_side_file(segments_ / counters::sampled::kSupervisorFile);
  }

 private:
  void stop_watching() {
    if (!std::exchange(stopped_, true)) write_all(stop_.write_end.get(), ".");
  }

  void watch() {
    const Descriptor listener = std::move(listener_);
    capture::segments::GrowingSegments segments(segments_);
    for (bool uses_cuda = false; !uses_cuda;) {
      pollfd events[] = {{stop_.read_end.get(), POLLIN, 0}, {listener.get(), POLLIN, 0}};
      ::poll(events, std::size(events), kWatchMs);
      const bool is_last = events[0].revents != 0;
      if (events[1].revents && !is_last) {
        const Descriptor waiting(::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
        // The sampler loads that process's copy of CUPTI, so it must be this user's.
        if (const ucred peer = protocol::peer_of(waiting.get()); peer.uid == ::geteuid() && peer.pid > 0)
          return start_sampler(peer.pid);
      }
      segments.read(kWatchedBytes, [&](int, const capture::segments::Block& block) {
        block.for_each_record([&](capture::segments::RecordView record) {
          uses_cuda |= record.kind() == protocol::Kind::device &&
                       record.as<protocol::Device>().header.flag == static_cast<uint8_t>(protocol::Api::cuda);
        });
      });
      if (is_last && uses_cuda) fail("{}", counters::sampled::kTooShort);
      if (is_last) return;
    }
    start_sampler(std::nullopt);
  }

  // The sampler's standard input is a line to this process. It stops when that ends, however this one does.
  // `head_start` is the process that waits for it, or 0 if that has not started.
  void start_sampler(std::optional<pid_t> head_start) {
    const std::string program = sampler_program();
    if (!fs::exists(program)) fail("this Rafter was built without CUDA 12.6 or later, which sampling needs");
    int ends[2];
    if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
      fail("cannot start the sampler: {}", std::strerror(errno));
    Descriptor ours(ends[0]);
    const Descriptor theirs(ends[1]);
    Pipe readiness;
    std::vector<std::string> command{program, segments_};
    if (head_start) command.insert(command.end(), {"--head-start", std::to_string(*head_start)});
    const int output = head_start ? readiness.write_end.get() : Streams::kDevNull;
    pid_ = start_process(command, {{theirs.get(), output, Streams::kDevNull}, untraced_environment()});
    // It closes its standard output when it is ready.
    readiness.write_end = Descriptor();
    if (pollfd closed{readiness.read_end.get(), POLLIN, 0}; head_start)
      ::poll(&closed, 1, protocol::kLongestHeadStartMs);
    line_ = std::move(ours);
    capture::segments::list_side_file(segments_ / counters::sampled::kSamplerFile);
  }

  // It answers once its file is complete, with a line that says what went wrong, if anything. Leaving the
  // driver may take it longer, and nobody waits for that.
  std::string stop_sampler() {
    ::shutdown(line_.get(), SHUT_WR);
    pollfd answered{line_.get(), POLLIN, 0};
    if (::poll(&answered, 1, kPatienceMs) <= 0) {
      ::kill(pid_, SIGKILL);
      return "the sampler was stuck, and was killed";
    }
    char answer[1024];
    if (const ssize_t size = ::read(line_.get(), answer, sizeof answer); size > 0)
      return {answer, static_cast<size_t>(size - 1)};
    const int status = wait_for_process(pid_);
    return status > 128 ? fmt::format("the sampler died of signal {}", status - 128)
                        : fmt::format("the sampler ended with status {}", status);
  }

  fs::path segments_;
  Descriptor listener_, line_;
  pid_t pid_ = 0;
  bool stopped_ = false;
  Pipe stop_;
  std::future<void> watch_;
};

}  // namespace

fs::path sampler_program() { return collector_library().replace_filename("rafter-sampler"); }

void choose_sampling(bool wanted) {
  const std::string socket = fmt::format("rafter-head-start-{}-{}", ::getpid(), now_ns());
  wanted ? ::setenv(kSampling, socket.c_str(), 1) : ::unsetenv(kSampling);
}

std::unique_ptr<SideTask> start_sampling(const PartPlace& place) {
  if (!std::getenv(kSampling) || !may_have_nvidia_gpu()) return nullptr;
  return std::make_unique<Supervisor>(place.segments, head_start_for(place.recording));
}

void explain_unsampled(capture::Capture& capture) {
  if (!std::getenv(kSampling) || capture.row_count("dispatches") == 0) return;
  if (capture.database().query("SELECT 1 FROM devices WHERE api = 'cuda'").rows.empty())
    notice("no hardware counters: only CUDA programs on NVIDIA GPUs can be sampled");
}

}  // namespace rafter::record
