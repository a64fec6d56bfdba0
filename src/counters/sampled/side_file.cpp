#include "counters/sampled/side_file.h"

#include <xxhash.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <fstream>

#include "base/error.h"
#include "base/system.h"

namespace rafter::counters::sampled {
namespace {

constexpr uint64_t kLargestBlock = 16 << 20;
// Keeps sums and differences of times far from overflow.
constexpr int64_t kLatestNs = int64_t{1} << 61;

struct Header {
  uint64_t checksum, size;
};

// A list is its length and then its items.
struct Encoder {
  std::string bytes;

  static bool has_more() { return true; }
  void field(const auto& number) { bytes.append(reinterpret_cast<const char*>(&number), sizeof number); }
  void list(const auto& items) {
    field(static_cast<uint32_t>(items.size()));
    if (!items.empty())
      bytes.append(reinterpret_cast<const char*>(items.data()), items.size() * sizeof items[0]);
  }
};

struct Decoder {
  std::string_view bytes;
  bool complete = true;

  bool has_more() const { return !bytes.empty(); }
  void take(void* into, size_t size) {
    complete &= size <= bytes.size();
    if (!complete || size == 0) return;
    std::memcpy(into, bytes.data(), size);
    bytes.remove_prefix(size);
  }
  void field(auto& number) { take(&number, sizeof number); }
  void list(auto& items) {
    uint32_t size = 0;
    field(size);
    complete &= size <= bytes.size();
    if (complete) items.resize(size);
    take(items.data(), items.size() * sizeof items[0]);
  }
};

void convert(auto& entry, auto& coder) {
  coder.field(entry.type);
  coder.list(entry.gpu);
  coder.list(entry.name);
  coder.list(entry.text);
  coder.field(entry.start_ns);
  coder.field(entry.end_ns);
  coder.field(entry.value);
  if (entry.type != Entry::Type::burst) return;
  coder.list(entry.burst.edges);
  // Earlier releases sampled fewer quantities.
  for (size_t at = 0; at < kQuantities && (at <= kSmActiveNs || coder.has_more()); ++at)
    coder.list(entry.burst.values[at]);
}

bool is_sound(const Burst& burst) {
  const auto fits = [&](const std::vector<float>& values) {
    return (values.empty() || values.size() == burst.size()) &&
           std::ranges::all_of(values, [](float value) { return std::isfinite(value) && value >= 0; });
  };
  return burst.size() > 0 && burst.edges.front() >= 0 && burst.edges.back() < kLatestNs &&
         std::ranges::adjacent_find(burst.edges, std::greater_equal()) == burst.edges.end() &&
         std::ranges::all_of(burst.values, fits);
}

bool is_sound(const Entry& entry) {
  if (entry.type == Entry::Type::burst) return is_sound(entry.burst);
  return entry.start_ns >= 0 && entry.start_ns <= entry.end_ns && entry.end_ns < kLatestNs &&
         std::isfinite(entry.value);
}

}  // namespace

SideFileWriter::SideFileWriter(const fs::path& path) : file_(open_file(path, Access::append)) {
  if (!file_) fail("cannot write {}: {}", path.string(), std::strerror(errno));
}

bool SideFileWriter::write(const Entry& entry) {
  Encoder payload, block;
  convert(entry, payload);
  block.field(Header{XXH3_64bits(payload.bytes.data(), payload.bytes.size()), payload.bytes.size()});
  const std::lock_guard lock(mutex_);
  if (!error_ && !write_all(file_.get(), block.bytes + payload.bytes)) error_ = errno;
  return !error_;
}

int SideFileWriter::error() {
  const std::lock_guard lock(mutex_);
  return error_;
}

bool read_side_file(const fs::path& path, const std::function<void(Entry&)>& visit) {
  std::ifstream file(path, std::ios::binary);
  if (!file) return errno == ENOENT;
  std::string payload;
  for (Header header{}; file.peek() != EOF;) {
    if (!file.read(reinterpret_cast<char*>(&header), sizeof header) || header.size > kLargestBlock)
      return false;
    payload.resize(header.size);
    if (!file.read(payload.data(), std::ssize(payload))) return false;
    if (XXH3_64bits(payload.data(), payload.size()) != header.checksum) return false;
    Entry entry{};
    Decoder decoder{payload};
    convert(entry, decoder);
    if (!decoder.complete || !is_sound(entry)) return false;
    visit(entry);
  }
  return !file.bad();
}

}  // namespace rafter::counters::sampled
