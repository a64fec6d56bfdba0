#include "analysis/tracks/block_store.h"

#include <fmt/core.h>

#include <atomic>
#include <cstring>

#include "base/clock.h"
#include "base/error.h"
#include "base/system.h"

namespace rafter::analysis::tracks {
namespace {

constexpr size_t kMostKeptBytes = 96 << 20;
constexpr size_t kMostTextBytes = 16 << 20;

[[noreturn]] void fail_in_scratch() {
  fail("cannot keep the timeline in {}: {}. Set TMPDIR to a folder with room.", temporary_folder().string(),
       std::strerror(errno));
}

}  // namespace

Scratch::Scratch()
    : file(open_unnamed(temporary_folder() /
                        fmt::format("rafter-timeline-{}-{}", own_process_id(), now_ns()))) {
  if (!file) fail_in_scratch();
}

void Scratch::append(std::string_view bytes) {
  while (!bytes.empty()) {
    const int64_t written = write_at(file, bytes.data(), bytes.size(), size);
    if (written <= 0) fail_in_scratch();
    size += written;
    bytes.remove_prefix(written);
  }
}

uint64_t Block::next_id() {
  static std::atomic<uint64_t> next;
  return next++;
}

template <class Value>
std::shared_ptr<const Value> BlockStore::find(Key key) {
  const std::scoped_lock lock(kept_mutex_);
  const auto found = by_key_.find(key);
  if (found == by_key_.end()) return nullptr;
  kept_.splice(kept_.begin(), kept_, found->second);
  return std::static_pointer_cast<const Value>(found->second->value);
}

void BlockStore::add(Kept kept) {
  const std::scoped_lock lock(kept_mutex_);
  if (by_key_.contains(kept.key)) return;
  for (kept_bytes_ += kept.bytes; kept_bytes_ > kMostKeptBytes && !kept_.empty(); kept_.pop_back()) {
    kept_bytes_ -= kept_.back().bytes;
    by_key_.erase(kept_.back().key);
  }
  kept_.push_front(std::move(kept));
  by_key_[kept_.front().key] = kept_.begin();
}

EventBlock BlockStore::read(const TableFile& source, size_t number) {
  std::list<capture::Database> own;
  std::unique_lock lock(databases_mutex_);
  if (!idle_databases_.empty()) own.splice(own.end(), idle_databases_, idle_databases_.begin());
  lock.unlock();
  if (own.empty()) own.emplace_back(1);
  EventBlock block = source.read_block(own.front(), number);
  lock.lock();
  idle_databases_.splice(idle_databases_.end(), own);
  return block;
}

std::shared_ptr<const EventBlock> BlockStore::events(const Block& block, Keep keep) {
  if (block.held) return block.held;
  if (auto known = find<EventBlock>({block.id, kEvents})) return known;
  const auto loaded = std::make_shared<EventBlock>();
  if (block.source) {
    *loaded = read(*block.source, block.number_in_source);
    if (loaded->lanes.size() != block.outline.lanes.size()) {
      fail("{} does not match its table. Delete it, and open the capture again.",
           block.source->index_path().string());
    }
  } else {
    const std::optional<std::string> bytes = read_section(block.scratch->file, block.spilled);
    if (!bytes) fail_in_scratch();
    decode(*bytes, *loaded);
  }
  if (keep == Keep::yes) add({{block.id, kEvents}, loaded, loaded->bytes()});
  return loaded;
}

std::string BlockStore::section(const Block& block, size_t number) {
  const Section& wanted = block.sections.at(number);
  std::optional<std::string> bytes =
      block.scratch ? read_section(block.scratch->file, wanted)
                    : read_section(open_file(block.source->index_path(), Access::read), wanted);
  if (bytes) return std::move(*bytes);
  std::string again;
  const Section made = encode_block(*events(block, Keep::no), again).sections.at(number);
  return again.substr(made.offset, made.size);
}

std::shared_ptr<const Level> BlockStore::level(const Block& block, size_t number, Keep keep) {
  const Key key{block.id, Block::kFirstLevel + number};
  if (auto known = find<Level>(key)) return known;
  const auto loaded = std::make_shared<Level>();
  decode(section(block, key.second), *loaded);
  size_t bytes = sizeof(Kept);
  for (const std::vector<Slice>& lane : *loaded)
    bytes += sizeof(std::vector<Slice>) + lane.size() * sizeof(Slice);
  if (keep == Keep::yes) add({key, loaded, bytes});
  return loaded;
}

NameUses BlockStore::uses(const Block& block) {
  NameUses found{.is_listed = false};
  if (!block.held) decode(section(block, Block::kUses), found);
  return found;
}

bool BlockStore::has_events(const Block& block) {
  return block.held || find<EventBlock>({block.id, kEvents});
}

std::string BlockStore::text(const Block& block, NameId name) {
  const auto among = [&](const Names& names) {
    const std::string* found = text_among(names, name);
    return found ? std::optional(*found) : std::nullopt;
  };
  if (block.held) return among(block.held->names).value_or("");
  if (const auto loaded = find<EventBlock>({block.id, kEvents})) return among(loaded->names).value_or("");
  if (const std::scoped_lock lock(kept_mutex_); texts_.contains(name)) return texts_[name];

  std::shared_ptr<const StoredNames> names = find<StoredNames>({block.id, Block::kNames});
  if (!names) {
    names = std::make_shared<const StoredNames>(section(block, Block::kNames));
    add({{block.id, Block::kNames}, names, sizeof(Kept) + names->bytes()});
  }
  std::optional<std::string> found = names->find(name);
  if (!found) return among(events(block)->names).value_or("");
  const std::scoped_lock lock(kept_mutex_);
  if ((text_bytes_ += sizeof(Name) + found->size()) > kMostTextBytes) {
    texts_.clear();
    text_bytes_ = 0;
  }
  return texts_[name] = *found;
}

}  // namespace rafter::analysis::tracks
