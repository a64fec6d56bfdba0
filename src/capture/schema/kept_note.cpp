#include "capture/schema/kept_note.h"

#include "base/text.h"

namespace rafter::capture {
namespace {

constexpr const char* kKeptNoteFile = "kept.txt";
constexpr size_t kLongestKeptNote = 1024;

}  // namespace

bool KeptNote::is_in(const fs::path& capture) {
  std::error_code absent;
  return fs::is_regular_file(capture / kKeptNoteFile, absent);
}

std::optional<KeptNote> KeptNote::read(const fs::path& capture) {
  if (!is_in(capture)) return std::nullopt;
  std::vector<std::string> lines =
      split(valid_utf8(read_file(capture / kKeptNoteFile, kLongestKeptNote)), '\n');
  lines.resize(3);
  return KeptNote{lines[0], lines[1], parse_integer(lines[2]).value_or(0)};
}

void KeptNote::write(const fs::path& capture) const {
  write_file(capture / kKeptNoteFile, cause + "\n" + reason + "\n" + std::to_string(hang_ns) + "\n");
}

}  // namespace rafter::capture
