// The timeline's index: for each large Parquet file of events, a file in the capture's folder `timeline`.
#pragma once

#include "analysis/tracks/encoding.h"

namespace rafter::analysis::tracks {

// As many as a row group of Parquet has, so that a block is read without its neighbours.
inline constexpr int64_t kRowsInBlock = 1 << 17;
// A capture with no more events than this is read whole, without its index.
inline constexpr int64_t kMostEventsInOneBlock = 400'000;

// A Parquet file of one of kIndexedTables.
struct TableFile {
  fs::path capture;
  capture::Part::File file;

  size_t blocks() const { return static_cast<size_t>((file.rows + kRowsInBlock - 1) / kRowsInBlock); }
  EventBlock read_block(capture::Database& database, size_t number) const;

  fs::path index_path() const;
  // Empty if the index is missing, damaged, or of another file.
  std::vector<IndexedBlock> read_index() const;
};

// Nothing unless the bytes are there and their checksum holds.
std::optional<std::string> read_section(const Descriptor& file, const Section& section);

// False for the only part of a capture that is read whole.
bool needs_index(const capture::Part& part);

// Indexes the files that the part names.
void store_timeline_index(const fs::path& capture, const capture::Part& part, bool is_one_of_many);

}  // namespace rafter::analysis::tracks
