#include "capture/store/packed_rows.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstring>

#include "base/error.h"
#include "capture/store/table_function.h"

namespace rafter::capture {

static_assert(std::endian::native == std::endian::little);

namespace {

constexpr size_t kBlocksInSlice = 128;

size_t validity_bytes(size_t rows) { return (rows + 63) / 64 * sizeof(uint64_t); }

// Whole words are written and read, so the last needs room.
size_t difference_bytes(size_t rows, size_t width) { return rows * width + sizeof(uint64_t); }

}  // namespace

PackedRows::Column PackedRows::pack(const int64_t* values, const uint8_t* known, Block& block) {
  const size_t rows = block.rows;
  Column column;
  int64_t least = INT64_MAX;
  int64_t most = INT64_MIN;
  for (size_t row = 0; row < rows; ++row) {
    least = std::min(least, known[row] ? values[row] : least);
    most = std::max(most, known[row] ? values[row] : most);
  }
  if (least > most) least = most = 0;
  column.least = least;
  column.width = (std::bit_width(most - column.least) + 7) / 8;
  column.has_nulls = std::memchr(known, 0, rows) != nullptr;
  column.offset = block.bytes.size();
  const size_t mask_bytes = column.has_nulls ? validity_bytes(rows) : 0;
  block.bytes.resize(column.offset + mask_bytes + difference_bytes(rows, column.width));
  uint8_t* validity = &block.bytes[column.offset];
  for (size_t row = 0; column.has_nulls && row < rows; ++row) validity[row / 8] |= known[row] << row % 8;
  for (size_t row = 0; column.width > 0 && row < rows; ++row) {
    const uint64_t difference = known[row] ? values[row] - column.least : 0;
    std::memcpy(validity + mask_bytes + row * column.width, &difference, sizeof difference);
  }
  return column;
}

void PackedRows::keep_or_spill(Block& block) {
  if (block.bytes.size() <= room_in_memory_) {
    room_in_memory_ -= block.bytes.size();
    return block.bytes.shrink_to_fit();
  }
  file_.write(block.bytes.data(), block.bytes.size(), file_size_);
  for (Column& column : block.columns) column.offset += file_size_;
  file_size_ += block.bytes.size();
  block.bytes = std::vector<uint8_t>();
}

void PackedRows::append(const Batch& batch) {
  std::vector<duckdb_string_t>& texts = dictionaries_.emplace_back();
  for (size_t first = 0; first < batch.size(); first += duckdb_vector_size()) {
    Block& block =
        blocks_.emplace_back(Block{std::min<size_t>(duckdb_vector_size(), batch.size() - first), &texts});
    for (size_t index = 0; index < table_.columns.size(); ++index) {
      const int64_t* values = &batch.column(index).values[first];
      const uint8_t* known = &batch.column(index).known[first];
      block.columns.push_back(pack(values, known, block));
      if (table_.columns[index].type != Type::text || !std::memchr(known, 1, block.rows)) continue;
      for (const int64_t last = *std::max_element(values, values + block.rows); std::ssize(texts) <= last;)
        texts.push_back(borrow(texts_.emplace_back(batch.text(std::ssize(texts)))));
    }
    keep_or_spill(block);
  }
  // A column that is all NULL points at the first text.
  if (texts.empty()) texts.push_back(borrow(""));
}

std::span<const PackedRows::Block> PackedRows::slice(size_t number) const {
  if (number > blocks_.size() / kBlocksInSlice) return {};
  const auto rest = std::span(blocks_).subspan(number * kBlocksInSlice);
  return rest.first(std::min(rest.size(), kBlocksInSlice));
}

std::vector<int64_t> PackedRows::slices() const {
  std::vector<int64_t> rows((blocks_.size() + kBlocksInSlice - 1) / kBlocksInSlice);
  for (size_t at = 0; at < blocks_.size(); ++at)
    rows[at / kBlocksInSlice] += static_cast<int64_t>(blocks_[at].rows);
  return rows;
}

void PackedRows::unpack(const Block& block, size_t index, duckdb_vector vector) const {
  const Column& column = block.columns[index];
  const size_t mask_bytes = column.has_nulls ? validity_bytes(block.rows) : 0;
  std::vector<uint8_t> read;
  if (block.bytes.empty()) {
    read.resize(mask_bytes + difference_bytes(block.rows, column.width));
    file_.read(read.data(), read.size(), column.offset);
  }
  const uint8_t* bytes = block.bytes.empty() ? read.data() : &block.bytes[column.offset];
  const uint64_t mask = column.width == 8 ? UINT64_MAX : (uint64_t{1} << 8 * column.width) - 1;
  const auto fill = [&]<class Value>(Value* out, auto convert) {
    const uint8_t* next = bytes + mask_bytes;
    const size_t width = column.width;
    const uint64_t least = column.least;
    for (Value* end = out + block.rows; out < end; next += width) {
      uint64_t word;
      std::memcpy(&word, next, sizeof word);
      *out++ = convert(least + (word & mask));
    }
  };
  void* data = duckdb_vector_get_data(vector);
  if (table_.columns[index].type == Type::text) {
    fill(static_cast<duckdb_string_t*>(data),
         [texts = block.texts->data()](uint64_t at) { return texts[at]; });
  } else {
    fill(static_cast<uint64_t*>(data), [](uint64_t bits) { return bits; });
  }
  if (!column.has_nulls) return;
  duckdb_vector_ensure_validity_writable(vector);
  std::memcpy(duckdb_vector_get_validity(vector), bytes, mask_bytes);
}

struct PackedRows::Scan {
  using Blocks = std::span<const Block>;

