#include "analysis/tracks/encoding.h"

#include <zlib.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <unordered_set>
#include <utility>

#include "base/error.h"
#include "base/varint.h"

namespace rafter::analysis::tracks {
namespace {

constexpr size_t kMostListedUses = 4096;

// Each type's fields are listed once below, for both of these. A
// name takes its whole id only the first time.
class FieldWriter {
 public:
  template <class Number>
  void number(Number& value, int64_t base = 0) {
    append_varint(bytes, static_cast<int64_t>(static_cast<uint64_t>(value) - static_cast<uint64_t>(base)));
  }
  void raw(void* data, size_t size) { bytes.append(static_cast<const char*>(data), size); }
  void name(NameId& id) {
    const auto [known, is_new] = names_.try_emplace(id, names_.size());
    number(known->second);
    if (is_new) raw(&id, sizeof id);
  }
  void size_of(auto& items) {
    size_t size = items.size();
    number(size);
  }

  std::string bytes;

 private:
  std::unordered_map<NameId, size_t> names_;
};

class FieldReader {
 public:
  explicit FieldReader(std::string_view bytes) : rest_(bytes) {}

  template <class Number>
  void number(Number& value, int64_t base = 0) {
    const std::optional<int64_t> change = take_varint(rest_);
    if (!change) need(SIZE_MAX);
    value = static_cast<Number>(static_cast<uint64_t>(*change) + static_cast<uint64_t>(base));
  }
  void raw(void* data, size_t size) {
    need(size);
    if (size > 0) std::memcpy(data, rest_.data(), size);
    rest_.remove_prefix(size);
  }
  void name(NameId& id) {
    size_t position = 0;
    number(position);
    if (position >= names_.size()) raw(&names_.emplace_back(), sizeof id);
    id = names_[std::min(position, names_.size() - 1)];
  }
  void size_of(auto& items) {
    size_t size = 0;
    number(size);
    need(size);
    items.resize(size);
  }
  // As size_of() and raw() would give it.
  std::string_view text() {
    size_t size = 0;
    number(size);
    need(size);
    return std::exchange(rest_, rest_.substr(size)).substr(0, size);
  }
  size_t bytes_left() const { return rest_.size(); }

 private:
  void need(size_t size) const {
    if (size > rest_.size()) fail("the timeline's index is damaged.");
  }

