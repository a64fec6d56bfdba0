#include "capture/segments/native.h"

#include <fmt/core.h>

#include <set>

#include "base/clock.h"
#include "base/system.h"
#include "base/terminal.h"
#include "base/text.h"
#include "capture/segments/alignment.h"
#include "capture/segments/process_reader.h"
#include "capture/segments/side_files.h"

namespace rafter::capture::segments {
namespace {

// Each holds a descriptor, which the recorder may need more. Other processes wait for their turn.
constexpr size_t kMostFollowed = 64;
// Converting this takes about a quarter of a second.
constexpr uint64_t kMostBytesNear = 8 << 20;
// The sampler writes a burst well within this time of its start.
constexpr int64_t kSamplerDelayNs = 3'000'000'000;

fs::path segment_path(const fs::path& folder, int64_t number) {
  return folder / fmt::format("{}{}", number, protocol::kSegmentExtension);
}

std::set<int64_t> list_segments(const fs::path& folder) {
  std::set<int64_t> numbers;
  std::error_code gone;
  for (const auto& entry : fs::directory_iterator(folder, gone)) {
    if (const auto number = parse_integer(entry.path().stem().string())) numbers.insert(*number);
  }
  return numbers;
}

void report_missing_segments(const fs::path& folder, int64_t expected, const std::set<int64_t>& present,
                             capture::Tables& tables) {
  if (std::ssize(present) >= expected) return;
  int64_t first = 0;
  while (present.contains(first)) ++first;
  const std::string reason =
      fmt::format("the files of whole processes are missing, first {}", segment_path(folder, first).string());
  tables.add(
      capture::Loss{.kind = "damaged-file", .count = expected - std::ssize(present), .reason = reason});
}

}  // namespace

struct PartReader::State {
  State(const fs::path& capture_folder, int number, capture::Sink& sink, Pace chosen)
      : capture(capture_folder),
        part(number),
        pace(chosen),
        aligned(sink, alignment ? alignment->changes() : Rebase::Changes{}) {}

  // Takes in what has been added to the files beside the segments. Returns whether there is a sampler.
  bool read_side_files() {
    if (std::optional<Alignment> later = alignment ? Alignment::of_part(folder) : std::nullopt)
      alignment->follow(std::move(*later));
    shared.stacks.read_symbols();
    return shared.sampled.read_bursts();
  }

  ProcessReader& reader_of(int64_t number, uint64_t records_in_stretch) {
    return readers.try_emplace(number, segment_path(folder, number), shared, records_in_stretch)
        .first->second;
  }

  bool is_ready(const ProcessReader& reader, uint64_t until_ns) {
    const bool has_sampler = read_side_files();
    return (!alignment || alignment->is_measured()) &&
           shared.stacks.has_symbols_for(reader.survey().stacks) &&
           (!has_sampler || static_cast<int64_t>(until_ns) < now_ns() - kSamplerDelayNs);
  }

