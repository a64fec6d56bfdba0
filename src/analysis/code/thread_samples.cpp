#include "analysis/code/thread_samples.h"

#include <fmt/core.h>

#include "base/text.h"

namespace rafter::analysis::code {
namespace {

using Sample = ThreadSamples::Sample;

constexpr const char* kNames[] = {"python",  "native",  "gc",   "gil",  "io",   "dataloader", "import",
                                  "compile", "blocked", "host", "call", "wait", "launch",     "queued"};

// A thread does one thing at a time, so of samples that overlap the first counts.
void put_in_order(PagedVector<Sample>& samples) {
  samples.sort_by([](const Sample& sample) { return std::pair(sample.time.start, -sample.time.end); });
  size_t kept = 0;
  int64_t end_ns = INT64_MIN;
  for (Sample sample : samples) {
    if (sample.time.end <= end_ns) continue;
    sample.time.start = std::max(sample.time.start, std::exchange(end_ns, sample.time.end));
    samples.set(kept++, sample);
  }
  samples.truncate(kept);
}

}  // namespace

const char* name_of(Doing doing) { return kNames[static_cast<size_t>(doing)]; }

ThreadSamples::ThreadSamples(const Selection& selection, const Stacks& stacks, IntervalSet& times) {
  const std::vector<Interval>& wanted = times.intervals();
  if (wanted.empty() || selection.capture().row_count("host_samples") == 0) return;
  const std::vector<std::string> states(kNames, kNames + static_cast<size_t>(Doing::host));
  const std::string sql = fmt::format(
      "SELECT coalesce(process_id, -1), coalesce(thread_id, -1), start_ns, end_ns, coalesce(stack_id, -1), "
      "coalesce(list_position(['{}'], state) - 1, {})::BIGINT FROM host_samples "
      "WHERE end_ns > start_ns AND end_ns > {} AND start_ns < {}",
      join(states, "', '"), states.size(), wanted.front().start, wanted.back().end);
  selection.database().scan(sql, [&](capture::IntegerChunk chunk) {
    const auto& columns = chunk.columns;
    for (size_t row = 0; row < chunk.rows; ++row) {
      const Interval time{columns[2][row], columns[3][row]};
      if (touches(wanted, time))
        threads_.try_emplace({columns[0][row], columns[1][row]}, pages_)
            .first->second.push_back(
                {time, stacks.find(columns[4][row]), static_cast<Doing>(columns[5][row])});
    }
  });
  for (auto& [thread, samples] : threads_) put_in_order(samples);
}

}  // namespace rafter::analysis::code