  std::string_view rest_;
  std::vector<NameId> names_;
};

void fields(auto& io, TrackKey& key) {
  io.number(key.section);
  for (int64_t* id : {&key.device, &key.process, &key.place}) io.number(*id);
  io.number(key.kind);
  io.name(key.counter);
}

void fields(auto& io, Slice& slice, int64_t before, bool is_counter) {
  io.number(slice.start, before);
  io.number(slice.end, slice.start);
  io.number(slice.count);
  io.number(slice.busy, slice.count == 1 ? slice.length() : 0);
  io.number(slice.at, slice.start);
  io.number(slice.named_ns, slice.count == 1 ? slice.length() : 0);
  io.name(slice.name);
  io.number(slice.kind);
  if (!is_counter) return;
  for (double* value : {&slice.least, &slice.greatest, &slice.last}) io.raw(value, sizeof *value);
  io.number(slice.until, slice.end);
}

void fields(auto& io, Level& level) {
  io.size_of(level);
  for (std::vector<Slice>& lane : level) {
    io.size_of(lane);
    bool has_values = std::ranges::any_of(
        lane, [](const Slice& slice) { return slice.until != 0 || slice.least != 0 || slice.greatest != 0; });
    io.number(has_values);
    int64_t before = 0;
    for (Slice& slice : lane) {
      fields(io, slice, before, has_values);
      before = slice.end;
    }
  }
}

void fields(auto& io, NameUses& uses) {
  io.number(uses.is_listed);
  for (size_t at = 0; at < uses.cuts.size(); ++at) io.number(uses.cuts[at], at ? uses.cuts[at - 1] : 0);
  io.size_of(uses.uses);
  for (NameUses::Use& use : uses.uses) {
    io.number(use.lane);
    io.name(use.name);
    io.number(use.count);
    io.number(use.parts);
  }
}

void fields(auto& io, Names& names) {
  io.size_of(names);
  for (Name& name : names) {
    io.raw(&name.id, sizeof name.id);
    io.size_of(name.text);
    io.raw(name.text.data(), name.text.size());
  }
}

void fields(auto& io, std::vector<IndexedBlock>& blocks) {
  io.size_of(blocks);
  for (auto& [outline, sections] : blocks) {
    io.size_of(outline.lanes);
    for (LaneOutline& lane : outline.lanes) {
      fields(io, lane.track);
      io.number(lane.count);
      io.number(lane.longest_gap);
      fields(io, lane.first, 0, lane.track.is_counter());
      fields(io, lane.last, lane.first.start, lane.track.is_counter());
      if (lane.count > 2) fields(io, lane.inner, lane.first.start, lane.track.is_counter());
    }
    io.size_of(outline.resolutions);
    for (int64_t& resolution : outline.resolutions) io.number(resolution);
    io.number(outline.untimed);
    io.number(outline.crowded_out);
    io.size_of(sections);
    for (Section& section : sections) io.raw(&section, sizeof section);
  }
}

// Only for this process's own scratch file, so the layout in memory will do.
void fields(auto& io, EventBlock& block) {
  io.size_of(block.lanes);
  for (Lane& lane : block.lanes) {
    fields(io, lane.track);
    io.size_of(lane.events);
    io.raw(lane.events.data(), lane.events.size() * sizeof(Event));
    io.size_of(lane.readings);
    io.raw(lane.readings.data(), lane.readings.size() * sizeof(Reading));
  }
  fields(io, block.names);
}

std::string bytes_of(auto& value) {
  FieldWriter writer;
  fields(writer, value);
  return std::move(writer.bytes);
}

void read_fields(std::string_view bytes, auto& value) {
  FieldReader reader(bytes);
  fields(reader, value);
}

// The names of kernels are long and alike.
std::string deflated(const std::string& bytes) {
  const uint64_t whole = bytes.size();
  uLongf size = compressBound(whole);
  std::string packed(sizeof whole + size, '\0');
  std::memcpy(packed.data(), &whole, sizeof whole);
  if (compress2(reinterpret_cast<Bytef*>(packed.data() + sizeof whole), &size,
                reinterpret_cast<const Bytef*>(bytes.data()), whole, Z_BEST_SPEED) != Z_OK)
    fail("there is no memory to compress the timeline's index.");
  packed.resize(sizeof whole + size);
  return packed;
}

// With very many names, only those that a slice of the index has.
Names names_in(const EventBlock& block, const BlockOutline& outline, const std::vector<Level>& levels,
               bool all) {
  if (all) return block.names;
  std::unordered_set<NameId> used;
  for (const LaneOutline& lane : outline.lanes)
    used.insert({lane.first.name, lane.last.name, lane.inner.name});
  for (const std::vector<Slice>& lane : levels.front()) {
    for (const Slice& slice : lane) used.insert(slice.name);
  }
  Names names;
  std::ranges::copy_if(block.names, std::back_inserter(names),
                       [&](const Name& name) { return used.contains(name.id); });
  return names;
}

}  // namespace

Section append_section(std::string_view content, std::string& bytes, uint64_t offset) {
  const Section section{offset + bytes.size(), content.size(), id_of(content)};
  bytes += content;
  return section;
}

IndexedBlock encode_block(const EventBlock& block, std::string& bytes, uint64_t offset) {
  IndexedBlock indexed{outline_of(block)};
  std::vector<Level> levels = levels_of(block, indexed.outline.resolutions);
  NameUses uses = uses_of(block, kMostListedUses);
  Names names = names_in(block, indexed.outline, levels, uses.is_listed);
  indexed.sections.push_back(append_section(bytes_of(uses), bytes, offset));
  indexed.sections.push_back(append_section(deflated(bytes_of(names)), bytes, offset));
  for (Level& level : levels) indexed.sections.push_back(append_section(bytes_of(level), bytes, offset));
  return indexed;
}

std::string encode(std::vector<IndexedBlock>& blocks) { return bytes_of(blocks); }
std::string encode(EventBlock& block) { return bytes_of(block); }

void decode(std::string_view bytes, std::vector<IndexedBlock>& blocks) { read_fields(bytes, blocks); }
void decode(std::string_view bytes, EventBlock& block) { read_fields(bytes, block); }
void decode(std::string_view bytes, Level& level) { read_fields(bytes, level); }
void decode(std::string_view bytes, NameUses& uses) { read_fields(bytes, uses); }

StoredNames::StoredNames(std::string_view section) {
  constexpr uint64_t kBestRatio = 1100;
  uint64_t whole = 0;
  FieldReader(section).raw(&whole, sizeof whole);
  section.remove_prefix(sizeof whole);
  plain_.resize(std::min(whole, kBestRatio * section.size()));
  uLongf size = plain_.size();
  if (uncompress(reinterpret_cast<Bytef*>(plain_.data()), &size,
                 reinterpret_cast<const Bytef*>(section.data()), section.size()) != Z_OK)
    plain_.clear();
  FieldReader reader(plain_);
  reader.size_of(starts_);
  for (size_t& start : starts_) {
    start = plain_.size() - reader.bytes_left();
    NameId id = 0;
    reader.raw(&id, sizeof id);
    reader.text();
  }
}

std::optional<std::string> StoredNames::find(NameId id) const {
  const auto id_at = [&](size_t start) {
    NameId stored = 0;
    std::memcpy(&stored, plain_.data() + start, sizeof stored);
    return stored;
  };
  const auto found = std::ranges::lower_bound(starts_, id, {}, id_at);
  if (found == starts_.end() || id_at(*found) != id) return std::nullopt;
  return std::string(FieldReader(std::string_view(plain_).substr(*found + sizeof id)).text());
}

}  // namespace rafter::analysis::tracks
