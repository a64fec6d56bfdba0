#include "capture/segments/segment.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/system.h"
#include "base/text.h"
#include "protocol/checksum.h"
#include "protocol/packing.h"

namespace rafter::capture::segments {
namespace {

constexpr size_t kLargestBlock = sizeof(protocol::BlockHeader) + protocol::kChunkBytes;
// Small enough to stay in the processor's cache between the read and the visit.
constexpr size_t kReadBytes = 4 * kLargestBlock;

// N.seg, then each N-K.seg in order, and then N.end.
std::vector<fs::path> files_of_segment(const fs::path& path) {
  const std::string prefix = path.stem().string() + "-";
  std::map<int64_t, fs::path> later;
  std::error_code gone;
  for (const auto& entry : fs::directory_iterator(path.parent_path(), gone)) {
    const std::string stem = entry.path().stem().string();
    if (!stem.starts_with(prefix) || entry.path().extension() != protocol::kSegmentExtension) continue;
    if (const auto number = parse_integer(stem.substr(prefix.size()))) later[*number] = entry.path();
  }
  std::vector<fs::path> files{fs::path(path).replace_extension(protocol::kSegmentExtension)};
  for (const auto& [number, file] : later) files.push_back(file);
  files.push_back(fs::path(path).replace_extension(protocol::kOverflowExtension));
  return files;
}

}  // namespace

size_t visit_blocks(std::string_view bytes, bool verify, const std::function<void(const Block&)>& visit) {
  char room[protocol::Packing::kRoom];
  size_t at = 0;
  for (protocol::BlockHeader header; at + sizeof header <= bytes.size(); at += sizeof header + header.size) {
    std::memcpy(&header, &bytes[at], sizeof header);
    const std::string_view payload = bytes.substr(at + sizeof header, header.size);
    if (header.magic != protocol::kBlockMagic || payload.size() < header.size) break;
    if (verify && header.checksum != protocol::checksum(header, payload.data())) break;
    const uint64_t end = at + sizeof header + header.size;
    if (header.type != protocol::BlockType::packed) {
      visit({header.type, header.thread_id, payload, end});
      continue;
    }
    const std::string_view records = protocol::Packing::unpack(payload, room);
    if (records.empty()) break;
    visit({protocol::BlockType::records, header.thread_id, records, end});
  }
  return at;
}

Segment::Segment(const fs::path& path) : path_(path), buffer_(kReadBytes) { grow(true); }

void Segment::grow(bool is_whole) {
  for (const fs::path& each : is_whole ? files_of_segment(path_) : std::vector<fs::path>()) {
    if (std::ranges::count(files_, each, &File::path) > 0) continue;
    Descriptor file = open_file(each, Access::read);
    if (!file && errno != ENOENT) fail("cannot read {}: {}", path_.string(), std::strerror(errno));
    if (file) files_.push_back({each, std::move(file)});
  }
  for (File& file : files_) file.size = std::max(size_of_file(file.descriptor), file.readable);
}

void Segment::end_here() {
  for (File& file : files_) file.size = file.readable;
}

size_t Segment::read(const File& file, uint64_t offset, uint64_t end, bool verify,
                     const std::function<void(const Block&)>& visit) const {
  const int64_t count =
      read_at(file.descriptor, buffer_.data(), std::min<uint64_t>(kReadBytes, end - offset), offset);
  if (count < 0) fail("cannot read {}: {}", path_.string(), std::strerror(errno));
  return visit_blocks({buffer_.data(), static_cast<size_t>(count)}, verify, visit);
}

bool Segment::read_more(bool is_whole, const std::function<void(const Block&)>& visit) {
  for (; current_ < files_.size(); ++current_) {
    File& file = files_[current_];
    const size_t visited = read(file, file.readable, file.size, true, [&](Block block) {
      block.end += position_;
      visit(block);
    });
    file.readable += visited;
    position_ += visited;
    if (visited > 0) return true;
    if (!is_whole) break;
  }
  return false;
}

void Segment::read_again(uint64_t from, uint64_t to, const std::function<void(const Block&)>& visit) const {
  uint64_t start = 0;
  for (const File& file : files_) {
    for (const uint64_t end = std::min(to, start + file.readable); from < end;) {
      const size_t visited = read(file, from - start, end - start, false, visit);
      if (visited == 0) fail("{} changed while it was being read.", file.path.string());
      from += visited;
    }
    start += file.readable;
  }
}

uint64_t Segment::size() const {
  uint64_t bytes = 0;
  for (const File& file : files_) bytes += file.size;
  return bytes;
}

}  // namespace rafter::capture::segments
