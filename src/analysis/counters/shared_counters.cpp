#include "analysis/counters/shared_counters.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "analysis/undisturbed.h"
#include "base/quantile.h"
#include "counters/exact/agreement.h"
#include "counters/exact/names.h"

namespace rafter::analysis {
namespace {

constexpr const char* kKeys =
    "SELECT *, row_number() OVER (ORDER BY encode(counter), instance NULLS FIRST) - 1 AS key "
    "FROM (SELECT DISTINCT counter, instance FROM counter_rows WHERE counter IS NOT NULL)";

// A dispatch that was not counted has only its duration to show that it did the same work.
bool takes_about(double counted_ns, double ns) {
  return std::isnan(counted_ns) ||
         std::abs(ns - counted_ns) <= kAlikeShare * std::min(ns, counted_ns) + kAlikeNs;
}

auto in_order(const capture::CounterKey& key) {
  return std::pair<std::string_view, std::optional<int>>(key.name, key.instance);
}

}  // namespace

struct SharedCounters::Counted {
  int64_t dispatch_id;
  std::vector<std::pair<size_t, double>> values;
};

SharedCounters::SharedCounters(capture::Capture& capture) {
  if (capture.row_count("device_properties") == 0) return;
  capture::Database& database = capture.database();
  const capture::Result planned = database.query(fmt::format(
      "SELECT device_id, try_cast(value AS BIGINT) AS n FROM device_properties WHERE name = '{}' AND n > 0",
      counters::exact::kPlannedCounters));
  for (const capture::Row& row : planned.rows) planned_[row.integer(0).value_or(-1)] = *row.integer(1);
  if (empty() || !capture.has_counter_rows()) return;
  read_counters(database);
  extend_to_uncounted(database);
  extend_to_graphs(database);
}

void SharedCounters::read_counters(capture::Database& database) {
  for (const capture::Row& key : database.query(fmt::format("{} ORDER BY key", kKeys)).rows)
    keys_.push_back({key.text(0), key.integer(1)});
  int64_t work_id = 0;
  std::vector<Counted> dispatches;
  database.scan(
      fmt::format(
          "SELECT work_id, dispatch_id, key, coalesce(avg(value), 'nan') FROM counter_rows r JOIN dispatches "
          "USING (dispatch_id) JOIN ({}) k ON r.counter = k.counter AND r.instance IS NOT DISTINCT FROM "
          "k.instance WHERE work_id IS NOT NULL GROUP BY ALL ORDER BY 1, 2, 3",
          kKeys),
      [&](capture::IntegerChunk chunk) {
        for (size_t row = 0; row < chunk.rows; ++row) {
          if (chunk.columns[0][row] != work_id) merge(work_id, std::exchange(dispatches, {}));
          work_id = chunk.columns[0][row];
          if (dispatches.empty() || dispatches.back().dispatch_id != chunk.columns[1][row])
            dispatches.push_back({chunk.columns[1][row]});
          dispatches.back().values.emplace_back(chunk.columns[2][row],
                                                std::bit_cast<double>(chunk.columns[3][row]));
        }
      });
  merge(work_id, dispatches);
}

size_t SharedCounters::count_names(const std::vector<bool>& present) const {
  size_t names = 0;
  const std::string* last = nullptr;
  for (size_t key = 0; key < keys_.size(); ++key) {
    if (!present[key] || (last && *last == keys_[key].name)) continue;
    last = &keys_[key].name;
    // rocprofv3 gives these with any pass.
    names += *last != "Accum_VGPR" && *last != "SGPR";
  }
  return names;
}

void SharedCounters::merge(int64_t work_id, const std::vector<Counted>& dispatches) {
  if (dispatches.empty()) return;
  std::vector<counters::exact::Reading> readings(dispatches.size());
  for (size_t at = 0; at < dispatches.size(); ++at) {
    std::vector<bool> present(keys_.size());
    for (const auto& [key, value] : dispatches[at].values) {
      readings[at].add(keys_[key].name, value);
      present[key] = true;
    }
    own_counters_[dispatches[at].dispatch_id] = count_names(present);
  }

  const std::vector<size_t> members = counters::exact::agreeing(readings);
  Work& work = works_[work_id];
  work = {std::vector<double>(keys_.size(), NAN), 0, members.size(), members.size() == readings.size()};
  std::vector<bool> present(keys_.size());
  std::vector<int> repeats(keys_.size());
  for (const size_t member : members) {
    work_by_dispatch_[dispatches[member].dispatch_id] = &work;
    for (const auto& [key, value] : dispatches[member].values) {
      present[key] = true;
      if (std::isnan(value)) continue;
      double& mean = work.values[key];
      mean = ++repeats[key] == 1 ? value : mean + (value - mean) / repeats[key];
      if (keys_[key].name == counters::exact::kCountedDuration) work.counted_ns = mean;
    }
  }
  work.counters = count_names(present);
}

void SharedCounters::extend_to_uncounted(capture::Database& database) {
  std::unordered_map<Work*, std::vector<int64_t>> durations;
  database.scan(
      "SELECT work_id, dispatch_id, coalesce(CASE WHEN disturbed IS NULL THEN end_ns - start_ns END, 0) "
      "FROM dispatches WHERE work_id IS NOT NULL AND dispatch_id IS NOT NULL",
      [&](capture::IntegerChunk chunk) {
        for (size_t row = 0; row < chunk.rows; ++row) {
          const auto found = works_.find(chunk.columns[0][row]);
          if (found == works_.end() || !found->second.is_steady || found->second.readings < 2) continue;
          const int64_t ns = chunk.columns[2][row];
          if (ns > 0 && !takes_about(found->second.counted_ns, static_cast<double>(ns))) continue;
          work_by_dispatch_[chunk.columns[1][row]] = &found->second;
          if (ns > 0) durations[&found->second].push_back(ns);
        }
      });
  for (auto& [work, all] : durations) work->typical_ns = median_of(std::move(all));
}

// A graph cannot be counted, but programs warm up with the same launches before they capture it. Those stand
// for its kernels if they have the same name, shape and duration, and no other work has.
void SharedCounters::extend_to_graphs(capture::Database& database) {
  constexpr const char* kLaunch = "kernel, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes";
  std::map<int64_t, std::vector<const Work*>> candidates;
  database.scan(
      fmt::format(
          "SELECT dispatch_id, direct.work_id, end_ns - start_ns FROM dispatches JOIN (SELECT DISTINCT "
          "work_id, {0} "
          "FROM dispatches WHERE work_id IS NOT NULL) direct USING ({0}) WHERE graph_id IS NOT NULL AND "
          "dispatch_id IS NOT NULL AND end_ns > start_ns",
          kLaunch),
      [&](capture::IntegerChunk chunk) {
        for (size_t row = 0; row < chunk.rows; ++row) {
          const Work* work = find(chunk.columns[1][row]);
          if (work && work->counted_ns > 0 &&
              takes_about(work->counted_ns, static_cast<double>(chunk.columns[2][row])))
            candidates[chunk.columns[0][row]].push_back(work);
        }
      });
  for (const auto& [id, works] : candidates) {
    std::vector<counters::exact::Reading> readings(works.size());
    for (size_t at = 0; at < works.size(); ++at) {
      for (size_t key = 0; key < keys_.size(); ++key) {
        if (!std::isnan(works[at]->values[key])) readings[at].add(keys_[key].name, works[at]->values[key]);
      }
    }
    if (std::ranges::all_of(works, &Work::is_steady) &&
        counters::exact::agreeing(readings).size() == works.size())
      work_by_dispatch_[id] = *std::ranges::max_element(works, {}, &Work::counters);
  }
}

const SharedCounters::Work* SharedCounters::work_of(int64_t dispatch_id) const {
  const auto found = work_by_dispatch_.find(dispatch_id);
  return found == work_by_dispatch_.end() ? nullptr : found->second;
}

const SharedCounters::Work* SharedCounters::find(int64_t work_id) const {
  const auto found = works_.find(work_id);
  return found == works_.end() ? nullptr : &found->second;
}

size_t SharedCounters::own_counters(int64_t dispatch_id) const {
  const auto found = own_counters_.find(dispatch_id);
  return found == own_counters_.end() ? 0 : found->second;
}

size_t SharedCounters::planned_counters(int64_t device_id) const {
  return planned_.contains(device_id) ? planned_.at(device_id) : 0;
}

void SharedCounters::fill(std::vector<double>& column, const std::vector<const Work*>& works,
                          const std::string& counter, std::optional<int> instance) const {
  const std::pair<std::string_view, std::optional<int>> wanted(counter, instance);
  const auto key = std::ranges::lower_bound(keys_, wanted, {}, in_order);
  if (key == keys_.end() || in_order(*key) != wanted) return;
  column.resize(works.size(), NAN);
  for (size_t row = 0; row < works.size(); ++row) {
    if (works[row] && std::isnan(column[row])) column[row] = works[row]->values[key - keys_.begin()];
  }
}

}  // namespace rafter::analysis
