// One libFuzzer program for every parser. --parser=NAME chooses, since libFuzzer ignores such flags.
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <map>

#include "base/error.h"
#include "base/text.h"
#include "targets.h"

namespace rafter::fuzz {
namespace {

void (*chosen)(std::string_view);

void choose(const std::vector<std::string>& arguments) {
  const std::map<std::string, void (*)(std::string_view)> parsers = {
      {"files", read_files},
      {"database", read_database},
      {"table", read_table},
      {"launched_symbols", read_launched_symbols},
      {"counted_dispatches", read_counted_dispatches},
      {"command", read_command},
      {"formula", read_formula},
      {"definitions", read_definitions},
      {"manifest", read_manifest},
      {"segment", read_segment},
      {"summaries", read_summaries},
      {"side_file_list", read_side_file_list},
      {"clock_offsets", read_clock_offsets},
      {"samples", read_samples},
      {"stored_ceilings", read_stored_ceilings},
      {"pc_samples", read_pc_samples},
      {"tail", read_tail},
      {"timeline_index", read_timeline_index},
      {"kept_note", read_kept_note},
      {"cached_ceilings", read_cached_ceilings},
      {"counting_request", read_counting_request},
      {"cubin", read_cubin}};
  for (const auto& [name, parser] : parsers) {
    if (std::find(arguments.begin(), arguments.end(), "--parser=" + name) != arguments.end()) chosen = parser;
  }
  require(chosen, "--parser=NAME names one of the parsers in tests/fuzz/main.cpp");
}

struct Scratch {
  fs::path folder = fs::temp_directory_path() / fmt::format("rafter-fuzz-{}", ::getpid());
  ~Scratch() { fs::remove_all(folder); }
};

void require_finite_reals(const capture::Batch& batch) {
  for (size_t index = 0; index < batch.table().columns.size(); ++index) {
    if (batch.table().columns[index].type != capture::Type::real) continue;
    const capture::Batch::Column& cells = batch.column(index);
    for (size_t row = 0; row < batch.size(); ++row)
      require(!cells.known[row] || std::isfinite(std::bit_cast<double>(cells.values[row])),
              "figures are finite");
  }
}

}  // namespace

const fs::path& scratch() {
  static const Scratch made;
  fs::remove_all(made.folder);
  fs::create_directory(made.folder);
  return made.folder;
}

void require(bool holds, std::string_view promise) {
  if (holds) return;
  fmt::print(stderr, "broken promise: {}\n", promise);
  std::abort();
}

void CheckedRows::write(const capture::Batch& batch) {
  const capture::Batch::Column *starts = nullptr, *ends = nullptr;
  for (size_t index = 0; index < batch.table().columns.size(); ++index) {
    if (batch.table().columns[index].name == "start_ns") starts = &batch.column(index);
    if (batch.table().columns[index].name == "end_ns") ends = &batch.column(index);
  }
  const std::string_view table = batch.table().name;
  if (table == "ceilings" || table == "sampled_counters") require_finite_reals(batch);
  if (table != "dispatches" && table != "transfers" && table != "calls" && table != "ranges" &&
      table != "samples")
    return;
  for (size_t row = 0; starts && ends && row < batch.size(); ++row) {
    require(!starts->known[row] || !ends->known[row] || starts->values[row] <= ends->values[row],
            "nothing ends before it starts");
  }
}

}  // namespace rafter::fuzz

extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  rafter::fuzz::choose({*arguments, *arguments + *count});
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  try {
    rafter::fuzz::chosen({data, size});
  } catch (const rafter::Error& error) {
    rafter::fuzz::require(*error.what(), "an error says something");
  }
  return 0;
}
