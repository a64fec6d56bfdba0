#include "analysis/code/host_threads.h"

#include <fmt/core.h>

#include "analysis/findings/names.h"

namespace rafter::analysis::code {
namespace {

// Keeps the outermost, as of a driver's call inside the runtime's.
void flatten(std::vector<HostThreads::Call>& calls) {
  const auto order = [](const HostThreads::Call& call) { return std::pair(call.time.start, -call.time.end); };
  if (!std::ranges::is_sorted(calls, {}, order)) std::ranges::sort(calls, {}, order);
  size_t kept = 0;
  for (HostThreads::Call call : calls) {
    if (kept > 0) call.time.start = std::max(call.time.start, calls[kept - 1].time.end);
    if (call.time.start < call.time.end) calls[kept++] = call;
  }
  calls.resize(kept);
}

}  // namespace

HostThreads::HostThreads(const Selection& selection, const Stacks& stacks, IntervalSet& times,
                         std::unordered_map<int64_t, Launch>& launches)
    : samples_(selection, stacks, times), call_stacks_(stacks.size()) {
  if (times.intervals().empty()) return;
  read_calls(selection, stacks, times, launches);
  for (const auto& [id, samples] : samples_.by_thread()) threads_.try_emplace(id);
  for (auto& [id, one] : threads_) {
    one.id = id;
    flatten(one.calls);
  }
  // A process's first thread has its pid for an id.
  for (const capture::Row& row :
       selection.database()
           .query("SELECT process_id, pid FROM processes WHERE process_id IS NOT NULL AND pid IS NOT NULL")
           .rows) {
    const int64_t process = *row.integer(0);
    const auto main = threads_.find({process, *row.integer(1)});
    if (main == threads_.end()) continue;
    for (auto other = threads_.lower_bound({process, INT64_MIN});
         other != threads_.end() && other->first.first == process; ++other) {
      if (other != main) other->second.main = &main->second;
    }
  }
}

void HostThreads::read_calls(const Selection& selection, const Stacks& stacks, IntervalSet& times,
                             std::unordered_map<int64_t, Launch>& launches) {
  // A scan gives only numbers.
  constexpr const char* kNameKey = "(hash(name) >> 1)::BIGINT";
  std::unordered_map<int64_t, int32_t> name_of_key;
  for (const capture::Row& row :
       selection.database()
           .query(
               fmt::format("SELECT name, {} FROM (SELECT DISTINCT name FROM calls) ORDER BY name", kNameKey))
           .rows) {
    name_of_key[*row.integer(1)] = static_cast<int32_t>(names_.size());
    waits_.push_back(findings::is_wait(names_.emplace_back(row.text(0))));
  }
  const std::vector<Interval>& wanted = times.intervals();
  const std::string sql = fmt::format(
      "SELECT coalesce(call_id, -1), coalesce(process_id, -1), coalesce(thread_id, -1), start_ns, "
      "coalesce(end_ns, start_ns), "
      "coalesce(stack_id, -1), {} FROM calls WHERE start_ns < {}",
      kNameKey, wanted.back().end);
  selection.database().scan(sql, [&](capture::IntegerChunk chunk) {
    const auto& columns = chunk.columns;
    for (size_t row = 0; row < chunk.rows; ++row) {
      const Interval time{columns[3][row], columns[4][row]};
      const auto launch = launches.find(columns[0][row]);
      const bool is_wanted = touches(wanted, time);
      if (!is_wanted && launch == launches.end()) continue;
      const Call call{time, stacks.find(columns[5][row]), name_of_key[columns[6][row]]};
      if (call.stack != kNone) call_stacks_[call.stack] = true;
      Thread& caller = threads_[{columns[1][row], columns[2][row]}];
      if (is_wanted) caller.calls.push_back(call);
      if (launch != launches.end()) launch->second = {&caller, call};
    }
  });
}

}  // namespace rafter::analysis::code