  const fs::path capture;
  const int part;
  const Pace pace;
  const fs::path folder = segments_path(capture, part);
  std::optional<Alignment> alignment = Alignment::of_part(folder);
  Rebase aligned;
  Tables tables{aligned};
  SharedRows shared{folder, part, tables};
  // By the number of the segment. Those below `followed` that are not among them are finished.
  std::map<int64_t, ProcessReader> readers;
  int64_t followed = 0;
};

PartReader::PartReader(const fs::path& capture, int part, capture::Sink& sink, Pace pace)
    : state_(std::make_unique<State>(capture, part, sink, pace)) {}

PartReader::~PartReader() = default;

std::optional<uint64_t> PartReader::advance() {
  State& state = *state_;
  for (; state.readers.size() < kMostFollowed && fs::exists(segment_path(state.folder, state.followed));
       ++state.followed)
    state.reader_of(state.followed, state.pace.records_in_stretch);
  std::optional<uint64_t> records;
  for (auto entry = state.readers.begin(); entry != state.readers.end();) {
    ProcessReader& reader = entry->second;
    const Stretch* next = reader.follow();
    const std::optional<protocol::EndBlock>& end = reader.survey().end;
    const bool is_last = !next && end && state.is_ready(reader, reader.survey().end_ns);
    if (next && state.is_ready(reader, next->end.monotonic_ns)) {
      records = records.value_or(0) + next->records;
      reader.convert_next();
    } else if (is_last) {
      records = records.value_or(0) + reader.waiting_records();
      reader.segment().grow(true);
      reader.finish(false);
    }
    entry = is_last ? state.readers.erase(entry) : std::next(entry);
  }
  return records;
}

int64_t PartReader::settled_ns() const {
  int64_t until_ns = now_ns();
  for (const auto& [number, reader] : state_->readers)
    until_ns = std::min(until_ns, reader.converted_until_ns().value_or(INT64_MAX));
  return state_->alignment && until_ns > 0 ? (*state_->alignment)(until_ns) : until_ns;
}

void PartReader::flush(size_t fewest_rows) { state_->tables.flush(fewest_rows); }

PartContents PartReader::finish(Reach reach) {
  State& state = *state_;
  Tables& tables = state.tables;
  // The lock is tested before the segments are listed, because a running recorder may add more.
  std::error_code absent;
  const auto begun = static_cast<int64_t>(fs::file_size(state.folder / protocol::kLockFile, absent));
  const std::set<int64_t> numbers = list_segments(state.folder);
  report_missing_segments(state.folder, begun, numbers, tables);
  const bool is_live = recorder_is_running(state.capture, state.part);
  const uint64_t bytes = size_of_segments(state.capture, state.part);
  Progress progress("making tables", bytes);
  state.read_side_files();

  bool all_ended = true;
  for (const int64_t number : numbers) {
    if (number >= 0 && number < state.followed && !state.readers.contains(number)) continue;
    ProcessReader& reader = state.reader_of(
        number, bytes > state.pace.most_bytes_at_once ? state.pace.records_in_stretch : UINT64_MAX);
    reader.segment().grow(true);
    const uint64_t unread = reader.segment().size() - reader.segment().position();
    if (reach == Reach::what_is_near && unread > kMostBytesNear) {
      reader.segment().end_here();
      tables.add(capture::Loss{.kind = "incomplete",
                               .reason = fmt::format("the program records faster than its tables are made, "
                                                     "so its latest {} MB of records are not here yet",
                                                     unread >> 20)});
    }
    uint64_t shown = 0;
    while (const Stretch* next = reader.survey_ahead(true)) {
      progress.advance(next->to - std::exchange(shown, next->to));
      reader.convert_next();
    }
    reader.finish(is_live);
    progress.advance(reader.segment().size() - shown);
    all_ended &= reader.survey().end.has_value();
    state.readers.erase(number);
  }
  // Flushing now lets other threads write these rows while the samples are attributed to kernels.
  tables.flush(kLargeBatchRows);
  state.shared.sampled.write(tables, is_live);
  // A process may have handed over its pool just before the recorder was killed.
  if (all_ended && !recorder_is_running(state.capture, state.part) &&
      fs::exists(state.folder / protocol::kReserveFile, absent)) {
    tables.add(capture::Loss{.kind = "incomplete",
                             .reason = "the recorder stopped before the command did; a process that was just "
                                       "starting is missing, if there was one"});
  }
  report_lost_side_files(state.folder, tables);
  if (state.alignment) state.alignment->apply(state.shared.contents.ranks, tables);
  tables.flush();
  return state.shared.contents;
}

uint64_t size_of_segments(const fs::path& capture, int part) {
  uint64_t bytes = 0;
  std::error_code gone;
  for (const auto& entry : fs::directory_iterator(segments_path(capture, part), gone)) {
    const uint64_t size = entry.path().extension() == protocol::kSegmentExtension ? entry.file_size(gone) : 0;
    if (!gone) bytes += size;
  }
  return bytes;
}

bool recorder_is_running(const fs::path& capture, int part) {
  return is_locked(capture::segments_path(capture, part) / protocol::kLockFile);
}

}  // namespace rafter::capture::segments
