#pragma once

#include <cstdint>
#include <optional>

#include "base/files.h"

namespace rafter::capture {

// Marks a capture of `profile --keep`, and says why it was made.
struct KeptNote {
  // The first is the run's own folder, and the others are saved from it.
  static constexpr const char* kLatest = "latest";
  static constexpr const char* kRequest = "request";
  static constexpr const char* kCrash = "crash";
  static constexpr const char* kHang = "hang";
  static constexpr const char* kSlowStep = "slow-step";

  std::string cause;
  // Like "rank 3 exited with status 1".
  std::string reason;
  // That of --hang-after, or 0 if it is unknown.
  int64_t hang_ns = 0;

  static bool is_in(const fs::path& capture);
  // Nothing for any other capture.
  static std::optional<KeptNote> read(const fs::path& capture);
  void write(const fs::path& capture) const;
};

}  // namespace rafter::capture
