#include "analysis/steps/launches.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <unordered_map>

#include "analysis/kernel_kinds.h"
#include "analysis/steps/launch_order.h"
#include "base/text.h"
#include "counters/exact/dispatch_filter.h"

namespace rafter::analysis::steps {
namespace {

// More would take longer than the rest of the report does.
constexpr int64_t kMostKernelsRead = 3'000'000;
constexpr Interval kAllTime{INT64_MIN + 1, INT64_MAX};
// A shorter call is taken to queue its work at once.
constexpr int64_t kLongLaunchCallNs = 50'000;

// The hash of the name, the stack, whether it is in a backward pass, the device and the queue.
using SymbolKey = std::array<int64_t, 5>;

struct SymbolKeyHash {
  size_t operator()(const SymbolKey& key) const {
    size_t hash = 0;
    for (const int64_t part : key) hash = hash * 1'000'003 + static_cast<size_t>(part);
    return hash;
  }
};

// PyTorch's dispatcher takes another path while operators are observed, so one line has several native
// stacks. This gives the stacks that have Python frames a number that depends on those frames alone.
std::unordered_map<int64_t, int64_t> python_paths(capture::Capture& capture) {
  std::unordered_map<int64_t, int64_t> paths;
  if (capture.row_count("operator_calls") == 0) return paths;
  std::map<std::pair<int64_t, int64_t>, int64_t> known;
  capture.database().scan(
      "SELECT stack_id, coalesce(caller_id, -1), if(language = 'python', frame_id, -1) FROM stacks JOIN "
      "frames USING (frame_id) WHERE stack_id IS NOT NULL ORDER BY 1",
      [&](capture::IntegerChunk chunk) {
        for (size_t row = 0; row < chunk.rows; ++row) {
          const auto caller = paths.find(chunk.columns[1][row]);
          const int64_t outer = caller == paths.end() ? 0 : caller->second, frame = chunk.columns[2][row];
          // Below -1, so that none is the id of a stack.
          const int64_t path =
              frame < 0 ? outer : known.try_emplace({outer, frame}, -2 - std::ssize(known)).first->second;
          if (path != 0) paths[chunk.columns[0][row]] = path;
        }
      });
  return paths;
}

struct LaunchReader {
  Launches launches;
  IntervalSet messages;
  std::unordered_map<SymbolKey, uint32_t, SymbolKeyHash> symbols;
  std::map<std::array<int64_t, 3>, uint32_t> sites;

  size_t unknown_launches = 0;

  void add(const Launch& launch) {
    launches.all.push_back(launch);
    unknown_launches += launch.launched_ns == kUnknownLaunch;
    Symbol& symbol = launches.symbols[launch.symbol];
    ++symbol.count;
    symbol.total_ns += launch.end_ns - launch.start_ns;
    symbol.last_end_ns = std::max(symbol.last_end_ns, launch.end_ns);
  }

