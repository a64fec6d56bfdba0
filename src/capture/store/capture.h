#pragma once

#include <map>
#include <set>

#include "base/intervals.h"
#include "capture/schema/manifest.h"
#include "capture/schema/tables.h"
#include "capture/store/database.h"

namespace rafter::capture {

// The tables of one capture, under their SQL names. Fill it from Parquet parts, from importers
// (it is a Sink) or both, then call publish().
class Capture : public Sink {
 public:
  explicit Capture(fs::path source) : source_(std::move(source)) {}

  // A file that is missing or damaged becomes a row in `losses`.
  void attach(const Part& part, Tables& losses);
  void write(const Batch& batch) override;
  bool keep(CounterBlock& block) override;
  // With a condition on `processes`, the tables show only what belongs to those that meet it.
  void publish(const std::string& processes = "");

  Database& database() { return database_; }
  const fs::path& source() const { return source_; }
  // From the start of the recording to its end. Where the manifest lacks those, from the first event to the
  // last. The first answer is kept, so that narrow() does not change it.
  Interval span();
  // Known without reading the table.
  int64_t row_count(std::string_view table) const;
  // The Parquet files that another SQL engine may read as this table. Empty if the table has more or fewer
  // rows than they do.
  std::vector<fs::path> plain_files(std::string_view table) const;

  // The parts whose files the tables read, without the files that are damaged.
  const std::vector<Part>& attached() const { return attached_; }
  // A query for the rows that are in none of those files, of all processes. Empty if there are none.
  std::string unlisted_rows(std::string_view table) const;
  // The same rows, as if they were files.
  std::vector<Part::File> unlisted_slices(std::string_view table) const;

  // A query for the rows of the chosen processes in some of the table's attached files and unlisted slices.
  std::string rows_in(std::string_view table, const std::vector<std::string>& files) const;
  // Until widen(), the table is this query, and row_count() gives `rows`, which may be an upper bound.
  void narrow(std::string_view table, const std::string& query, int64_t rows);
  void widen();
  bool has_chosen_processes() const { return has_chosen_processes_; }

  // Whether processes that publish() left out ran kernels on the devices of those that it kept.
  bool hides_device_work();

  // The table `counters` is these blocks and the view `counter_rows` together.
  const std::vector<CounterBlock>& counter_blocks() const { return counter_blocks_; }
  bool has_counter_rows() const { return row_count("counters") > block_values_; }

  // Empty for another profiler's output.
  Manifest manifest;
  // The parts that were attached, and the ranks that the launcher started.
  std::vector<int> parts;
  std::vector<RankEnding> ranks;
  // The ranks with a file of kernels that cannot be read.
  std::set<int64_t> damaged_ranks;
  // What a job's report is to be made from.
  enum class Detail { by_size, events, summaries } detail = Detail::by_size;

 private:
  struct Sources {
    std::vector<std::string> quoted_files;
    std::vector<fs::path> files;
    std::shared_ptr<PackedRows> in_memory;
    int64_t rows = 0;
    std::optional<int64_t> narrowed_rows;
  };

  fs::path source_;
  std::vector<Part> attached_;
  std::vector<CounterBlock> counter_blocks_;
  int64_t block_values_ = 0;
  std::map<std::string, Sources, std::less<>> tables_;
  Database database_;
  std::optional<bool> hides_device_work_;
  std::optional<Interval> span_;
  bool has_chosen_processes_ = false;
};

}  // namespace rafter::capture
