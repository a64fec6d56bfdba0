#include "capture/store/capture.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "capture/store/packed_rows.h"
#include "capture/store/parquet_path.h"

namespace rafter::capture {
namespace {

std::string no_rows(const TableSchema& table) {
  std::vector<std::string> columns;
  for (const ColumnSchema& column : table.columns) {
    columns.push_back(fmt::format("NULL::{} AS \"{}\"", sql_type(column.type), column.name));
  }
  return fmt::format("SELECT {} WHERE false", join(columns, ", "));
}

// Captures of the first release hold commands as they were typed. Nothing for a table that holds none.
const char* masked_column(std::string_view table) {
  if (table == "processes") return "mask_secrets(command) AS command";
  if (table == "device_properties") return "if(name = 'command', mask_secrets(value), value) AS value";
  return nullptr;
}

// `processes` and `dispatches` come before the tables that depend on them.
std::string of_chosen_processes(const TableSchema& table, const std::string& rows) {
  const auto has = [&](std::string_view name) {
    return std::ranges::count(table.columns, name, &ColumnSchema::name) > 0;
  };
  if (has("process_id"))
    return fmt::format("FROM ({}) WHERE process_id IS NULL OR process_id IN (FROM chosen_processes)", rows);
  if (has("dispatch_id")) return fmt::format("FROM ({}) SEMI JOIN dispatches USING (dispatch_id)", rows);
  return rows;
}

}  // namespace

void Capture::attach(const Part& part, Tables& losses) {
  parts.push_back(part.number);
  attached_.push_back({part.number, {}, part.ranks});
  for (const Part::File& file : part.files) {
    if (file.rows == 0) continue;
    const fs::path path = source_ / file.table / file.name;
    std::error_code error;
    const auto bytes = static_cast<int64_t>(fs::file_size(path, error));
    if (!error && bytes == file.bytes) {
      tables_[file.table].quoted_files.push_back(quote(literal_pattern(path)));
      tables_[file.table].files.push_back(path);
      tables_[file.table].rows += file.rows;
      attached_.back().files.push_back(file);
      continue;
    }
    if (file.table == "dispatches") {
      for (const RankEnding& ending : part.ranks) damaged_ranks.insert(ending.rank);
    }
    const std::string cause =
        error ? error.message() : fmt::format("it has {} bytes, not {}", bytes, file.bytes);
    losses.add(Loss{.kind = "damaged-file",
                    .count = file.rows,
                    .reason = fmt::format("rows of {}/{} cannot be read: {}", file.table, file.name, cause)});
  }
}

void Capture::write(const Batch& batch) {
  Sources& table = tables_[std::string(batch.table().name)];
  if (!table.in_memory) {
    table.in_memory = std::make_shared<PackedRows>(batch.table());
    database_.expose(*table.in_memory);
  }
  table.in_memory->append(batch);
  table.rows += static_cast<int64_t>(batch.size());
}

bool Capture::keep(CounterBlock& block) {
  if (counter_blocks_.empty()) database_.expose(counter_blocks_);
  const auto values = static_cast<int64_t>(block.size() * block.keys()->size());
  block_values_ += values;
  tables_["counters"].rows += values;
  counter_blocks_.push_back(std::move(block));
  return true;
}

void Capture::publish(const std::string& processes) {
  std::string views;
  for (const TableSchema& table : schema()) {
    const Sources& sources = tables_[std::string(table.name)];
    // The first term has every column, so it supplies those that an older capture lacks.
    std::string rows = sources.in_memory ? fmt::format("FROM imported_{}()", table.name) : no_rows(table);
    if (!sources.quoted_files.empty()) {
      rows += fmt::format(" UNION ALL BY NAME FROM read_parquet([{}], hive_partitioning = false)",
                          join(sources.quoted_files, ", "));
      if (const char* column = masked_column(table.name)) {
        rows = fmt::format("SELECT * REPLACE ({}) FROM ({})", column, rows);
        tables_[std::string(table.name)].files.clear();
      }
    }
    if (!processes.empty()) {
      if (table.name == "processes")
        views += fmt::format("CREATE TABLE chosen_processes AS SELECT process_id FROM ({}) WHERE {};", rows,
                             processes);
      if (table.name == "dispatches") views += fmt::format("CREATE VIEW attached_dispatches AS {};", rows);
      rows = of_chosen_processes(table, rows);
      tables_[std::string(table.name)].files.clear();
    }
    if (table.name == "counters") {
      views += fmt::format("CREATE OR REPLACE VIEW counter_rows AS {};", rows);
      rows =
          counter_blocks_.empty() ? "FROM counter_rows" : "FROM counter_rows UNION ALL FROM counter_blocks()";
    }
    views += fmt::format("CREATE OR REPLACE VIEW {} AS {};", table.name, rows);
  }
  database_.execute(views);
  span_.reset();
  has_chosen_processes_ = !processes.empty();
  if (processes.empty()) hides_device_work_ = false;
}

std::string Capture::rows_in(std::string_view table, const std::vector<std::string>& files) const {
  const TableSchema& columns = *std::ranges::find(schema(), table, &TableSchema::name);
  std::vector<std::string> paths;
  std::string rows = no_rows(columns);
  for (const std::string& name : files) {
    if (const auto slice = name.starts_with('#') ? parse_integer(name.substr(1)) : std::nullopt)
      rows += fmt::format(" UNION ALL FROM imported_{}(slice := {})", table, *slice);
    else
      paths.push_back(quote(literal_pattern(source_ / table / name)));
  }
  if (!paths.empty())
    rows += fmt::format(" UNION ALL BY NAME FROM read_parquet([{}], hive_partitioning = false)",
                        join(paths, ", "));
  const bool has_process = std::ranges::count(columns.columns, "process_id", &ColumnSchema::name) > 0;
  return has_chosen_processes_ && has_process ? of_chosen_processes(columns, rows) : rows;
}

// The whole view is only put aside, since making it anew would look at each of its files.
void Capture::narrow(std::string_view table, const std::string& query, int64_t rows) {
  std::optional<int64_t>& narrowed = tables_[std::string(table)].narrowed_rows;
  if (!narrowed) database_.execute(fmt::format("ALTER VIEW {0} RENAME TO whole_{0}", table));
  narrowed = rows;
  database_.execute(fmt::format("CREATE OR REPLACE VIEW {} AS {}", table, query));
}

void Capture::widen() {
  for (auto& [name, table] : tables_) {
    if (!table.narrowed_rows) continue;
    table.narrowed_rows.reset();
    database_.execute(fmt::format("DROP VIEW IF EXISTS {0}; ALTER VIEW whole_{0} RENAME TO {0}", name));
  }
}

bool Capture::hides_device_work() {
  if (!hides_device_work_) {
    constexpr const char* kOthers =
        "SELECT 1 FROM attached_dispatches WHERE process_id NOT IN (FROM chosen_processes) AND device_id IN "
        "(SELECT device_id FROM dispatches) LIMIT 1";
    hides_device_work_ = !database_.query(kOthers).rows.empty();
  }
  return *hides_device_work_;
}

std::vector<fs::path> Capture::plain_files(std::string_view table) const {
  const auto found = tables_.find(table);
  if (found == tables_.end() || found->second.in_memory || found->second.narrowed_rows ||
      (table == "counters" && block_values_ > 0))
    return {};
  return found->second.files;
}

std::string Capture::unlisted_rows(std::string_view table) const {
  const auto found = tables_.find(table);
  return found != tables_.end() && found->second.in_memory ? fmt::format("FROM imported_{}()", table) : "";
}

std::vector<Part::File> Capture::unlisted_slices(std::string_view table) const {
  const auto found = tables_.find(table);
  if (found == tables_.end() || !found->second.in_memory) return {};
  std::vector<Part::File> slices;
  for (const int64_t rows : found->second.in_memory->slices())
    slices.push_back({std::string(table), fmt::format("#{}", slices.size()), rows, 0});
  return slices;
}

int64_t Capture::row_count(std::string_view table) const {
  const auto found = tables_.find(table);
  return found == tables_.end() ? 0 : found->second.narrowed_rows.value_or(found->second.rows);
}

Interval Capture::span() {
  if (span_) return *span_;
  std::optional<int64_t> start = manifest.start_ns;
  std::optional<int64_t> end = manifest.end_ns;
  if (!start || !end) {
    std::vector<std::string> spans{"SELECT NULL::BIGINT AS first, NULL::BIGINT AS last"};
    for (const char* table : {"processes", "calls", "dispatches", "transfers", "ranges"}) {
      if (row_count(table) == 0) continue;
      spans.push_back(
          fmt::format("SELECT min(start_ns), greatest(max(start_ns), max(end_ns)) FROM {}", table));
    }
    const Row span =
        database_.query("SELECT min(first), max(last) FROM (" + join(spans, " UNION ALL ") + ")").rows.at(0);
    if (!start) start = span.integer(0);
    end = span.integer(1);
  }
  // A process with a recorder of its own may have run on after the command.
  if (row_count("processes") > 1)
    end = std::max(end, database_.query("SELECT max(end_ns) FROM processes").rows.at(0).integer(0));
  const int64_t origin = start.value_or(0);
  return *(span_ = {origin, std::max(origin, end.value_or(0))});
}

}  // namespace rafter::capture
