// The captures that `profile --keep` saves, in RUN/saved/NUMBER-CAUSE. Making that folder is the request:
// every recorder of the run, on any host, then adds its part to it.
#pragma once

#include <optional>
#include <set>

#include "capture/schema/kept_note.h"

namespace rafter::record {

fs::path saved_folder(const fs::path& run);

// The names of the folders.
std::set<std::string> list_saved(const fs::path& run);
std::string cause_of_saved(const std::string& name);

// Nothing if another recorder has just asked for the same cause. Of each cause other than a request, this
// leaves only the first capture and the latest few. Throws an Error.
std::optional<fs::path> request_save(const fs::path& run, const capture::KeptNote& note);

// Held while writing to a saved capture, which any recorder may remove at any time. Writing on would bring
// its folder back with a few files in it, so the guard removes those.
class SavedCaptureGuard {
 public:
  explicit SavedCaptureGuard(const fs::path& saved);
  SavedCaptureGuard(const SavedCaptureGuard&) = delete;
  ~SavedCaptureGuard();

  bool is_removed() const { return !capture::KeptNote::is_in(saved_); }

 private:
  fs::path saved_;
  bool was_there_;
};

// Turns a part's segments into tables.
void finish_saved_part(const fs::path& capture, int part);

// `rafter save`. Returns the capture once it is whole. Throws an Error.
fs::path save_now(const fs::path& run);

}  // namespace rafter::record
