#include "profile/run_ceilings.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <map>

#include "base/error.h"
#include "base/terminal.h"
#include "base/text.h"
#include "ceilings/ceilings.h"
#include "ceilings/cpu_workers.h"
#include "import/native/side_files.h"
#include "model/ceilings_file.h"

namespace rafter::profile {
namespace {

using ceilings::Target;

// Enough to wait for another process that is measuring. After it the program runs without ceilings.
constexpr unsigned kPatienceSeconds = 30;
// Leads a line that is for the user and not for the file, or one that is an error.
constexpr char kNotice = '\1';
constexpr char kMistake = '\2';

// Devices that are alike, through whichever API. Beside a GPU, the CPU is seldom what a program uses.
std::vector<std::vector<Target>> kinds_of(std::vector<Target> targets) {
  const auto is_cpu = [](const Target& target) { return target.device.is_cpu; };
  if (!std::ranges::all_of(targets, is_cpu)) std::erase_if(targets, is_cpu);
  std::map<std::pair<std::string, int64_t>, std::vector<Target>> by_model;
  for (Target& target : targets) {
    auto& alike = by_model[{target.device.name, target.device.compute_units}];
    if (alike.empty() || alike[0].api == target.api) alike.push_back(std::move(target));
  }
  std::vector<std::vector<Target>> kinds;
  kinds.reserve(by_model.size());
  for (auto& [model, alike] : by_model) kinds.push_back(std::move(alike));
  return kinds;
}

void send(int pipe, char lead, const std::string& text) { write_all(pipe, lead + printable(text) + "\n"); }

void send_ceilings(int pipe, const std::vector<Target>& alike) {
  const probe::Device& device = alike[0].device;
  const auto announce = [&] {
    send(pipe, kNotice,
         fmt::format("measuring the ceilings of {}, once (--no-roof skips this)", device.name));
  };
  std::string problem;
  for (const Target& target : alike) {
    try {
      const ceilings::Measurement measurement =
          ceilings::measure(target, ceilings::Cache::fill_when_idle, announce);
      for (const std::string& warning :
           measurement.from_cache ? std::vector<std::string>() : measurement.warnings)
        send(pipe, kNotice, "warning: " + warning);
      write_all(pipe, model::ceiling_lines(device.name, device.compute_units, measurement.rows(0)));
      return;
    } catch (const ceilings::Busy& busy) {
      problem = busy.what();
    } catch (const Error& error) {
      problem = error.what();
      break;
    }
  }
  write_all(pipe, model::no_ceilings_line(device.name, device.compute_units, problem));
}

[[noreturn]] void measure_and_exit(int pipe, const std::string& device) {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  std::signal(SIGALRM, SIG_DFL);
  ::alarm(kPatienceSeconds);
  const Descriptor nowhere(::open("/dev/null", O_RDWR));
  for (const int standard : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (standard != pipe) ::dup2(nowhere.get(), standard);
  }
  ceilings::pin_cpu_workers();
  try {
    std::vector<Target> targets = ceilings::targets();
    if (!device.empty()) targets = {targets[ceilings::index_of(targets, device)]};
    for (const std::vector<Target>& alike : kinds_of(std::move(targets))) send_ceilings(pipe, alike);
  } catch (const std::exception& error) {
    if (!device.empty()) send(pipe, kMistake, error.what());
  }
  write_all(pipe, "\n");
  ::_exit(0);
}

std::optional<std::string> read_line(int pipe) {
  std::string line;
  for (char next = 0; ::read(pipe, &next, 1) == 1; line += next) {
    if (next == '\n') return line;
  }
  return std::nullopt;
}

}  // namespace

// In a child, so that the recorder holds no device and survives a driver that crashes or hangs.
std::string ceilings_for_run(const CounterFlags& flags, bool quiet) {
  const char* no_roof = std::getenv("RAFTER_NO_ROOF");
  if (flags.no_roof || flags.counters == "off" || (no_roof && *no_roof && flags.device.empty())) return "";
  int ends[2];
  if (::pipe2(ends, O_CLOEXEC) != 0) return "";
  const Descriptor from_child(ends[0]);
  const pid_t child = ::fork();
  if (child == 0) measure_and_exit(ends[1], flags.device);
  ::close(ends[1]);
  std::string file;
  std::string mistake;
  std::optional<std::string> line;
  while ((line = read_line(from_child.get())) && !line->empty()) {
    if (line->front() == kMistake) {
      mistake = line->substr(1);
    } else if (line->front() != kNotice) {
      file += *line + "\n";
    } else if (!quiet) {
      notice(line->substr(1));
    }
  }
  if (child > 0) ::waitpid(child, nullptr, 0);
  if (!mistake.empty()) throw Error(mistake);
  if (!line && !quiet)
    warn("measuring the ceilings crashed or hung. Try `rafter ceilings`, or give --no-roof.");
  return file;
}

std::unique_ptr<Companion> store_ceilings(const PartPlace& place) {
  if (place.recording.ceilings.empty()) return nullptr;
  write_file(place.segments / model::kCeilingsFile, place.recording.ceilings);
  import::native::list_side_file(place.segments / model::kCeilingsFile);
  return nullptr;
}

}  // namespace rafter::profile
