#include "record/recorder/hidden_children.h"

#include <fmt/core.h>
#include <unistd.h>

#include "base/files.h"
#include "base/process_status.h"
#include "base/text.h"
#include "protocol/environment.h"

namespace rafter::record {
namespace {

void add_children(pid_t parent, std::vector<pid_t>& family) {
  std::error_code gone;
  for (fs::directory_iterator task(fmt::format("/proc/{}/task", parent), gone);
       !gone && task != fs::end(task); task.increment(gone)) {
    const std::string list =
        proc_file(parent, fmt::format("task/{}/children", task->path().filename().string()));
    for (const std::string& word : split(list, ' ')) {
      if (const auto child = parse_integer(word)) family.push_back(static_cast<pid_t>(*child));
    }
  }
}

// Reading the maps holds the process up for a moment, so the environment is looked at first.
bool is_hidden(pid_t pid) {
  if (!variable_of(pid, protocol::env::kCollector).empty() || proc_file(pid, "comm").starts_with("rafter"))
    return false;
  const std::string maps = proc_file(pid, "maps");
  return !has_any(maps, {"/librafter-"}) &&
         has_any(maps, {"/libcuda.so", "/libopencl.so", "/libamdhip64.so"});
}

}  // namespace

std::vector<pid_t> find_hidden_children() {
  std::vector<pid_t> family;
  add_children(::getpid(), family);
  for (size_t at = 0; at < family.size(); ++at) add_children(family[at], family);
  std::erase_if(family, [](pid_t pid) { return !is_hidden(pid); });
  return family;
}

}  // namespace rafter::record
