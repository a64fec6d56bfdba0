#include "analysis/counters/frame.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "analysis/tracing_time.h"
#include "base/text.h"
#include "counters/exact/names.h"

namespace rafter::analysis {
namespace {

using counters::SeriesPtr;

constexpr int64_t kNoDevice = -1;

struct Attribute {
  const char* name;
  const char* sql;
  const char* why_missing;
};

constexpr Attribute kAttributes[] = {
    {"duration_ns", "nullif(greatest(end_ns - start_ns, 0), 0)", "the dispatch has no usable duration"},
    {"launch_threads",
     "coalesce(global_x::DOUBLE * coalesce(global_y, 1) * coalesce(global_z, 1), grid_x::DOUBLE * block_x * "
     "coalesce(grid_y, 1) * coalesce(block_y, 1) * coalesce(grid_z, 1) * coalesce(block_z, 1))",
     "the grid size was not recorded"},
    {"launch_block_threads", "block_x::DOUBLE * coalesce(block_y, 1) * coalesce(block_z, 1)",
     "the workgroup size was not recorded"},
    {"launch_registers", "registers", "the registers were not recorded"},
    {"launch_shared_bytes", "shared_bytes", "the shared memory was not recorded"},
    {"launch_scratch_bytes", "scratch_bytes", "the scratch memory was not recorded"},
    {"code_fp16_instructions",
     "(SELECT sum(if(o.opcode IN ('HFMA2', 'HFMA2.MMA', 'HADD2', 'HMUL2'), o.instructions, 0)) FROM "
     "kernel_opcodes o "
     "WHERE o.kernel = d.kernel)",
     "the kernel's code was not recorded"},
};
static_assert(std::size(kAttributes) == std::size(counters::kAttributes));

constexpr const char* kMayShareCounters = "work_id IS NOT NULL OR graph_id IS NOT NULL";

}  // namespace

Frame::Frame(const Selection& selection, const Table& kernels, const MetricOptions& options)
    : shared_(selection.capture()) {
  capture::Capture& capture = selection.capture();
  // Blocks cover nearly all dispatches, and going through them as rows is slow.
  const bool sparse = capture.has_counter_rows() && capture.counter_blocks().empty();
  const std::string measured =
      sparse ? fmt::format("(dispatch_id IN (SELECT dispatch_id FROM counter_rows) OR {})",
                           shared_.empty() ? "work_id IS NOT NULL" : kMayShareCounters)
             : "true";
  load_dispatches(capture.database(), choose_architecture(capture.database(), measured), kernels);
  load_devices(capture, options);
  if (!options.arch.empty()) arch_ = options.arch;
  counters_.emplace(capture, dispatch_ids_);
  if (!shared_.empty()) time_disturbed_rows();

  if (const SeriesPtr exact = counter(capture::kExactDuration, {})) {
    SeriesPtr& durations = attributes_.at("duration_ns");
    std::vector<double> values = exact->values;
    for (size_t row = 0; row < size(); ++row) values[row] = values[row] > 0 ? values[row] : (*durations)[row];
    durations = counters::column(std::move(values), durations->reason);
  }
}

// Rates need the time that the work takes when it is left alone.
void Frame::time_disturbed_rows() {
  const SeriesPtr counted = counter(std::string(counters::exact::kCountedDuration), {});
  SeriesPtr& durations = attributes_.at("duration_ns");
  std::vector<double> values(size());
  const SeriesPtr sms = property("cu_per_gpu");
  int64_t slowed = 0;
  for (const RowGroup& kernel : kernels_) {
    double traced_ns = 0, added_ns = 0;
    for (size_t row = kernel.rows.begin; row < kernel.rows.end; ++row) {
      values[row] = (*durations)[row];
      if (std::isnan(values[row]) && works_[row]) values[row] = works_[row]->typical_ns;
      const bool has_count = counted && (*counted)[row] > 0;
      if (has_count && std::isnan(values[row])) values[row] = (*counted)[row];
      if (values[row] > 0) traced_ns += values[row];
      if (!has_count) continue;
      // The kernel was not traced while it was counted, so it ran slightly faster. Only what tracing can cost
      // is taken out, and not other differences such as a lower clock.
      const auto known = [&](const char* name) { return std::fmax((*attributes_.at(name))[row], 0.0); };
      const double threads = known("launch_block_threads");
      const LaunchShape launch{known("launch_threads") / threads, threads, known("launch_registers"),
                               known("launch_shared_bytes")};
      const double excess =
          std::min(most_tracing_ns(launch, (*sms)[row], values[row]), values[row] - (*counted)[row]);
      if (!(excess > kNoticeableTracing * values[row])) continue;
      values[row] -= excess;
      added_ns += excess;
      ++slowed;
    }
    if (added_ns > 0) added_by_tracing_[kernel.group.kernel] = added_ns / traced_ns;
  }
  if (slowed > 0) {
    caveats_.push_back({"slowed-by-tracing", slowed,
                        "dispatches have so many short blocks that tracing lengthened them; rates and the "
                        "kernels' shares use the shorter time that the hardware counted",
                        false});
  }
  durations = counters::column(std::move(values), durations->reason);
}

// Returns the condition for the dispatches to load.
std::string Frame::choose_architecture(capture::Database& database, const std::string& measured) {
  const capture::Result chips = database.query(fmt::format(
      "SELECT arch, min(name), count(*) AS n FROM selected_dispatches LEFT JOIN devices USING (device_id) "
      "WHERE {} GROUP BY arch ORDER BY n DESC, arch",
      measured));
  if (chips.rows.empty()) return measured;
  arch_ = chips.rows[0].text(0);
  device_name_ = chips.rows[0].text(1);
  if (chips.rows.size() == 1) return measured;
  for (size_t index = 1; index < chips.rows.size(); ++index) {
    caveats_.push_back(
        {"other-architecture", chips.rows[index].integer(2),
         fmt::format("dispatches on '{}' are left out of the metrics, which are for '{}'; --gpu-id "
                     "selects another device",
                     chips.rows[index].text(0), arch_)});
  }
  return fmt::format(
      "{} AND coalesce((SELECT min(arch) FROM devices WHERE devices.device_id = d.device_id), '') = {}",
      measured, capture::quote(arch_));
}

void Frame::load_dispatches(capture::Database& database, const std::string& condition, const Table& kernels) {
  std::vector<std::string> ranks{"(-1, NULL::VARCHAR)"};
  for (const Row& kernel : kernels.rows) {
    ranks.push_back(fmt::format("({}, {})", ranks.size() - 1, capture::quote(kernel.item)));
  }
  std::string sql = fmt::format("SELECT rank::BIGINT, dispatch_id, coalesce(device_id, {})", kNoDevice);
  for (const Attribute& attribute : kAttributes)
    sql += fmt::format(", coalesce(({})::DOUBLE, 'nan')", attribute.sql);
  sql += fmt::format(
      ", ({})::BIGINT FROM selected_dispatches d JOIN (VALUES {}) AS ranks(rank, name) ON "
      "coalesce(kernel, '') = name "
      "WHERE dispatch_id IS NOT NULL AND {} ORDER BY rank, dispatch_id",
      kMayShareCounters, join(ranks, ", "), condition);

  std::vector<std::vector<double>> columns(std::size(kAttributes));
  database.scan(sql, [&](capture::IntegerChunk chunk) {
    for (size_t row = 0; row < chunk.rows; ++row) {
      if (!shared_.empty()) {
        const int64_t id = chunk.columns[1][row];
        const SharedCounters::Work* work = shared_.work_of(id);
        const bool lacks_counters = chunk.columns.back()[row] && !work && shared_.own_counters(id) == 0;
        if (lacks_counters && shared_.has_readings()) continue;
        works_.push_back(work);
      }
      const Row& kernel = kernels.rows[chunk.columns[0][row]];
      const int64_t rank = std::get<int64_t>(kernel.cells[0].value);
      if (kernels_.empty() || kernels_.back().group.rank != rank)
        kernels_.push_back({{kernel.item, rank}, {size(), size()}});
      ++kernels_.back().rows.end;
      ++kernels_.back().group.dispatches;
      dispatch_ids_.push_back(chunk.columns[1][row]);
      device_ids_.push_back(chunk.columns[2][row]);
      for (size_t index = 0; index < columns.size(); ++index) {
        columns[index].push_back(std::bit_cast<double>(chunk.columns[3 + index][row]));
      }
    }
  });
  for (size_t index = 0; index < columns.size(); ++index) {
    attributes_[kAttributes[index].name] =
        counters::column(std::move(columns[index]), kAttributes[index].why_missing);
  }
  const std::set<int64_t> distinct(device_ids_.begin(), device_ids_.end());
  devices_.assign(distinct.begin(), distinct.end());
}

void Frame::load_devices(capture::Capture& capture, const MetricOptions& options) {
  const auto rows_of = [&](const char* table, const char* columns) {
    if (capture.row_count(table) == 0) return std::vector<capture::Row>();
    return capture.database().query(fmt::format("SELECT device_id, {} FROM {}", columns, table)).rows;
  };
  for (const capture::Row& row : rows_of("device_properties", "name, value")) {
    ByDevice& values = properties_[row.text(1)];
    // A tool that cannot read a clock or a size writes 0.
    if (const auto value = parse_real(row.text(2)); value > 0)
      values[row.integer(0).value_or(kNoDevice)] = *value;
  }
  for (const auto& [name, text] : options.corrections) {
    if (const auto value = parse_real(text)) {
      for (const int64_t device : devices_) corrections_[name][device] = *value;
    }
  }
  for (const capture::Row& row : rows_of("ceilings", "roof, value, source")) {
    if (!(row.real(2) > 0)) continue;
    ceilings_[row.text(1)][row.integer(0).value_or(kNoDevice)] = *row.real(2);
    ceiling_sources_[row.text(1)] = row.text(3);
  }
}

SeriesPtr Frame::spread_over_dispatches(const ByDevice& values, const std::string& why_missing) const {
  const auto of = [&](int64_t device) { return values.contains(device) ? values.at(device) : NAN; };
  const auto like_first = [&](int64_t device) { return of(device) == of(devices_[0]); };
  if (values.empty() || devices_.empty()) return counters::unavailable(why_missing);
  if (std::ranges::all_of(devices_, like_first)) return counters::constant(of(devices_[0]));
  std::vector<double> column(size());
  std::ranges::transform(device_ids_, column.begin(), of);
  return counters::column(std::move(column), why_missing);
}

SeriesPtr Frame::attribute(const std::string& name) const { return attributes_.at(name); }

SeriesPtr Frame::property(const std::string& name) const {
  if (corrections_.contains(name)) return spread_over_dispatches(corrections_.at(name), "");
  const auto found = properties_.find(name);
  // A property that the source never records is not damage. The metrics that need it say that it is missing.
  if (found != properties_.end() && found->second.empty()) missing_properties_.insert(name);
  return spread_over_dispatches(
      found == properties_.end() ? ByDevice() : found->second,
      fmt::format("the capture gives no {0}, or 0 for it; --specs-correction {0}:N supplies it", name));
}

SeriesPtr Frame::counter(const std::string& name, std::optional<int> instance) const {
  std::vector<double> values = counters_->column(name, instance);
  shared_.fill(values, works_, name, instance);
  return values.empty() ? nullptr
                        : counters::column(std::move(values), name + " has no value for these dispatches");
}

SeriesPtr Frame::ceiling(const std::string& roof) const {
  const auto found = ceilings_.find(roof);
  const auto has_it = [&](int64_t device) { return found->second.contains(device); };
  if (found == ceilings_.end() || !std::ranges::all_of(devices_, has_it)) return nullptr;
  return spread_over_dispatches(found->second, "");
}

std::string Frame::ceiling_source(const std::string& roof) const { return ceiling_sources_.at(roof); }

std::vector<std::string> Frame::property_names() const {
  std::vector<std::string> names;
  for (const auto& [name, values] : properties_) names.push_back(name);
  return names;
}

std::vector<Caveat> Frame::caveats() const {
  std::vector<Caveat> all = caveats_;
  if (missing_properties_.empty()) return all;
  all.push_back({"missing-property", std::nullopt,
                 fmt::format("the device's description has 0 or nothing for {}, so some figures are "
                             "unavailable; --specs-correction name:value supplies them",
                             join({missing_properties_.begin(), missing_properties_.end()}, ", "))});
  return all;
}

std::vector<RowGroup> Frame::groups(GroupBy by) const {
  if (by == GroupBy::kernel || size() == 0) return kernels_;
  if (by == GroupBy::none) return {{{.dispatches = static_cast<int64_t>(size())}, {0, size()}}};
  std::vector<RowGroup> dispatches;
  for (const RowGroup& kernel : kernels_) {
    for (size_t row = kernel.rows.begin; row < kernel.rows.end; ++row) {
      dispatches.push_back({{kernel.group.kernel, kernel.group.rank, dispatch_ids_[row], 1}, {row, row + 1}});
    }
  }
  std::ranges::sort(dispatches, {}, [](const RowGroup& dispatch) { return dispatch.group.dispatch_id; });
  return dispatches;
}

}  // namespace rafter::analysis
