#include "capture/store/part_writer.h"

#include <algorithm>
#include <span>

#include "base/error.h"
#include "base/system.h"

namespace rafter::capture {
namespace {

// One thread makes rows about as fast as three compress them. Each holds a batch of up to 60 MB.
constexpr int kMostLanes = 3;

// Spark, pandas and Polars skip this name, so they never meet half a file.
fs::path draft_of(const fs::path& path) { return path.parent_path() / ("." + path.stem().string()); }

// Parquet packs the differences of 2,048 values against the least of them, so a single step back in time
// costs each of those rows a byte or more for every timestamp.
void put_in_time_order(Batch& batch) {
  const std::string_view table = batch.table().name;
  if (table == "calls") batch.sort_by({"process_id", "thread_id", "start_ns"});
  if (table == "dispatches" || table == "transfers")
    batch.sort_by({"process_id", "device_id", "queue_id", "start_ns"});
}

// Returns the size of the file.
int64_t write_parquet(Database& database, const Batch& batch, const fs::path& path) {
  // Version 2 delta-encodes integers; a small dictionary limit keeps timestamps out of dictionaries.
  // For reals it chooses BYTE_STREAM_SPLIT, which Spark's default reader lacks, so those tables keep
  // version 1.
  const bool has_reals = std::ranges::count(batch.table().columns, Type::real, &ColumnSchema::type) > 0;
  database.execute(
      fmt::format("COPY (FROM batch()) TO {} (FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 3, "
                  "PARQUET_VERSION v{}, DICTIONARY_SIZE_LIMIT 4096, WRITE_BLOOM_FILTER false, "
                  "ROW_GROUP_SIZE 131072)",
                  quote(draft_of(path).string()), has_reals ? 1 : 2),
      batch);
  fs::rename(draft_of(path), path);
  return static_cast<int64_t>(fs::file_size(path));
}

}  // namespace

PartWriter::PartWriter(const fs::path& capture, int part) : capture_(fs::absolute(capture)), part_{part} {}

PartWriter::~PartWriter() {
  if (finished_) return;
  lanes_.clear();
  std::error_code ignored;
  for (const Part::File& file : part_.files) {
    fs::remove(capture_ / file.table / file.name, ignored);
    fs::remove(draft_of(capture_ / file.table / file.name), ignored);
  }
}

fs::path PartWriter::add_file(const Batch& batch) {
  const std::string table(batch.table().name);
  const Part::File& file = part_.files.emplace_back(
      Part::File{table, fmt::format("{}-{:05}.parquet", part_.number, files_of_table_[table]++),
                 static_cast<int64_t>(batch.size())});
  fs::path path = capture_ / table / file.name;

  std::error_code error;
  fs::create_directories(path.parent_path(), error);
  if (error) fail("cannot create {}: {}", path.parent_path().string(), error.message());
  return path;
}

void PartWriter::write(const Batch& batch) {
  const int64_t bytes = write_parquet(database_, batch, add_file(batch));
  part_.files.back().bytes = bytes;
}

void PartWriter::take(Batch& batch) {
  const auto lanes = static_cast<size_t>(std::min(usable_cores() - 1, kMostLanes));
  if (lanes == 0 || batch.size() < kLargeBatchRows) {
    put_in_time_order(batch);
    return write(batch);
  }
  Lane& lane = next_lane(lanes);
  wait_for(lane);
  lane.file = part_.files.size();
  const fs::path path = add_file(batch);
  if (!lane.batch || &lane.batch->table() != &batch.table()) lane.batch.emplace(batch.table());
  std::swap(*lane.batch, batch);
  // Deferred only if no thread can be had.
  lane.bytes = std::async(std::launch::async | std::launch::deferred, [&lane, path] {
    if (!lane.database) lane.database.emplace(1);
    put_in_time_order(*lane.batch);
    const int64_t bytes = write_parquet(*lane.database, *lane.batch, path);
    sync_file(path);
    return bytes;
  });
}

// Prefers an idle lane, whose memory is already allocated, then a new lane, and then waits for the oldest.
PartWriter::Lane& PartWriter::next_lane(size_t most) {
  const auto idle = std::ranges::find_if(lanes_, [](const Lane& lane) {
    return !lane.bytes.valid() || lane.bytes.wait_for(std::chrono::seconds(0)) != std::future_status::timeout;
  });
  if (idle != lanes_.end()) return *idle;
  return lanes_.size() < most ? lanes_.emplace_back() : *std::ranges::min_element(lanes_, {}, &Lane::file);
}

void PartWriter::wait_for(Lane& lane) {
  if (lane.bytes.valid()) part_.files[lane.file].bytes = lane.bytes.get();
}

const Part& PartWriter::part() {
  for (Lane& lane : lanes_) wait_for(lane);
  return part_;
}

Part PartWriter::end_slice() {
  const auto files = std::span(part().files).subspan(ended_);
  for (const Part::File& file : files) sync_file(capture_ / file.table / file.name);
  ended_ = part_.files.size();
  return {part_.number, {files.begin(), files.end()}};
}

void PartWriter::finish(std::vector<RankEnding> ranks) {
  part_.ranks = std::move(ranks);
  // An empty file for each empty table lets other programs open every table of every capture.
  for (const TableSchema& table : schema()) {
    const bool written = files_of_table_.contains(std::string(table.name));
    // A job may have no part 0.
    const bool is_needed = part_.number == 0 || (!part_.ranks.empty() && !fs::exists(capture_ / table.name));
    if (!written && is_needed) write(Batch(table));
  }
  end_slice();
  part_.write(capture_);
  finished_ = true;
}

}  // namespace rafter::capture
