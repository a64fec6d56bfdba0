#pragma once

#include <duckdb.h>

#include <deque>
#include <span>

#include "base/page_cache.h"
#include "capture/schema/batch.h"

namespace rafter::capture {

// The rows of one table, kept for DuckDB to scan in place. Inserting them into a table of its own takes
// longer than parsing them did, and several times the memory. The first stay in memory, and the rest go to a
// scratch file.
class PackedRows {
 public:
  explicit PackedRows(const TableSchema& table) : table_(table) {}

  void append(const Batch& batch);
  // How many rows each slice has. A query of one stretch of time need read only a few slices.
  std::vector<int64_t> slices() const;
  // Defines the table function `imported_TABLE()`, which gives one slice with `slice := N`.
  void register_function(duckdb_connection connection) const;

 private:
  // One column of as many rows as DuckDB takes at once: differences from the least, in as few bytes as fit.
  struct Column {
    uint64_t least = 0;
    size_t width = 0;
    bool has_nulls = false;
    // Where DuckDB's bit mask begins, if a value is NULL. The differences follow.
    uint64_t offset = 0;
  };
  struct Block {
    size_t rows;
    const std::vector<duckdb_string_t>* texts;
    std::vector<Column> columns;
    // Empty if the block is on disk.
    std::vector<uint8_t> bytes;
  };
  struct Scan;

  std::span<const Block> slice(size_t number) const;
  static Column pack(const int64_t* values, const uint8_t* known, Block& block);
  void keep_or_spill(Block& block);
  void unpack(const Block& block, size_t index, duckdb_vector vector) const;

  const TableSchema& table_;
  // A trace has about four large tables.
  size_t room_in_memory_ = spill_threshold() / 4;
  ScratchFile file_;
  uint64_t file_size_ = 0;
  std::vector<Block> blocks_;
  std::deque<std::string> texts_;
  // For each batch, by its own numbers.
  std::deque<std::vector<duckdb_string_t>> dictionaries_;
};

}  // namespace rafter::capture
