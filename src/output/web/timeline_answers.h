#pragma once

#include <atomic>
#include <mutex>

#include "output/render/format.h"
#include "output/web/parameters.h"
#include "output/web/tiles.h"

namespace rafter::output::web {

// Answers the questions of one capture's timeline page, as JSON. Any thread may ask, but a method that takes
// a selection uses its database.
class TimelineAnswers {
 public:
  // `earlier` is of the same capture when it was shorter.
  explicit TimelineAnswers(const analysis::Selection& selection, const TimelineAnswers* earlier = nullptr)
      : index_(selection, earlier ? &earlier->index_ : nullptr),
        titles_(title_tracks(selection.database(), index_)) {}

  // Whether answer() takes the question.
  static bool takes(const std::string& question);
  std::string answer(const std::string& question, const Parameters& parameters);
  // One event's card, with its slice and those of the events that it points to.
  std::string event(const analysis::Selection& selection, const Parameters& parameters,
                    const render::TextStyle& style) const;
  // Members of a one-file report's answers.
  std::string for_file(const analysis::Selection& selection, size_t position, size_t most_slices,
                       const render::TextStyle& style);

 private:
  // Null for no text.
  std::shared_ptr<const analysis::tracks::Matches> matches(const std::string& typed);
  const std::vector<Item>& gaps();
  analysis::tracks::Place place_in(const Parameters& parameters) const;

  const TimelineIndex index_;
  const std::vector<TrackTitle> titles_;
  std::mutex matches_mutex_;
  std::shared_ptr<const analysis::tracks::Matches> matches_;
  std::atomic<int64_t> last_tile_ns_ = 0;
  std::mutex gaps_mutex_;
  std::optional<std::vector<Item>> gaps_;
};

}  // namespace rafter::output::web
