#include "analysis/long_run/chapters.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>
#include <utility>

#include "analysis/long_run/long_run.h"
#include "base/system.h"

namespace rafter::analysis {
namespace {

// Raise it whenever the totals, or the way in which steps are found, change.
constexpr int64_t kTotalsVersion = 1;
// These count landmarks.
constexpr ptrdiff_t kInChapter = 256;
constexpr ptrdiff_t kHeldBack = 32;
// How far back the steps are read again, for one that is longer than a chapter.
constexpr ptrdiff_t kMostReadAgain = 3 * kInChapter;
// A job is long when its parts together are.
constexpr int64_t kFewestEventsStoredOfMember = kMostEventsReadWhole / 16;
// If more than this share of the busy time, or of a table's rows, came after its chapter, everything is added
// up again at the end.
constexpr double kMostLateShare = 1e-3;

fs::path totals_path(const fs::path& capture, int part) {
  return capture / "summaries" / fmt::format("{}.totals", part);
}

// The totals of some files. They have the rows of the counted files that begin before `until_ns_`.
class Ledger {
 public:
  // Empty if nothing sound is stored, since the tables can always stand in for it.
  static Ledger load(const fs::path& path) {
    try {
      Archive archive(path, kTotalsVersion);
      Ledger stored;
      stored.code(archive);
      return stored;
    } catch (const std::exception&) {
      return {};
    }
  }

  void save(const fs::path& path) {
    Archive archive;
    code(archive);
    archive.save(path, kTotalsVersion);
  }

  void take_in(capture::Capture& capture, const std::vector<capture::Part::File>& files) {
    const size_t known = index.files.size();
    if (!index.update(capture, files)) {
      *this = {};
      index.update(capture, files);
    } else if (until_ns_ == INT64_MAX && index.files.size() > known) {
      restart();
    } else {
      for (const IndexedFile& file : std::span(index.files).subspan(known))
        late_landmarks_[file.table] +=
            std::ranges::count_if(file.landmarks, [&](int64_t ns) { return ns < until_ns_; });
    }
  }

  // The index stays.
  void restart() {
    totals = {};
    late_landmarks_.clear();
    until_ns_ = INT64_MIN;
    for (IndexedFile& file : index.files) file.is_counted = false;
  }

  // Adds the chapters that are unlikely to get more rows.
  void advance(const Selection& selection, int64_t settled_ns) {
    const std::vector<int64_t> launches = index.landmarks("dispatches");
    landmarks_ = index.landmarks();
    if (std::ssize(landmarks_) <= kHeldBack || has_many_late_rows()) return;
    int64_t end_ns = std::min(settled_ns, landmarks_.end()[-kHeldBack]);
    // A kernel is stored only once it has run, which may be well after the calls of its time are.
    const auto is_new_work = [](const IndexedFile& file) {
      return file.table == "dispatches" && !file.is_counted;
    };
    if (std::ranges::any_of(index.files, is_new_work) && !launches.empty())
      end_ns = std::min(end_ns, launches.end()[-std::min(std::ssize(launches), kHeldBack / 4)]);
    while (place_of(end_ns) - place_of(until_ns_) >= kInChapter / 4) add_chapter(selection, next_end(end_ns));
  }

  void finish(const Selection& selection) {
    if (until_ns_ == INT64_MAX) return;
    if (has_many_late_rows()) restart();
    landmarks_ = index.landmarks();
    if (!selection.filters().from.empty()) skip_to(selection.start_ns());
    // The kernels of a range count for it, even if they come after the chosen time.
    const int64_t end_ns = selection.filters().to.empty() ? INT64_MAX : after(selection.end_ns(), kHeldBack);
    while (until_ns_ < INT64_MAX) {
      const bool is_past = until_ns_ >= end_ns;
      if (is_past && !totals.ranges.has_open_ranges() && !has_work_left()) break;
      add_chapter(selection, next_end(is_past ? INT64_MAX : end_ns));
    }
    totals.ranges.find_missing_ranges(selection);
    double busy_ns = 0;
    for (const auto& [id, device] : totals.devices)
      busy_ns += static_cast<double>(device.busy.kernel_ns + device.busy.transfer_ns);
    if (static_cast<double>(totals.late_ns) <= kMostLateShare * busy_ns) return;
    restart();
    finish(selection);
  }

