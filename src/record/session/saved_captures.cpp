#include "record/session/saved_captures.h"

#include <unistd.h>

#include <algorithm>
#include <map>
#include <random>

#include "analysis/ranks/finish_part.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/terminal.h"
#include "base/text.h"
#include "capture/schema/manifest.h"
#include "capture/segments/native.h"
#include "record/session/folders.h"

namespace rafter::record {
namespace {

constexpr size_t kLatestSavesKept = 3;
// A recorder looks for requests several times a second, and a thousand of them about once.
constexpr int64_t kAnswerPatienceNs = 20'000'000'000;
constexpr int64_t kTablesPatienceNs = 300'000'000'000;

std::optional<int64_t> number_of_saved(const std::string& name) {
  return parse_integer(name.substr(0, name.find('-')));
}

fs::path hidden_name(const fs::path& run) {
  return saved_folder(run) / fmt::format(".{:08x}{}", std::random_device()(), ::getpid());
}

// It is renamed first, so that nobody opens half of it and its writers cannot keep it from emptying.
void remove_saved(const fs::path& run, const std::string& name) {
  const fs::path hidden = hidden_name(run);
  std::error_code another_was_first;
  fs::rename(saved_folder(run) / name, hidden, another_was_first);
  fs::remove_all(hidden, another_was_first);
}

void remove_surplus(const fs::path& run, const std::string& cause) {
  std::map<int64_t, std::string> by_number;
  for (const std::string& name : list_saved(run)) {
    if (cause_of_saved(name) == cause) by_number[*number_of_saved(name)] = name;
  }
  for (; by_number.size() > 1 + kLatestSavesKept; by_number.erase(std::next(by_number.begin())))
    remove_saved(run, std::next(by_number.begin())->second);
}

// The parts whose recorders have yet to finish.
std::vector<int> parts_being_kept(const fs::path& run) {
  std::vector<int> parts = capture::list_parts(run);
  std::erase_if(parts, [&](int part) { return !fs::exists(capture::segments_path(run, part)); });
  return parts;
}

}  // namespace

fs::path saved_folder(const fs::path& run) { return run / "saved"; }

std::set<std::string> list_saved(const fs::path& run) {
  std::set<std::string> names;
  std::error_code absent;
  for (fs::directory_iterator entry(saved_folder(run), absent); !absent && entry != fs::end(entry);
       entry.increment(absent)) {
    std::string name = entry->path().filename();
    if (number_of_saved(name) && name.find('-') != std::string::npos) names.insert(std::move(name));
  }
  return names;
}

std::string cause_of_saved(const std::string& name) { return name.substr(name.find('-') + 1); }

std::optional<fs::path> request_save(const fs::path& run, const capture::KeptNote& note) {
  int64_t last = 0;
  for (const std::string& name : list_saved(run)) last = std::max(last, *number_of_saved(name));
  // It gets its name only once it is a capture.
  const fs::path draft = hidden_name(run);
  const fs::path saved = saved_folder(run) / fmt::format("{}-{}", last + 1, note.cause);
  capture::Manifest manifest = capture::Manifest::read(run);
  manifest.created = capture::Manifest::create().created;
  manifest.start_ns = manifest.end_ns = manifest.exit_status = std::nullopt;
  capture::create_capture_folder(draft);
  manifest.write(draft);
  note.write(draft);
  std::error_code taken;
  fs::rename(draft, saved, taken);
  if (taken) {
    fs::remove_all(draft, taken);
    return std::nullopt;
  }
  if (note.cause != capture::KeptNote::kRequest) remove_surplus(run, note.cause);
  return saved;
}

SavedCaptureGuard::SavedCaptureGuard(const fs::path& saved) : saved_(saved), was_there_(!is_removed()) {}

SavedCaptureGuard::~SavedCaptureGuard() {
  std::error_code left_to_other_writers;
  if (was_there_ && is_removed()) fs::remove_all(saved_, left_to_other_writers);
}

void finish_saved_part(const fs::path& capture, int part) {
  const SavedCaptureGuard guard(capture);
  capture::Manifest manifest = capture::Manifest::read(capture);
  capture::PartWriter writer(capture, part);
  capture::segments::PartContents contents = capture::segments::read_segments(capture, part, writer);
  if (guard.is_removed()) return;
  manifest.devices = std::move(contents.devices);
  if (part == 0) manifest.write(capture);
  const bool has_ranks = !contents.ranks.empty();
  analysis::finish_part(capture, writer, std::move(contents.ranks), has_ranks);
  release_segments(capture, part);
}

fs::path save_now(const fs::path& run) {
  const std::optional<capture::KeptNote> note = capture::KeptNote::read(run);
  if (!note || note->cause != capture::KeptNote::kLatest)
    fail("{} is not the folder of a `rafter profile --keep`.", run.string());
  std::vector<int> parts = parts_being_kept(run);
  const capture::Manifest manifest = capture::Manifest::read(run);
  const auto is_running = [&](int part) { return capture::segments::recorder_is_running(run, part); };
  // Some shared file systems do not show other hosts' locks.
  const bool is_local = !manifest.job && manifest.host == capture::host_name();
  const auto has_ended = [&] {
    fail("the program has ended, and {0} has its last stretch: rafter analyze {0}", shell_join({run}));
  };
  if (parts.empty() || (is_local && std::ranges::none_of(parts, is_running))) has_ended();

  std::optional<fs::path> saved;
  for (int attempt = 0; !saved && attempt < 100; ++attempt)
    saved = request_save(run, {capture::KeptNote::kRequest, "`rafter save` asked for it", note->hang_ns});
  if (!saved) fail("cannot make a folder in {}.", saved_folder(run).string());
  for (const int64_t start = now_ns(); !parts.empty(); ::usleep(20'000)) {
    const int64_t waited_ns = now_ns() - start;
    std::erase_if(parts, [&](int part) {
      // In this order, since a part gets its tables before its segments go.
      const bool may_answer = fs::exists(capture::segments_path(run, part)) && waited_ns < kAnswerPatienceNs;
      const bool has_segments = fs::exists(capture::segments_path(*saved, part));
      return fs::exists(capture::part_path(*saved, part)) ||
             (has_segments ? waited_ns > kTablesPatienceNs : !may_answer);
    });
  }
  if (!fs::exists(*saved / "parts") && !fs::exists(*saved / "segments")) {
    fs::remove_all(*saved);
    if (parts_being_kept(run).empty()) has_ended();
    fail("no recorder answered. What was kept when they stopped opens with: rafter analyze {}",
         shell_join({run}));
  }
  return *saved;
}

}  // namespace rafter::record
