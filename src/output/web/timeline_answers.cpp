#include "output/web/timeline_answers.h"

#include <algorithm>
#include <thread>

#include "analysis/spans.h"
#include "analysis/tracks/idle.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "output/web/cards.h"

namespace rafter::output::web {
namespace {

using analysis::tracks::Matches;

// A screen of full rows would otherwise take the browser over 100 ms.
constexpr size_t kSlicesInTile = 12'000;
constexpr size_t kSlicesToSave = 200'000;
constexpr int64_t kMostSteps = 4096;
constexpr size_t kLongestGaps = 20;
// Each card of a large capture takes longer to make, and they differ more.
constexpr size_t kCardsInLargeFile = 5000;

analysis::tracks::Window window_in(const Parameters& parameters, int64_t origin) {
  analysis::tracks::Window window{origin + integer(parameters, "from"), origin + integer(parameters, "to")};
  if (window.to < window.from) fail("a tile cannot end before it starts.");
  if (const std::string lanes = text(parameters, "lanes"); !lanes.empty()) {
    for (const auto& span : analysis::parse_spans({lanes}, "lanes"))
      window.lanes.emplace_back(span.first, span.last);
  }
  return window;
}

std::vector<Item> listed(const std::optional<Item>& item) {
  return item ? std::vector{*item} : std::vector<Item>();
}

}  // namespace

bool TimelineAnswers::takes(const std::string& question) {
  return question == "outline" || question == "gaps" || question == "tile" || question == "events" ||
         question == "neighbour" || question == "search";
}

analysis::tracks::Place TimelineAnswers::place_in(const Parameters& parameters) const {
  return {static_cast<size_t>(std::max<int64_t>(integer(parameters, "lane"), 0)),
          index_.origin + integer(parameters, "at")};
}

std::shared_ptr<const Matches> TimelineAnswers::matches(const std::string& typed) {
  if (trim(typed).empty()) return nullptr;
  const std::scoped_lock lock(matches_mutex_);
  if (!matches_ || matches_->text() != typed) matches_ = std::make_shared<const Matches>(index_, typed);
  return matches_;
}

const std::vector<Item>& TimelineAnswers::gaps() {
  const std::scoped_lock lock(gaps_mutex_);
  // In a long run of equal steps this reads much of the timeline, and so pauses while the user zooms. A lower
  // priority is not enough, since the browser's threads then crowd on the other cores.
  constexpr int64_t kUnpausedNs = 200'000'000, kQuietNs = 200'000'000;
  const auto give_way = [&, start_ns = now_ns()] {
    while (now_ns() - start_ns > kUnpausedNs && now_ns() - last_tile_ns_ < kQuietNs)
      std::this_thread::sleep_for(std::chrono::nanoseconds(kQuietNs / 4));
  };
  if (!gaps_) gaps_ = analysis::tracks::longest_gaps(index_, kLongestGaps, give_way);
  return *gaps_;
}

std::string TimelineAnswers::answer(const std::string& question, const Parameters& parameters) {
  if (question == "outline") return outline(index_, titles_);
  if (question == "gaps") return tile_of(index_, gaps());
  const bool backwards = integer(parameters, "backwards") != 0;
  if (question == "neighbour")
    return tile_of(index_, listed(neighbour(index_, place_in(parameters), backwards)));
  const std::shared_ptr<const Matches> found = matches(text(parameters, "search"));
  if (question == "search") {
    const Matches::Order from{index_.origin + integer(parameters, "time"), place_in(parameters)};
    const Matches::Step step = found ? found->step(from, backwards) : Matches::Step();
    return fmt::format(R"({{"matches":{},"number":{},"found":{}}})", step.matches, step.number,
                       tile_of(index_, listed(step.found)));
  }
  analysis::tracks::Window window = window_in(parameters, index_.origin);
  if (question == "events") return tile(index_, window, kSlicesToSave);
  last_tile_ns_ = now_ns();
  window.resolution =
      (window.to - window.from) / std::clamp<int64_t>(integer(parameters, "steps", 1000), 1, kMostSteps) + 1;
  return tile(index_, window, kSlicesInTile, found.get());
}

std::string TimelineAnswers::event(const analysis::Selection& selection, const Parameters& parameters,
                                   const render::TextStyle& style) const {
  const analysis::tracks::Place place = place_in(parameters);
  std::vector<Item> items = listed(event_at(index_, place));
  if (items.empty() && parameters.contains("near")) items = listed(event_near(index_, place));
  const Cards cards = cards_of(selection, index_, items, style, CardsFor::server);
  items.insert(items.end(), cards.linked.begin(), cards.linked.end());
  return fmt::format(R"({{"cards":{},"tile":{}}})", cards.json, tile_of(index_, items));
}

std::string TimelineAnswers::for_file(const analysis::Selection& selection, size_t position,
                                      size_t most_slices, const render::TextStyle& style) {
  WholeTile whole = whole_tile(index_, most_slices);
  std::vector<Item>& items = whole.single;
  if (!index_.is_small()) {
    std::erase_if(items, [](const Item& item) { return item.slice.kind == analysis::tracks::Kind::idle; });
    std::ranges::stable_sort(items, std::greater(), [](const Item& item) { return item.slice.busy; });
    items.resize(std::min(items.size(), kCardsInLargeFile));
  }
  // The list of the longest gaps leads to each of them, even if it is inside a merged slice.
  for (const Item& gap : gaps()) {
    if (std::ranges::count(items, gap.place(), &Item::place) == 0) items.push_back(gap);
  }
  return fmt::format(R"("outline {0}":{1},"gaps {0}":{2},"tile {0}":{3},"cards {0}":{4})", position,
                     outline(index_, titles_), tile_of(index_, gaps()), whole.json,
                     cards_of(selection, index_, items, style, CardsFor::file).json);
}

}  // namespace rafter::output::web
