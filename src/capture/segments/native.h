#pragma once

#include <memory>
#include <optional>

#include "capture/schema/manifest.h"
#include "capture/schema/tables.h"

namespace rafter::capture::segments {

struct PartContents {
  std::vector<capture::Manifest::Device> devices;
  // One for each process that is a rank of a job.
  std::vector<capture::RankEnding> ranks;
};

struct Pace {
  // Segments that are no larger than this together are converted in one go, with all that they hold in view.
  uint64_t most_bytes_at_once = 16 << 20;
  uint64_t records_in_stretch = 1 << 18;
};

// Turns one part's segments into rows, whether its recorder has finished, is running or was killed. Times are
// on the capture's clock.
class PartReader {
 public:
  PartReader(const fs::path& capture, int part, capture::Sink& sink, Pace pace = {});
  ~PartReader();

  // Converts a little more of what a running recorder has written, and returns about how many records that
  // was. Nothing if there is not enough yet.
  std::optional<uint64_t> advance();
  // Hardly any event that begins before this time is still to be converted.
  int64_t settled_ns() const;
  // As Tables::flush().
  void flush(size_t fewest_rows = 1);

  // Converts the rest.
  enum class Reach { everything, what_is_near };
  PartContents finish(Reach reach = Reach::everything);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

inline PartContents read_segments(const fs::path& capture, int part, capture::Sink& sink) {
  return PartReader(capture, part, sink).finish();
}

uint64_t size_of_segments(const fs::path& capture, int part);
bool recorder_is_running(const fs::path& capture, int part);

}  // namespace rafter::capture::segments
