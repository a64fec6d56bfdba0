// Which files of a capture hold which times, so that a query opens only the few that it needs.
#pragma once

#include <functional>

#include "analysis/long_run/archive.h"
#include "capture/store/capture.h"

namespace rafter::analysis {

// Each table of events has a landmark at every so many rows.
inline constexpr int64_t kRowsInLandmark = 4096;
// The landmarks are in these tables.
inline constexpr const char* kEventTables[] = {"dispatches", "transfers", "calls", "ranges"};

// SQL for when a row of the table begins. A kernel begins when it is launched, which is inside its range and
// its step. For a table without times, it is the id that ties a row to an event.
const char* begin_of(std::string_view table);

struct IndexedFile {
  std::string table;
  // Of a file, or of a slice of the rows that are in none.
  std::string name;
  int64_t rows = 0;
  int64_t bytes = 0;
  // The least and the greatest begin, and the greatest end.
  int64_t first = INT64_MAX, last = INT64_MIN, reach = INT64_MIN;
  // The most by which a row starts after it begins.
  int64_t lead_ns = 0;
  bool lacks_begins = false, lacks_ends = false;
  // Of kernels and transfers, the least and the greatest id of an operator's call.
  Interval operators{INT64_MAX, INT64_MIN};
  // Of tensors, the most that each process had allocated on each device.
  std::map<std::pair<int64_t, int64_t>, int64_t> peak_bytes;
  // The begins of evenly spaced rows.
  std::vector<int64_t> landmarks;
  // Whether the totals have its rows that begin before their end.
  bool is_counted = false;

  // Whether any row may be running at some moment of `time`. One that never ends runs for ever.
  bool touches(Interval time) const { return first < time.end && (lacks_ends || reach >= time.start); }
  void code(Archive& archive);
};

struct FileIndex {
  // Reads those of `present` that are new. False, with nothing done, if an indexed file is not among them.
  bool update(capture::Capture& capture, const std::vector<capture::Part::File>& present);
  // In order. They are of all the tables of events, or of the one that is named.
  std::vector<int64_t> landmarks(std::string_view table = "") const;
  int64_t longest_lead_ns() const;

  std::vector<IndexedFile> files;
};

// While it lasts, the tables that it is told of show only some of their rows. A Selection follows them.
class Narrowing {
 public:
  Narrowing(capture::Capture& capture, const FileIndex& index) : capture_(capture), index_(index) {}
  Narrowing(const Narrowing&) = delete;
  ~Narrowing();

  // Gives SQL for the rows that are wanted of a file: "true" for all, or nothing to leave the file closed.
  using Condition = std::function<std::string(const IndexedFile&)>;
  struct Rows {
    std::string query;
    int64_t at_most = 0;
  };
  Rows rows(std::string_view table, const Condition& condition) const;
  void show(std::string_view table, const Condition& condition);

 private:
  capture::Capture& capture_;
  const FileIndex& index_;
};

// The Condition for the rows that begin in `time`.
std::string begins_in(const IndexedFile& file, Interval time);

}  // namespace rafter::analysis
