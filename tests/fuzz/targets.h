// Each target reads any bytes. It may throw an Error; anything else that it does wrong is a finding.
#pragma once

#include <string_view>

#include "base/files.h"
#include "capture/schema/tables.h"

namespace rafter::fuzz {

// A file of another profiler, or several: each then starts with a form feed, its name and a line end.
void read_files(std::string_view input);
// The same for a database, given as the SQL that makes it.
void read_database(std::string_view input);
void read_table(std::string_view input);
// What `profile` reads from the rocprofv3 that it runs.
void read_launched_symbols(std::string_view input);
void read_counted_dispatches(std::string_view input);
// A command line, whose secrets are masked.
void read_command(std::string_view input);

void read_formula(std::string_view input);
void read_definitions(std::string_view input);

void read_manifest(std::string_view input);
// Blocks, whose magic numbers and checksums are filled in first. They serve as the file of symbols too.
void read_segment(std::string_view input);
void read_summaries(std::string_view input);

void read_side_file_list(std::string_view input);
void read_clock_offsets(std::string_view input);
// The sampler's blocks, whose checksums are filled in first.
void read_samples(std::string_view input);
void read_stored_ceilings(std::string_view input);
// The file of samples, a form feed, and the file of their code.
void read_pc_samples(std::string_view input);

void read_tail(std::string_view input);
// The first byte chooses the kind of section.
void read_timeline_index(std::string_view input);
void read_kept_note(std::string_view input);

// All but the first line, which names the device.
void read_cached_ceilings(std::string_view input);
void read_counting_request(std::string_view input);
void read_cubin(std::string_view input);

// The same folder each time, emptied.
const fs::path& scratch();

// Aborts unless the promise holds.
void require(bool holds, std::string_view promise);

// Checks the rows that any reader gives.
class CheckedRows : public capture::Sink {
 public:
  void write(const capture::Batch& batch) override;
};

void check_rows(const auto& add_rows) {
  CheckedRows rows;
  capture::Tables tables(rows);
  add_rows(tables);
  tables.flush();
}

}  // namespace rafter::fuzz
