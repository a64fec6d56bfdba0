#include "analysis/finish_slice.h"

#include <fmt/core.h>

#include <future>

#include "analysis/long_run/long_run.h"
#include "analysis/tracks/index_file.h"
#include "base/terminal.h"

namespace rafter::analysis {

void finish_slice(const fs::path& capture, capture::PartWriter& writer, std::optional<int64_t> settled_ns) {
  const capture::Part slice = writer.end_slice();
  try {
    std::future<void> index;
    if (settled_ns || tracks::needs_index(writer.part())) {
      // The user is waiting for the last slice, and the program no longer needs the cores.
      index = std::async(settled_ns ? std::launch::deferred : std::launch::async | std::launch::deferred,
                         [&] { tracks::store_timeline_index(capture, slice, settled_ns.has_value()); });
    }
    store_totals(capture, writer.part(), settled_ns);
    if (index.valid()) index.get();
  } catch (const std::exception& error) {
    notice(fmt::format("part {} lacks its totals or its index, so its events will be read instead: {}",
                       slice.number, error.what()));
  }
}

}  // namespace rafter::analysis
