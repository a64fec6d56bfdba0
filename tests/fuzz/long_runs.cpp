#include "analysis/tracks/encoding.h"
#include "capture/schema/kept_note.h"
#include "capture/segments/tail.h"
#include "targets.h"

namespace rafter::fuzz {
namespace {

class IgnoredRows : public capture::Sink {
 public:
  void write(const capture::Batch& /*batch*/) override {}
};

template <class Value>
void decode_as(std::string_view bytes) {
  Value value;
  analysis::tracks::decode(bytes, value);
}

void find_name(std::string_view bytes) { analysis::tracks::StoredNames(bytes).find(0); }

}  // namespace

void read_tail(std::string_view input) {
  IgnoredRows rows;
  capture::segments::read_tail_rows(input, rows);
}

void read_timeline_index(std::string_view input) {
  using namespace analysis::tracks;
  constexpr void (*kDecoders[])(std::string_view) = {decode_as<std::vector<IndexedBlock>>, decode_as<Level>,
                                                     decode_as<NameUses>, find_name};
  if (!input.empty()) kDecoders[(input[0] & 0xff) % std::size(kDecoders)](input.substr(1));
}

void read_kept_note(std::string_view input) {
  const fs::path& folder = scratch();
  write_file(folder / "kept.txt", input);
  require(capture::KeptNote::read(folder).has_value(), "a note that is there is read");
}

}  // namespace rafter::fuzz