  FileIndex index;
  RunTotals totals;

 private:
  void code(Archive& archive) { archive(index.files, until_ns_, late_landmarks_, totals); }

  // They count for the totals, but the steps of their time were found without them. One landmark may be a
  // single long range or call.
  bool has_many_late_rows() const {
    return std::ranges::any_of(late_landmarks_, [&](const auto& entry) {
      return entry.second > 2 &&
             static_cast<double>(entry.second) >
                 kMostLateShare * static_cast<double>(index.landmarks(entry.first).size());
    });
  }

  ptrdiff_t place_of(int64_t time_ns) const {
    return std::ranges::lower_bound(landmarks_, time_ns) - landmarks_.begin();
  }

  int64_t after(int64_t time_ns, ptrdiff_t landmarks) const {
    const ptrdiff_t place = place_of(time_ns) + landmarks;
    return place <= 0 ? INT64_MIN : place >= std::ssize(landmarks_) ? INT64_MAX : landmarks_[place];
  }

  // A short rest is no chapter of its own.
  int64_t next_end(int64_t end_ns) const {
    if (place_of(end_ns) - place_of(until_ns_) <= kInChapter + kInChapter / 4) return end_ns;
    return std::max(after(until_ns_, kInChapter), until_ns_ + 1);
  }

  bool has_work_left() const {
    return std::ranges::any_of(totals.devices, [](const auto& entry) {
      return !entry.second.kernels_left.empty() || !entry.second.transfers_left.empty();
    });
  }

  // Work that began earlier may still run then.
  void skip_to(int64_t time_ns) {
    until_ns_ = after(time_ns, -kHeldBack);
    for (IndexedFile& file : index.files) {
      file.is_counted = true;
      if (file.reach >= time_ns && (file.table == "dispatches" || file.table == "transfers"))
        until_ns_ = std::min(until_ns_, file.first);
    }
  }

  void show_operators(Narrowing& narrowing, Interval time) const {
    Interval ids{INT64_MAX, INT64_MIN};
    for (const IndexedFile& file : index.files) {
      if (file.is_counted && begins_in(file, time).empty()) continue;
      if (file.first >= time.end && !file.lacks_begins) continue;
      ids = {std::min(ids.start, file.operators.start), std::max(ids.end, file.operators.end)};
    }
    narrowing.show("operator_calls", [&](const IndexedFile& file) {
      return file.first <= ids.end && file.last >= ids.start ? "true" : "";
    });
  }

  void add_steps(const Selection& selection, Narrowing& narrowing, int64_t end_ns) {
    const int64_t earliest_ns = after(until_ns_, -kMostReadAgain);
    const bool is_early = earliest_ns == INT64_MIN && selection.filters().from.empty();
    const Interval read{totals.steps.resume_ns(earliest_ns).value_or(is_early ? INT64_MIN : until_ns_),
                        end_ns};
    for (const char* table : {"dispatches", "transfers", "calls", "ranges", "marks", "messages"})
      narrowing.show(table, [&](const IndexedFile& file) { return begins_in(file, read); });
    show_operators(narrowing, read);
    totals.steps.add(selection, read);
  }

  void add_chapter(const Selection& selection, int64_t end_ns) {
    const Chapter chapter{{until_ns_, end_ns}, end_ns == INT64_MAX ? end_ns : after(end_ns, -2)};
    Narrowing narrowing(selection.capture(), index);
    add_steps(selection, narrowing, end_ns);
    for (const char* table : kEventTables) {
      narrowing.show(table, [&](const IndexedFile& file) {
        if (file.is_counted) return begins_in(file, chapter.time);
        return file.lacks_begins ? fmt::format("coalesce({} < {}, true)", begin_of(table), end_ns)
                                 : begins_in(file, {INT64_MIN, end_ns});
      });
    }
    totals.add(selection, chapter);
    for (IndexedFile& file : index.files) file.is_counted = true;
    until_ns_ = end_ns;
  }

