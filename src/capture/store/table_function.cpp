#include "capture/store/table_function.h"

#include <algorithm>
#include <cstring>

#include "capture/schema/rows.h"

namespace rafter::capture {
namespace {

struct Position {
  size_t block = 0;
  size_t column = 0;
};

void bind_counters(duckdb_bind_info info) { declare_columns(info, schema()[table_index(typeid(Counter))]); }

void start_counters(duckdb_init_info info) { start_scan<Position>(info); }

// Gives whole columns of blocks for as long as the next is sure to fit.
void produce_counters(duckdb_function_info info, duckdb_data_chunk chunk) {
  const auto& blocks = *static_cast<const std::vector<CounterBlock>*>(duckdb_function_get_extra_info(info));
  Position& next = *static_cast<Position*>(duckdb_function_get_init_data(info));
  const auto data = [&](idx_t column) {
    return duckdb_vector_get_data(duckdb_data_chunk_get_vector(chunk, column));
  };
  auto* ids = static_cast<int64_t*>(data(0));
  auto* names = static_cast<duckdb_string_t*>(data(1));
  auto* instances = static_cast<int64_t*>(data(2));
  auto* values = static_cast<double*>(data(3));
  duckdb_vector_ensure_validity_writable(duckdb_data_chunk_get_vector(chunk, 2));
  uint64_t* has_instance = duckdb_vector_get_validity(duckdb_data_chunk_get_vector(chunk, 2));

  size_t count = 0;
  while (next.block < blocks.size() && count + CounterBlock::kRows <= duckdb_vector_size()) {
    const CounterBlock& block = blocks[next.block];
    if (next.column == block.keys()->size()) {
      next = {next.block + 1, 0};
      continue;
    }
    const CounterKey& key = (*block.keys())[next.column];
    for (size_t row = 0; row < block.size(); ++row) {
      values[count] = block.at(next.column, row);
      if (!block.dispatch_ids[row] || std::isnan(values[count])) continue;
      ids[count] = *block.dispatch_ids[row];
      names[count] = borrow(key.name);
      instances[count] = key.instance.value_or(0);
      duckdb_validity_set_row_validity(has_instance, count++, key.instance.has_value());
    }
    ++next.column;
  }
  duckdb_data_chunk_set_size(chunk, count);
}

const Batch* batch_in(void* extra_info) { return *static_cast<const Batch**>(extra_info); }

void bind_batch(duckdb_bind_info info) {
  const Batch* batch = batch_in(duckdb_bind_get_extra_info(info));
  if (!batch) return duckdb_bind_set_error(info, "batch() is for Rafter's own use");
  declare_columns(info, batch->table());
  duckdb_bind_set_cardinality(info, batch->size(), true);
}

void start_batch(duckdb_init_info info) { start_scan<size_t>(info); }

void fill(duckdb_vector vector, const Batch& batch, size_t index, size_t first, size_t count) {
  const int64_t* values = batch.column(index).values.data() + first;
  const uint8_t* known = batch.column(index).known.data() + first;
  if (batch.table().columns[index].type == Type::text) {
    auto* strings = static_cast<duckdb_string_t*>(duckdb_vector_get_data(vector));
    for (size_t row = 0; row < count; ++row) strings[row] = borrow(known[row] ? batch.text(values[row]) : "");
  } else {
    std::memcpy(duckdb_vector_get_data(vector), values, count * sizeof *values);
  }
  if (!std::memchr(known, 0, count)) return;
  duckdb_vector_ensure_validity_writable(vector);
  uint64_t* validity = duckdb_vector_get_validity(vector);
  for (size_t word = 0; word * 64 < count; ++word) {
    uint64_t bits = 0;
    for (size_t bit = 0; bit < std::min<size_t>(64, count - word * 64); ++bit) {
      bits |= uint64_t{known[word * 64 + bit]} << bit;
    }
    validity[word] = bits;
  }
}

void produce_batch(duckdb_function_info info, duckdb_data_chunk chunk) {
  const Batch& batch = *batch_in(duckdb_function_get_extra_info(info));
  size_t& next_row = *static_cast<size_t*>(duckdb_function_get_init_data(info));
  const size_t count = std::min<size_t>(duckdb_vector_size(), batch.size() - next_row);
  for (size_t index = 0; count > 0 && index < batch.table().columns.size(); ++index) {
    fill(duckdb_data_chunk_get_vector(chunk, index), batch, index, next_row, count);
  }
  duckdb_data_chunk_set_size(chunk, count);
  next_row += count;
}

}  // namespace

void TableFunction::register_with(duckdb_connection connection) const {
  duckdb_table_function function = duckdb_create_table_function();
  duckdb_table_function_set_name(function, name.c_str());
  duckdb_table_function_set_extra_info(function, const_cast<void*>(source), nullptr);
  duckdb_table_function_supports_projection_pushdown(function, projects);
  if (parameter) {
    duckdb_logical_type type = duckdb_create_logical_type(DUCKDB_TYPE_BIGINT);
    duckdb_table_function_add_named_parameter(function, parameter, type);
    duckdb_destroy_logical_type(&type);
  }
  duckdb_table_function_set_bind(function, bind);
  duckdb_table_function_set_init(function, start);
  duckdb_table_function_set_function(function, produce);
  duckdb_register_table_function(connection, function);
  duckdb_destroy_table_function(&function);
}

void declare_columns(duckdb_bind_info info, const TableSchema& table) {
  for (const ColumnSchema& column : table.columns) {
    duckdb_logical_type type = duckdb_create_logical_type(column.type == Type::text   ? DUCKDB_TYPE_VARCHAR
                                                          : column.type == Type::real ? DUCKDB_TYPE_DOUBLE
                                                                                      : DUCKDB_TYPE_BIGINT);
    duckdb_bind_add_result_column(info, std::string(column.name).c_str(), type);
    duckdb_destroy_logical_type(&type);
  }
}

duckdb_string_t borrow(std::string_view text) {
  duckdb_string_t string{};
  string.value.inlined.length = text.size();
  if (text.size() <= sizeof string.value.inlined.inlined) {
    std::copy(text.begin(), text.end(), string.value.inlined.inlined);
  } else {
    std::memcpy(string.value.pointer.prefix, text.data(), sizeof string.value.pointer.prefix);
    string.value.pointer.ptr = const_cast<char*>(text.data());
  }
  return string;
}

void register_batch_function(duckdb_connection connection, const Batch** current) {
  TableFunction{"batch", current, bind_batch, start_batch, produce_batch}.register_with(connection);
}

void register_counter_function(duckdb_connection connection, const std::vector<CounterBlock>* blocks) {
  TableFunction{"counter_blocks", blocks, bind_counters, start_counters, produce_counters}.register_with(
      connection);
}

}  // namespace rafter::capture
