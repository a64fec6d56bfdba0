#include "import/open/open_capture.h"

#include <algorithm>
#include <set>
#include <thread>

#include "base/clock.h"
#include "base/error.h"
#include "base/system.h"
#include "base/text.h"
#include "capture/segments/absences.h"
#include "capture/segments/native.h"
#include "capture/segments/rank_endings.h"
#include "capture/segments/tail.h"
#include "import/formats/formats.h"
#include "import/open/nodes.h"
#include "protocol/job.h"

namespace rafter::import {
namespace {

class PartsReader {
 public:
  PartsReader(capture::Capture& capture, const Scope& scope, capture::Tables& losses)
      : capture_(capture), folder_(capture.source()), scope_(scope), losses_(losses) {}

  // False if some segments became tables while they were being read, so that rows may have been missed.
  bool read() {
    capture_.manifest = capture::Manifest::read(folder_);
    const std::vector<int> parts = capture::segments::expected_parts(folder_);
    // All the recorders of a job answer at once.
    for (const int part : parts) {
      if (capture::segments::request_tail(folder_, part)) asked_.insert(part);
    }
    if (!std::ranges::all_of(parts, [&](int part) { return read_part(part); })) return false;
    account_for_ranks();
    capture::segments::report_unrecorded_processes(folder_, losses_);
    return true;
  }

 private:
  bool is_wanted(const capture::RankEnding& entry) const {
    return protocol::lists_rank(scope_.ranks.c_str(), entry.rank) && scope_.has_node(entry.host);
  }

  bool read_part(int number) {
    const auto is_finished = [&] { return fs::exists(capture::part_path(folder_, number)); };
    if (asked_.contains(number) && read_tail(number)) return true;
    // A detached recorder finishes a moment after its program, which is when people open the capture.
    while (scope_.waits_for_recorder && !is_finished() && now_ns() < patience_ends_ns_ &&
           capture::segments::recorder_is_running(folder_, number))
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    if (!is_finished() && fs::exists(capture::segments_path(folder_, number))) {
      read_segments(number);
      return !is_finished();
    }
    if (is_finished()) {
      attach(number);
    } else if (number > 0) {
      const std::string reason = capture::part_path(folder_, number).string() +
                                 " is missing, so the processes of that part are left out";
      losses_.add(capture::Loss{.kind = "damaged-file", .reason = reason});
    } else if (!capture_.manifest.job) {
      fail("{} is missing, so the capture's tables cannot be checked. Copy the whole folder.",
           capture::part_path(folder_, number).string());
    }
    return true;
  }

  bool read_tail(int number) {
    std::optional<capture::Part> part = capture::segments::await_tail(folder_, number, capture_);
    if (!part) return false;
    capture_.attach(*part, losses_);
    add_unfinished({number, {}, std::move(part->ranks)});
    return true;
  }

  void read_segments(int number) {
    capture::Part part{number};
    try {
      part.ranks = capture::segments::read_segments(folder_, number, capture_).ranks;
    } catch (const Error&) {
      if (!fs::exists(capture::part_path(folder_, number))) throw;
    }
    add_unfinished(std::move(part));
  }

  void add_unfinished(capture::Part part) {
    const std::optional<capture::Job>& job = capture_.manifest.job;
    if (part.ranks.empty() && job && !job->wraps_launcher && part.number < job->members)
      part.ranks.push_back({part.number, job->members, capture::RankEnding::State::unfinished});
    parts_.push_back(std::move(part));
  }

  void attach(int number) {
    try {
      capture::Part part = capture::Part::read(folder_, number);
      if (part.ranks.empty() ||
          std::ranges::any_of(part.ranks, [&](const auto& entry) { return is_wanted(entry); }))
        capture_.attach(part, losses_);
      parts_.push_back({number, {}, std::move(part.ranks)});
    } catch (const Error& error) {
      // One rank's damage must not hide the others.
      if (number == 0 && !capture_.manifest.job) throw;
      losses_.add(capture::Loss{.kind = "damaged-file", .reason = error.what()});
    }
  }

  void account_for_ranks() {
    capture::Manifest& manifest = capture_.manifest;
    std::vector<capture::RankEnding>& endings = capture_.ranks =
        capture::segments::rank_endings(manifest, parts_);
    // The manifest tells only of the member that wrote it.
    for (const capture::RankEnding& entry : endings) {
      if (!manifest.job || entry.end_ns == 0) continue;
      manifest.start_ns = std::min(manifest.start_ns.value_or(INT64_MAX), entry.start_ns);
      manifest.end_ns = std::max(manifest.end_ns.value_or(0), entry.end_ns);
    }
    const capture::RankEnding* failed = capture::segments::first_to_fail(endings);
    if (manifest.job && failed && failed->exit_status) manifest.exit_status = failed->exit_status;
    std::erase_if(endings, [&](const capture::RankEnding& entry) { return !is_wanted(entry); });
    if (scope_.reports_lost_ranks) capture::segments::report_lost_ranks(endings, losses_);
  }

  capture::Capture& capture_;
  const fs::path& folder_;
  const Scope& scope_;
  capture::Tables& losses_;
  std::vector<capture::Part> parts_;
  std::set<int> asked_;
  const int64_t patience_ends_ns_ = now_ns() + 1'000'000'000;
};

// False if it must be read again.
bool fill(capture::Capture& capture, const Scope& scope) {
  const fs::path& source = capture.source();
  capture::Tables tables(capture);
  if (capture::is_capture(source)) {
    if (!PartsReader(capture, scope, tables).read()) return false;
  } else if (const auto nodes = scope.nodes ? node_folders(source, scope) : rank_folders(source);
             !nodes.empty()) {
    read_nodes(nodes, capture);
  } else {
    importer_for(source).read(source, tables);
  }
  tables.flush();
  return true;
}

void check_choice(capture::Capture& capture, const Scope& scope) {
  const auto has = [&](const std::string& condition) {
    return !capture.database().query("SELECT 1 FROM processes WHERE " + condition + " LIMIT 1").rows.empty();
  };
  for (const std::string& node : scope.nodes.value_or(Words())) {
    if (scope.ranks.empty() && !has("host = " + capture::quote(node)))
      fail("--nodes: {} has no node '{}'. --list-nodes shows them.", capture.source().string(), node);
  }
  if (!scope.ranks.empty() && !has("true")) {
    fail("--ranks: no rank of {} that is in {} recorded anything. The report without --ranks lists them.",
         capture.source().string(), scope.ranks);
  }
  for (const std::string& item : scope.ranks.empty() || scope.nodes ? Words() : split(scope.ranks, ',')) {
    const auto is_listed = [&](const capture::RankEnding& entry) {
      return protocol::lists_rank(item.c_str(), entry.rank);
    };
    if (std::ranges::none_of(capture.ranks, is_listed) && !has(Scope{item}.condition()))
      fail("--ranks: {} has no rank {}. The report without --ranks lists them.", capture.source().string(),
           item);
  }
}

}  // namespace

std::unique_ptr<capture::Capture> open_capture(const fs::path& source, const Scope& scope) {
  using Detail = capture::Capture::Detail;
  const std::string condition = scope.condition();
  auto capture = std::make_unique<capture::Capture>(source);
  if (!scope.detail.empty()) capture->detail = scope.detail == "events" ? Detail::events : Detail::summaries;
  if (!fill(*capture, scope)) return open_capture(source, scope);
  // DuckDB has an allocator of its own, and cannot use what the readers have freed.
  release_freed_memory();
  capture->publish(condition);
  check_choice(*capture, scope);
  return capture;
}

}  // namespace rafter::import