  int64_t until_ns_ = INT64_MIN;
  std::map<std::string, int64_t> late_landmarks_;
  std::vector<int64_t> landmarks_;
};

// Whether --ranks or --nodes leaves out some of its processes.
bool hides_processes(capture::Capture& capture, const std::vector<capture::Part::File>& files) {
  std::vector<std::string> names;
  int64_t rows = 0;
  for (const capture::Part::File& file : files) {
    if (file.table != "processes") continue;
    names.push_back(file.name);
    rows += file.rows;
  }
  const std::string sql = fmt::format("SELECT count(*) FROM ({})", capture.rows_in("processes", names));
  return capture.has_chosen_processes() &&
         (rows == 0 || capture.database().query(sql).rows.at(0).integer(0) < rows);
}

}  // namespace

WholeRun::WholeRun(const Selection& selection) {
  capture::Capture& capture = selection.capture();
  // The answer is kept, and must be that of the whole tables.
  capture.hides_device_work();
  bool is_first = true;
  const auto add = [&](Ledger ledger, const std::vector<capture::Part::File>& files) {
    ledger.take_in(capture, files);
    if (selection.has_filters() || !selection.filters().step.empty() || hides_processes(capture, files))
      ledger.restart();
    ledger.finish(selection);
    std::ranges::move(ledger.index.files, std::back_inserter(index.files));
    std::exchange(is_first, false) ? void(totals = std::move(ledger.totals)) : totals.add(ledger.totals);
  };

  // The rows that are in no file belong with the parts that are not finished.
  std::vector<capture::Part::File> open_files;
  std::vector<int> open_parts;
  for (const capture::Part& part : capture.attached()) {
    if (part.files.empty()) continue;
    if (fs::exists(capture::part_path(capture.source(), part.number))) {
      add(Ledger::load(totals_path(capture.source(), part.number)), part.files);
    } else {
      open_parts.push_back(part.number);
      open_files.insert(open_files.end(), part.files.begin(), part.files.end());
    }
  }
  for (const capture::TableSchema& table : capture::schema()) {
    if (table.name != "losses")
      std::ranges::move(capture.unlisted_slices(table.name), std::back_inserter(open_files));
  }
  if (!open_files.empty())
    add(open_parts.size() == 1 ? Ledger::load(totals_path(capture.source(), open_parts[0])) : Ledger(),
        open_files);
}

void store_totals(const fs::path& folder, const capture::Part& part, std::optional<int64_t> settled_ns) {
  const bool is_finished = !settled_ns;
  int64_t events = 0;
  for (const capture::Part::File& file : part.files) {
    if (file.table == "counters" && file.rows > 0) return;
    if (std::ranges::count(kEventTables, file.table) > 0) events += file.rows;
  }
  if (events < kFewestEventsStoredOfMember) return;
  capture::Capture own(folder);
  // An import gets its manifest last, and its rows come in no order of time.
  if (capture::is_capture(folder)) {
    own.manifest = capture::Manifest::read(folder);
  } else if (!is_finished) {
    return;
  }
  if (!own.manifest.job && part.number == 0 && is_finished && events <= kMostEventsReadWhole) return;
  // The program is still running, and needs cores too.
  if (!is_finished)
    own.database().execute(
        fmt::format("SET threads = {}", std::clamp(usable_cores() / 2, 1, capture::Database::kMostThreads)));
  capture::Tables losses(own);
  own.attach(part, losses);
  own.publish();

  const fs::path path = totals_path(folder, part.number);
  Ledger ledger = Ledger::load(path);
  ledger.take_in(own, own.attached().at(0).files);
  // The end of the run is not known yet, and a job's manifest has only one member's start.
  if (own.manifest.job || !own.manifest.start_ns) {
    own.manifest.start_ns = INT64_MAX;
    for (const IndexedFile& file : ledger.index.files) {
      if (std::ranges::count(kEventTables, file.table) > 0)
        own.manifest.start_ns = std::min(*own.manifest.start_ns, file.first);
    }
  }
  own.manifest.end_ns = INT64_MAX / 2;
  const Selection all = [&] {
    Narrowing nothing(own, ledger.index);
    for (const char* table : kEventTables) nothing.show(table, [](const IndexedFile&) { return ""; });
    return Selection(own, {});
  }();
  is_finished ? ledger.finish(all) : ledger.advance(all, *settled_ns);
  ledger.save(path);
}

}  // namespace rafter::analysis