  uint32_t symbol_for(const SymbolKey& key, const std::unordered_map<int64_t, Symbol>& by_name,
                      const std::unordered_map<int64_t, int64_t>& paths) {
    const auto [entry, is_new] = symbols.try_emplace(key, launches.symbols.size());
    if (is_new) {
      Symbol& symbol = launches.symbols.emplace_back(by_name.at(key[0]));
      const int64_t place = paths.contains(key[1]) ? paths.at(key[1]) : key[1];
      symbol.site = sites.try_emplace({key[0], place, key[2]}, sites.size()).first->second;
      symbol.in_backward = key[2] != 0;
      symbol.device_id = key[3];
      symbol.queue_id = key[4];
    }
    return entry->second;
  }
};

Symbol symbol_of_kernel(const std::string& name) {
  return {.kind = counters::exact::is_collective(name) ? Symbol::Kind::communication : Symbol::Kind::compute,
          .is_gradient = has_any(name, {"backward", "bwd", "dgrad", "wgrad", "bprop"}),
          .is_optimizer = has_any(name, {"multi_tensor_apply", "adam", "sgd", "optimizer"}) &&
                          !has_any(name, {"hadamard", "copy"}),
          .is_attention = classify_kernel(name).kind == KernelKind::attention,
          .is_decoding = has_any(name, {"decode", "paged", "splitkv", "kv_cache", "and_cache", "gemv",
                                        "multinomial", "sampling"})};
}

Symbol symbol_of_transfer(const std::string& name) {
  return {.kind = name.ends_with("h2d")   ? Symbol::Kind::upload
                  : name.ends_with("d2h") ? Symbol::Kind::readback
                                          : Symbol::Kind::other_transfer};
}

// All time, or else a stretch with about kMostKernelsRead kernels from the start of the selection.
Interval time_to_read(const Selection& selection, const std::string& wanted) {
  if (selection.capture().row_count("dispatches") <= kMostKernelsRead) return kAllTime;
  constexpr int64_t kSampled = 1021;
  const int64_t from_ns = selection.filters().from.empty() ? INT64_MIN + 1 : selection.start_ns();
  const capture::Result last =
      selection.database().query(fmt::format("SELECT start_ns FROM dispatches WHERE dispatch_id % {} = 0 AND "
                                             "start_ns >= {} AND {} ORDER BY 1 LIMIT 1 OFFSET {}",
                                             kSampled, from_ns, wanted, kMostKernelsRead / kSampled));
  return {from_ns, last.rows.empty() ? INT64_MAX : *last.rows[0].integer(0)};
}

}  // namespace

size_t Launches::first_from(int64_t launched_ns) const {
  return static_cast<size_t>(std::ranges::lower_bound(all, launched_ns, {}, &Launch::launched_ns) -
                             all.begin());
}

int64_t Launches::queued_from(const Launch& launch) const {
  const auto call = std::ranges::lower_bound(long_calls, launch.launched_ns, {}, &Interval::start);
  if (call == long_calls.end() || call->start != launch.launched_ns) return launch.launched_ns;
  return std::max(launch.launched_ns, std::min(call->end, launch.start_ns));
}

std::map<int64_t, Launches> read_launches(const Selection& selection, std::optional<int64_t> only_process,
                                          bool reads_all) {
  const capture::Capture& capture = selection.capture();
  const std::vector<std::string>& devices = selection.filters().devices;
  const std::string of_process =
      "end_ns >= start_ns" + (only_process ? fmt::format(" AND process_id = {}", *only_process) : "");
  const std::string chosen =
      of_process + (devices.empty() ? "" : fmt::format(" AND device_id IN ({})", join(devices, ", ")));
  const Interval time = reads_all ? kAllTime : time_to_read(selection, chosen);
  const std::string wanted =
      fmt::format("{} AND start_ns >= {} AND start_ns < {}", chosen, time.start, time.end);
  const char* in_backward = capture.row_count("operator_calls") > 0
                                ? "coalesce(operator_call_id IN (SELECT operator_call_id FROM operator_calls "
                                  "WHERE backward = 1), false)"
                                : "0";
  const std::unordered_map<int64_t, int64_t> paths = python_paths(selection.capture());
  std::map<int64_t, LaunchReader> readers;
  std::unordered_map<int64_t, Symbol> by_name;
  const auto read = [&](const std::string& table, const char* name, const char* launched,
                        const char* joined) {
    if (capture.row_count(table) == 0) return;
    const std::string hash = fmt::format("(hash({}) >> 1)::BIGINT", name);
    const std::string names = fmt::format(
        "SELECT name, (hash(name) >> 1)::BIGINT FROM (SELECT DISTINCT {} AS name FROM {} WHERE {}) ORDER BY "
        "1",
        name, table, wanted);
    selection.database().for_each_row(names, [&](capture::Row& row) {
      const std::string text = row.text(0);
      Symbol symbol = table == "dispatches" ? symbol_of_kernel(text) : symbol_of_transfer(text);
      symbol.name = static_cast<uint32_t>(by_name.size());
      by_name.emplace(*row.integer(1), symbol);
    });
    const std::string sql = fmt::format(
        "SELECT coalesce(process_id, -1), coalesce({}, {}), start_ns, end_ns, {}, coalesce(stack_id, -1), "
        "{}::BIGINT, coalesce(device_id, -1), coalesce(queue_id, -1) FROM {} {} WHERE {}",
        launched, kUnknownLaunch, hash, in_backward, table, joined, wanted);
    selection.database().scan(sql, [&](capture::IntegerChunk chunk) {
      const auto& columns = chunk.columns;
      LaunchReader* reader = nullptr;
      for (size_t row = 0; row < chunk.rows; ++row) {
        if (row == 0 || columns[0][row] != columns[0][row - 1]) reader = &readers[columns[0][row]];
        // Room that is never touched costs nothing, while growing copies hundreds of megabytes.
        if (row == 0 && capture.row_count("processes") <= 1)
          reader->launches.all.reserve(std::min(
              capture.row_count("dispatches") + capture.row_count("transfers"), 2 * kMostKernelsRead));
        const SymbolKey key{columns[4][row], columns[5][row], columns[6][row], columns[7][row],
                            columns[8][row]};
        reader->add(
            {columns[1][row], columns[2][row], columns[3][row], reader->symbol_for(key, by_name, paths)});
      }
    });
  };
  read("dispatches", "kernel", "start_ns - latency_ns", "");
  read("transfers", "concat_ws(' ', 'transfer:', kind, direction)", "launched_ns",
       "LEFT JOIN (SELECT call_id, start_ns AS launched_ns FROM calls) USING (call_id)");

  const auto read_times = [&](const char* table, const std::string& where, const auto& keep) {
    if (capture.row_count(table) == 0) return;
    selection.database().scan(
        fmt::format("SELECT coalesce(process_id, -1), start_ns, end_ns FROM {} WHERE {}", table, where),
        [&](capture::IntegerChunk chunk) {
          for (size_t row = 0; row < chunk.rows; ++row) {
            if (const auto reader = readers.find(chunk.columns[0][row]); reader != readers.end())
              keep(reader->second, Interval{chunk.columns[1][row], chunk.columns[2][row]});
          }
        });
  };
  read_times("messages", of_process, [](LaunchReader& into, Interval call) { into.messages.add(call); });
  read_times(
      "calls",
      fmt::format("{} AND end_ns - start_ns > {} AND start_ns < {}", of_process, kLongLaunchCallNs, time.end),
      [](LaunchReader& into, Interval call) { into.launches.long_calls.push_back(call); });

  if (time.end < INT64_MAX) {
    const std::string later = fmt::format(
        "SELECT coalesce(process_id, -1), count(*), max(end_ns) FROM dispatches WHERE {} AND start_ns >= {} "
        "GROUP BY 1",
        chosen, time.end);
    selection.database().for_each_row(later, [&](capture::Row& row) {
      const auto reader = readers.find(*row.integer(0));
      if (reader == readers.end()) return;
      reader->second.launches.later_kernels = *row.integer(1);
      reader->second.launches.later_end_ns = *row.integer(2);
    });
  }

  const int64_t recorded_from_ns = selection.capture().span().start;
  std::map<int64_t, Launches> by_process;
  for (auto& [process, reader] : readers) {
    reader.launches.recorded_from_ns = recorded_from_ns;
    put_in_launch_order(reader.launches, reader.unknown_launches);

    std::ranges::sort(reader.launches.long_calls, {},
                      [](Interval call) { return std::pair(call.start, call.end); });
    reader.launches.may_hide_backlog = capture.manifest.command.empty() || capture.row_count("windows") > 0;
    if (reads_all) reader.launches.most_steps = SIZE_MAX;
    reader.launches.begins_late = time.start > INT64_MIN + 1;
    reader.launches.messages = reader.messages.intervals();
    by_process.emplace(process, std::move(reader.launches));
  }
  return by_process;
}

}  // namespace rafter::analysis::steps