  Blocks blocks;
  std::vector<size_t> columns;
  std::atomic<size_t> next_block = 0;

  static void bind(duckdb_bind_info info) {
    const auto& rows = *static_cast<const PackedRows*>(duckdb_bind_get_extra_info(info));
    declare_columns(info, rows.table_);
    Blocks blocks = rows.blocks_;
    if (duckdb_value number = duckdb_bind_get_named_parameter(info, "slice")) {
      blocks = rows.slice(duckdb_get_int64(number));
      duckdb_destroy_value(&number);
    }
    size_t count = 0;
    for (const Block& block : blocks) count += block.rows;
    duckdb_bind_set_cardinality(info, count, true);
    duckdb_bind_set_bind_data(info, new Blocks(blocks),
                              [](void* done) { delete static_cast<Blocks*>(done); });
  }

  static void start(duckdb_init_info info) {
    Scan& scan = start_scan<Scan>(info);
    scan.blocks = *static_cast<const Blocks*>(duckdb_init_get_bind_data(info));
    for (idx_t at = 0; at < duckdb_init_get_column_count(info); ++at)
      scan.columns.push_back(duckdb_init_get_column_index(info, at));
    constexpr size_t kBlocksWorthAThread = 64;
    duckdb_init_set_max_threads(info, 1 + scan.blocks.size() / kBlocksWorthAThread);
  }

  static void produce(duckdb_function_info info, duckdb_data_chunk chunk) {
    const auto& rows = *static_cast<const PackedRows*>(duckdb_function_get_extra_info(info));
    Scan& scan = *static_cast<Scan*>(duckdb_function_get_init_data(info));
    const size_t next = scan.next_block++;
    if (next >= scan.blocks.size()) return duckdb_data_chunk_set_size(chunk, 0);
    try {
      for (size_t at = 0; at < scan.columns.size(); ++at) {
        // For count(*), DuckDB asks for a column index that is not one of the table's.
        if (scan.columns[at] < rows.table_.columns.size())
          rows.unpack(scan.blocks[next], scan.columns[at], duckdb_data_chunk_get_vector(chunk, at));
      }
    } catch (const Error& error) {
      return duckdb_function_set_error(info, error.what());
    }
    duckdb_data_chunk_set_size(chunk, scan.blocks[next].rows);
  }
};

void PackedRows::register_function(duckdb_connection connection) const {
  TableFunction{
      "imported_" + std::string(table_.name), this, Scan::bind, Scan::start, Scan::produce, true, "slice"}
      .register_with(connection);
}

}  // namespace rafter::capture
