#include "capture/segments/absences.h"

#include <fmt/core.h>

#include <cstring>
#include <map>
#include <set>

#include "base/process_status.h"
#include "base/system.h"
#include "base/text.h"
#include "capture/schema/manifest.h"
#include "capture/schema/part_ids.h"
#include "protocol/unrecorded_causes.h"

namespace rafter::capture::segments {
namespace {

namespace unrecorded = protocol::unrecorded;

// A line for each part: its number, or the negative of that once Rafter itself has removed it.
constexpr const char* kPartList = "parts.txt";
constexpr size_t kLargestList = 16 << 20;

void append_to_list(const fs::path& capture, int number) {
  const Descriptor list = open_file(capture / kPartList, Access::append);
  write_all(list.get(), fmt::format("{}\n", number));
}

std::string explain(const std::string& cause, int64_t detail) {
  if (cause == unrecorded::kStatic)
    return "is not recorded, because it is statically linked. Link it without -static.";
  if (cause == unrecorded::kNoPool) {
    return fmt::format(
        "is not recorded, because it could not make its pool: {}. Check `ulimit -v`, `-f` and `-n`.",
        std::strerror(static_cast<int>(detail)));
  }
  if (cause == unrecorded::kNoRecorder)
    return "is not recorded, because it could neither reach a recorder nor start one. It said why on "
           "standard error.";
  if (cause == unrecorded::kRefused)
    return "is not recorded, because the recorder could not take its pool. The log says why.";
  if (cause == unrecorded::kPrivileged)
    return "ran a command that is not recorded, because it clears the environment. Put `rafter profile` "
           "after it.";
  if (cause == unrecorded::kCleared)
    return "is not recorded, because its launcher cleared its environment. Put `rafter profile` after the "
           "launcher.";
  if (cause == unrecorded::kElsewhere)
    return "ran a command in a container or on another host, which is not recorded. Put `rafter profile` "
           "inside "
           "that command.";
  if (cause == unrecorded::kUnreadable) {
    return "is not recorded, because its user or its container cannot read Rafter's libraries. Install "
           "Rafter "
           "where it can.";
  }
  if (cause == unrecorded::kOtherTool)
    return "was started with another tool's CUDA or NVTX injection path, so that part of its work is not "
           "recorded.";
  if (cause == unrecorded::kLate) return "is not recorded, because it started after `rafter attach` did.";
  if (cause == unrecorded::kRunning)
    return "outlived the command and is still running. Whatever it records will be added to this capture.";
  return "is not recorded.";
}

}  // namespace

void report_unrecorded_processes(const fs::path& capture, capture::Tables& tables) {
  std::map<std::pair<std::string, std::string>, int64_t> counts;
  std::error_code absent;
  for (const auto& entry : fs::directory_iterator(capture / unrecorded::kFolder, absent)) {
    const std::vector<std::string> fields = split(entry.path().filename().string(), '.');
    const auto pid = fields.size() > 3 ? parse_integer(fields[1]) : std::nullopt;
    if (!pid || *pid < 0 || *pid > INT32_MAX) continue;
    const int64_t detail = parse_integer(fields[2]).value_or(0);
    const bool was_running = fields[0] == unrecorded::kRunning;
    if (was_running && start_time_of(static_cast<pid_t>(*pid)) != detail) continue;
    const std::string program = join(std::vector(fields.begin() + 3, fields.end()), ".");
    ++counts[{was_running ? "incomplete" : "unrecorded-process",
              fmt::format("{} {}", program.empty() ? "a process" : valid_utf8(program),
                          explain(fields[0], detail))}];
  }
  for (const auto& [loss, count] : counts)
    tables.add(capture::Loss{.kind = loss.first, .count = count, .reason = loss.second});
}

void list_part(const fs::path& capture, int part) {
  if (part > 0) append_to_list(capture, part);
}

void unlist_part(const fs::path& capture, int part) { append_to_list(capture, -part); }

std::vector<int> expected_parts(const fs::path& capture) {
  std::set<int> parts;
  if (std::error_code absent; fs::is_regular_file(capture / kPartList, absent)) {
    std::vector<std::string> lines = split(read_file(capture / kPartList, kLargestList), '\n');
    // What follows the last line's end is empty, or a number that was cut short.
    if (!lines.empty()) lines.pop_back();
    for (const std::string& line : lines) {
      const int64_t number = parse_integer(line).value_or(0);
      if (number > 0 && number < capture::kMostParts) parts.insert(static_cast<int>(number));
      if (number < 0 && number > -capture::kMostParts) parts.erase(static_cast<int>(-number));
    }
  }
  for (const int part : capture::list_parts(capture)) parts.insert(part);
  return {parts.begin(), parts.end()};
}

}  // namespace rafter::capture::segments
