#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <string>
#include <unordered_map>
#include <vector>

#include "capture/schema/schema.h"

namespace rafter::capture {

// Consecutive rows of one table, by column.
class Batch {
 public:
  struct Column {
    // An integer, the bits of a real, or an index for Batch::text().
    std::vector<int64_t> values;
    std::vector<uint8_t> known;
  };

  explicit Batch(const TableSchema& table) : table_(&table), columns_(table.columns.size()) {}

  // `row` is of the table's row type.
  void append(const void* row);
  // Rows that are equal in all of these columns, which hold integers, keep their order.
  void sort_by(std::initializer_list<std::string_view> names);
  void clear();
  void reserve(size_t rows);

  const TableSchema& table() const { return *table_; }
  size_t size() const { return size_; }
  const Column& column(size_t index) const { return columns_[index]; }
  // Always well-formed UTF-8.
  std::string_view text(int64_t index) const { return texts_[index]; }
  int64_t text_count() const { return std::ssize(texts_); }

 private:
  int64_t intern(std::string_view text);

  const TableSchema* table_;
  size_t size_ = 0;
  size_t capacity_ = 0;
  std::vector<Column> columns_;
  std::deque<std::string> texts_;
  std::unordered_map<std::string_view, int64_t> text_index_;
  std::array<int64_t, 256> last_at_address_{};
};

}  // namespace rafter::capture
