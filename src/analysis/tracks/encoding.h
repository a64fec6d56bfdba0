// The bytes of the timeline's index. Each decoder takes only bytes whose checksum holds.
#pragma once

#include "analysis/tracks/outline.h"

namespace rafter::analysis::tracks {

// Some bytes of a file.
struct Section {
  uint64_t offset = 0;
  uint64_t size = 0;
  uint64_t checksum = 0;
};

// A block's outline, and where the rest of what is kept of it lies.
struct IndexedBlock {
  static constexpr size_t kUses = 0, kNames = 1, kFirstLevel = 2;
  BlockOutline outline;
  std::vector<Section> sections;
};

// Appends the block's sections to `bytes`, which begin at `offset` of their file.
IndexedBlock encode_block(const EventBlock& block, std::string& bytes, uint64_t offset = 0);
Section append_section(std::string_view content, std::string& bytes, uint64_t offset);

std::string encode(std::vector<IndexedBlock>& blocks);
std::string encode(EventBlock& block);

// These throw an Error if the bytes end too soon.
void decode(std::string_view bytes, std::vector<IndexedBlock>& blocks);
void decode(std::string_view bytes, EventBlock& block);
void decode(std::string_view bytes, Level& level);
void decode(std::string_view bytes, NameUses& uses);

// A block's section of names. A wide view wants one name of each of a thousand blocks, so they are looked up
// where they lie.
class StoredNames {
 public:
  explicit StoredNames(std::string_view section);

  std::optional<std::string> find(NameId id) const;
  size_t bytes() const { return plain_.size() + starts_.size() * sizeof(size_t); }

 private:
  std::string plain_;
  std::vector<size_t> starts_;
};

}  // namespace rafter::analysis::tracks
