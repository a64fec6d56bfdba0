#include "analysis/device_time.h"

#include <fmt/core.h>

#include "analysis/memory/curve.h"
#include "analysis/true_timeline.h"

namespace rafter::analysis {
namespace {

constexpr int64_t kUnknownDevice = Timeline::kUnknownDevice;

// A recording that starts in mid-run omits what was launched earlier. If its first work then starts long
// after its launch, the device was not idle before it, but busy with that backlog.
bool waited_for_backlog(const Selection& selection, int64_t device, int64_t first_start_ns) {
  constexpr int64_t kLongestUsualDelayNs = 1'000'000;
  const capture::Capture& capture = selection.capture();
  if (!capture.manifest.command.empty() && capture.row_count("windows") == 0) return false;
  const std::string sql = fmt::format(
      "WITH work AS (SELECT call_id, device_id, start_ns FROM dispatches UNION ALL SELECT call_id, "
      "device_id, "
      "start_ns FROM transfers) SELECT 1 FROM calls WHERE end_ns < {0} - {2} "
      "AND call_id IN (SELECT call_id FROM work WHERE start_ns = {0} AND coalesce(device_id, {3}) = {1}) AND "
      "NOT "
      "EXISTS (SELECT 1 FROM work WHERE start_ns < {0} AND coalesce(device_id, {3}) = {1}) LIMIT 1",
      first_start_ns, device, kLongestUsualDelayNs, kUnknownDevice);
  return !selection.database().query(sql).rows.empty();
}

// Another process that is recording meanwhile does not show that the device was idle.
IntervalSet without_other_profilers(IntervalSet time, const Selection& selection,
                                    std::optional<int64_t> device) {
  if (selection.capture().row_count("losses") == 0) return time;
  capture::Database& database = selection.database();
  const std::string processes = fmt::format(
      "SELECT process_id, start_ns, end_ns FROM processes p WHERE end_ns >= start_ns "
      "AND process_id IN (SELECT process_id FROM losses WHERE kind = 'other-profiler') "
      "AND process_id IN (SELECT process_id FROM windows) AND {}",
      device ? fmt::format("(SELECT bool_or(device_id = {}) FROM dispatches WHERE process_id = p.process_id) "
                           "IS NOT FALSE",
                           *device)
             : "true");
  for (const capture::Row& process : database.query(processes).rows) {
    IntervalSet known;
    known.add({selection.start_ns(), *process.integer(1)});
    const std::string windows =
        fmt::format("SELECT start_ns, end_ns FROM windows WHERE end_ns >= start_ns AND process_id = {}",
                    *process.integer(0));
    for (const capture::Row& window : database.query(windows).rows)
      known.add({*window.integer(0), *window.integer(1)});
    known.add({*process.integer(2), selection.end_ns()});
    time = time.intersect(known);
  }
  return time;
}

}  // namespace

IntervalSet recorded_time(const Selection& selection, std::optional<int64_t> device) {
  IntervalSet span;
  span.add({selection.start_ns(), selection.end_ns()});
  if (selection.capture().row_count("windows") == 0) return span;
  IntervalSet windows;
  selection.database().scan(
      "SELECT start_ns, end_ns FROM (SELECT start_ns, end_ns FROM windows UNION ALL SELECT start_ns, end_ns "
      "FROM processes ANTI JOIN windows USING (process_id)) WHERE end_ns >= start_ns",
      [&](capture::IntegerChunk chunk) {
        for (size_t row = 0; row < chunk.rows; ++row)
          windows.add({chunk.columns[0][row], chunk.columns[1][row]});
      });
  return without_other_profilers(windows.intersect(span), selection, device);
}

void BusyTime::add(IntervalSet& kernels, IntervalSet& transfers, IntervalSet recorded) {
  kernel_ns += kernels.length();
  transfer_ns += transfers.length();
  overlapped_ns += kernels.overlap(transfers);
  unrecorded_ns += transfers.length() - transfers.overlap(recorded);
  for (const Interval& transfer : transfers.intervals()) recorded.add(transfer);
  unrecorded_ns += kernels.length() - kernels.overlap(recorded);
  for (const auto* busy : {&kernels.intervals(), &transfers.intervals()}) {
    if (!busy->empty())
      span = {std::min(span.start, busy->front().start), std::max(span.end, busy->back().end)};
  }
}

Table device_time(const Selection& selection, Timeline& timeline) {
  std::map<int64_t, BusyTime> devices;
  for (auto& [id, work] : timeline.devices)
    devices[id].add(work.kernels, work.transfers, recorded_time(selection, id));
  return device_time(selection, devices);
}

Table device_time(const Selection& selection, const std::map<int64_t, BusyTime>& devices) {
  const std::map<int64_t, MemoryUse> memory = device_memory(selection);
  const bool filtered = selection.hides_device_work();
  Table table{"devices",
              filtered ? "Devices (work that the filters leave out counts as idle)" : "Devices",
              {{"device_id", "#", Unit::id},
               {"name", "device", Unit::kernel},
               {"wall_ns", "wall", Unit::nanoseconds},
               {"kernel_ns", "kernels", Unit::nanoseconds},
               {"transfer_ns", "transfers", Unit::nanoseconds},
               {"idle_ns", "idle", Unit::nanoseconds},
               {"gap_ns", "idle in gaps", Unit::nanoseconds},
               {"busy_pct", "busy", Unit::percent},
               {"overlapped_transfer_ns", "", Unit::nanoseconds},
               {"span_ns", "", Unit::nanoseconds},
               {"peak_memory_bytes", memory.empty() ? "" : "peak memory", Unit::bytes},
               {"final_memory_bytes", memory.empty() ? "" : "at exit", Unit::bytes}}};

  std::map<int64_t, std::string> names;
  for (const auto& [device, work] : devices) names[device] = "(unknown)";
  if (memory.contains(kUnknownDevice)) names[kUnknownDevice] = "(unknown)";
  for (const capture::Row& row :
       selection.database().query("SELECT device_id, coalesce(name, arch) FROM devices").rows) {
    const int64_t device = row.integer(0).value_or(kUnknownDevice);
    const bool shown =
        names.contains(device) || (memory.contains(device) && selection.filters().devices.empty());
    if (shown && !row.text(1).empty()) names[device] = row.text(1);
  }

  const std::string doubt = why_gaps_are_untrue(selection);
  const auto if_true = [&](const Cell& cell) { return doubt.empty() ? cell : Cell::unavailable(doubt); };
  for (const auto& [device, name] : names) {
    const BusyTime work = devices.contains(device) ? devices.at(device) : BusyTime();
    IntervalSet recorded = recorded_time(selection, device);
    if (work.span.start < work.span.end && waited_for_backlog(selection, device, work.span.start)) {
      IntervalSet known;
      known.add({work.span.start, selection.end_ns()});
      recorded = recorded.intersect(known);
    }
    IntervalSet active;
    active.add(work.span);
    const int64_t wall = recorded.length() + work.unrecorded_ns;
    const int64_t span = active.overlap(recorded) + work.unrecorded_ns;
    const int64_t in_kernels = work.kernel_ns;
    const int64_t overlapped = work.overlapped_ns;
    const int64_t exposed = work.transfer_ns - overlapped;
    const auto use = memory.find(device);
    const Cell unknown = Cell::unavailable("the capture has no allocations on this device");
    table.rows.push_back({{device == kUnknownDevice ? Cell() : Cell(device), name, wall, in_kernels, exposed,
                           if_true(wall - in_kernels - exposed), if_true(span - in_kernels - exposed),
                           if_true(Cell::ratio(in_kernels + exposed, wall, 100, "no time was recorded")),
                           overlapped, span, use == memory.end() ? unknown : use->second.peak,
                           use == memory.end() ? unknown : use->second.at_end}});
  }
  return table;
}

std::map<int64_t, MemoryUse> device_memory(const Selection& selection) {
  std::map<int64_t, MemoryUse> devices;
  if (selection.capture().row_count("allocations") == 0) return devices;
  // What a process never freed goes when it ends, unless nothing in the capture begins after that.
  const std::string blocks = fmt::format(R"(
      SELECT coalesce(device_id, -1), allocations.start_ns AS made,
             coalesce(allocations.end_ns, CASE WHEN processes.end_ns <= (SELECT max(start_ns) FROM allocations)
                                               THEN processes.end_ns END, {2}) AS freed, bytes
      FROM allocations LEFT JOIN processes USING (process_id)
      WHERE kind IS DISTINCT FROM 'host' AND bytes > 0 AND made <= {1} AND freed > {0})",
                                         selection.start_ns(), selection.end_ns(), INT64_MAX);
  PageCache pages(memory::Curve::cache_bytes());
  std::map<int64_t, memory::Curve> curves;
  selection.database().scan(blocks, [&](capture::IntegerChunk chunk) {
    const auto& columns = chunk.columns;
    for (size_t row = 0; row < chunk.rows; ++row)
      curves.try_emplace(columns[0][row], pages)
          .first->second.add({columns[1][row], columns[2][row]}, columns[3][row]);
  });
  for (auto& [device, curve] : curves) {
    curve.finish();
    devices[device] = {.peak = curve.peak_in({selection.start_ns(), selection.end_ns()}).bytes,
                       .at_end = curve.bytes_at(selection.end_ns())};
  }
  return devices;
}

}  // namespace rafter::analysis
