#include "capture/schema/batch.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "base/text.h"
#include "capture/schema/rows.h"

namespace rafter::capture {

void Batch::reserve(size_t rows) {
  capacity_ = std::max(capacity_, rows);
  for (Column& column : columns_) {
    column.values.resize(capacity_);
    column.known.resize(capacity_);
  }
}

void Batch::append(const void* row) {
  if (size_ == capacity_) reserve(std::max<size_t>(64, 2 * capacity_));
  const size_t at = size_++;
  Column* column = columns_.data();
  for (const ColumnSchema& schema : table_->columns) {
    const void* field = static_cast<const char*>(row) + schema.offset;
    Integer value;
    if (schema.type == Type::integer) {
      value = *static_cast<const Integer*>(field);
    } else if (schema.type == Type::real) {
      const Real real = *static_cast<const Real*>(field);
      if (real && std::isfinite(*real)) value = std::bit_cast<int64_t>(*real);
    } else if (const Text cell = *static_cast<const Text*>(field); !cell.empty()) {
      // The same address usually holds the same text as last time, and comparing is quicker than hashing.
      int64_t& guess = last_at_address_[(std::bit_cast<uintptr_t>(cell.data()) * 0x9E3779B97F4A7C15) >> 56];
      if (guess >= std::ssize(texts_) || text(guess) != cell) guess = intern(cell);
      value = guess;
    }
    column->values[at] = value.value_or(0);
    column->known[at] = value.has_value();
    ++column;
  }
}

int64_t Batch::intern(std::string_view text) {
  if (const auto found = text_index_.find(text); found != text_index_.end()) return found->second;
  const auto index = static_cast<int64_t>(texts_.size());
  text_index_.emplace(texts_.emplace_back(valid_utf8(text)), index);
  return index;
}

void Batch::sort_by(std::initializer_list<std::string_view> names) {
  std::vector<const int64_t*> keys;
  for (const std::string_view name : names) {
    const auto found = std::ranges::find(table_->columns, name, &ColumnSchema::name);
    keys.push_back(columns_[found - table_->columns.begin()].values.data());
  }
  const auto precedes = [&](uint32_t left, uint32_t right) {
    for (const int64_t* key : keys)
      if (key[left] != key[right]) return key[left] < key[right];
    return false;
  };
  std::vector<uint32_t> order(size_);
  std::iota(order.begin(), order.end(), 0);
  if (std::ranges::is_sorted(order, precedes)) return;
  std::ranges::stable_sort(order, precedes);
  Column sorted{std::vector<int64_t>(capacity_), std::vector<uint8_t>(capacity_)};
  for (Column& column : columns_) {
    for (size_t row = 0; row < size_; ++row) {
      sorted.values[row] = column.values[order[row]];
      sorted.known[row] = column.known[order[row]];
    }
    std::swap(column, sorted);
  }
}

void Batch::clear() {
  size_ = 0;
  text_index_.clear();
  texts_.clear();
}

}  // namespace rafter::capture
