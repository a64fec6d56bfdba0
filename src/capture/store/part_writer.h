#pragma once

#include <deque>
#include <future>
#include <map>

#include "capture/schema/manifest.h"
#include "capture/schema/tables.h"
#include "capture/store/database.h"

namespace rafter::capture {

// Writes one part of a capture: a Parquet file for each batch, then the list of them.
class PartWriter : public Sink {
 public:
  PartWriter(const fs::path& capture, int part);
  PartWriter(const PartWriter&) = delete;
  // Takes its files away again unless finish() succeeded, so that a full disk leaves no half part.
  ~PartWriter() override;

  void write(const Batch& batch) override;
  // Large batches are compressed on other threads, while the caller fills the next.
  void take(Batch& batch) override;
  // What has been written so far.
  const Part& part();
  // Returns the files since the last slice, which are then safely on disk.
  Part end_slice();
  void finish(std::vector<RankEnding> ranks = {});

 private:
  struct Lane {
    std::optional<Database> database;
    std::optional<Batch> batch;
    size_t file = 0;
    std::future<int64_t> bytes;
  };

  fs::path add_file(const Batch& batch);
  Lane& next_lane(size_t most);
  void wait_for(Lane& lane);

  fs::path capture_;
  Part part_;
  Database database_{1};
  std::deque<Lane> lanes_;
  std::map<std::string, int64_t> files_of_table_;
  // The files in the slices that have ended.
  size_t ended_ = 0;
  bool finished_ = false;
};

}  // namespace rafter::capture
