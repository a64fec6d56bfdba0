#include "analysis/tracks/index_file.h"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/tracks/event_reader.h"
#include "base/error.h"
#include "base/system.h"
#include "capture/store/parquet_path.h"

namespace rafter::analysis::tracks {
namespace {

// A smaller file is read about as fast as its index would be.
constexpr int64_t kFewestIndexedRows = 4096;

// It ends the file, after the blocks' sections and the list of the blocks.
struct Footer {
  static constexpr uint64_t kFormat = 0x3130454e494c4d54;
  Section blocks;
  int64_t rows;
  int64_t bytes;
  uint64_t format = kFormat;
};

}  // namespace

EventBlock TableFile::read_block(capture::Database& database, size_t number) const {
  const auto first_row = static_cast<int64_t>(number) * kRowsInBlock;
  const std::string rows = fmt::format(
      "(FROM read_parquet({}, hive_partitioning = false, file_row_number = true) WHERE {})",
      capture::quote(capture::literal_pattern(capture / file.table / file.name)),
      blocks() == 1
          ? "true"
          : fmt::format("file_row_number BETWEEN {} AND {}", first_row, first_row + kRowsInBlock - 1));
  EventBlock block;
  BlockPacker packer(SIZE_MAX, [&](EventBlock whole) { block = std::move(whole); });
  read_events(database, file.table, rows, packer);
  packer.flush();
  return block;
}

fs::path TableFile::index_path() const {
  return capture / "timeline" / fmt::format("{}-{}.index", file.table, fs::path(file.name).stem().string());
}

std::optional<std::string> read_section(const Descriptor& file, const Section& section) {
  constexpr uint64_t kLargest = uint64_t{1} << 30;
  if (!file || section.size > kLargest) return std::nullopt;
  std::string bytes(section.size, '\0');
  if (read_at(file, bytes.data(), bytes.size(), section.offset) != std::ssize(bytes) ||
      id_of(bytes) != section.checksum)
    return std::nullopt;
  return bytes;
}

std::vector<IndexedBlock> TableFile::read_index() const {
  const Descriptor index = open_file(index_path(), Access::read);
  const uint64_t size = index ? size_of_file(index) : 0;
  Footer footer{};
  if (size < sizeof footer ||
      read_at(index, reinterpret_cast<char*>(&footer), sizeof footer, size - sizeof footer) !=
          sizeof footer ||
      footer.format != Footer::kFormat || footer.rows != file.rows || footer.bytes != file.bytes ||
      footer.blocks.size > size)
    return {};
  std::vector<IndexedBlock> all;
  if (const std::optional<std::string> bytes = read_section(index, footer.blocks)) decode(*bytes, all);
  if (all.size() != blocks()) all.clear();
  return all;
}

bool needs_index(const capture::Part& part) {
  int64_t events = 0;
  for (const capture::Part::File& file : part.files)
    if (std::ranges::count(kIndexedTables, file.table) > 0) events += file.rows;
  return part.number > 0 || events > kMostEventsInOneBlock;
}

void store_timeline_index(const fs::path& capture, const capture::Part& part, bool is_one_of_many) {
  std::optional<capture::Database> database;
  for (const capture::Part::File& file : part.files) {
    // Reading a small file takes no time, but a long run has thousands.
    if (file.rows < (is_one_of_many ? 1 : kFewestIndexedRows) ||
        std::ranges::count(kIndexedTables, file.table) == 0)
      continue;
    // With cores to spare, a second thread decodes while this one packs.
    if (!database) database.emplace(usable_cores() > 2 ? 2 : 1);
    const TableFile source{capture, file};
    std::string bytes;
    std::vector<IndexedBlock> blocks;
    for (size_t number = 0; number < source.blocks(); ++number)
      blocks.push_back(encode_block(source.read_block(*database, number), bytes));
    const Footer footer{append_section(encode(blocks), bytes, 0), file.rows, file.bytes};
    bytes.append(reinterpret_cast<const char*>(&footer), sizeof footer);
    fs::create_directories(source.index_path().parent_path());
    // Its checksums tell a reader if a crash cut it short, so it is not worth a sync.
    write_file(source.index_path(), bytes);
  }
}

}  // namespace rafter::analysis::tracks
