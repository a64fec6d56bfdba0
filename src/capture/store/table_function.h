// The table functions through which DuckDB reads Rafter's memory.
#pragma once

#include <duckdb.h>

#include <string>

#include "capture/schema/batch.h"
#include "capture/schema/counter_block.h"
#include "capture/schema/schema.h"

namespace rafter::capture {

struct TableFunction {
  std::string name;
  // DuckDB's "extra info". It must outlive the connection.
  const void* source;
  duckdb_table_function_bind_t bind;
  duckdb_table_function_init_t start;
  duckdb_table_function_t produce;
  // Whether `produce` gives only the columns that a query asks for.
  bool projects = false;
  // The name of an optional BIGINT parameter.
  const char* parameter = nullptr;

  void register_with(duckdb_connection connection) const;
};

// The state of one scan, which DuckDB owns.
template <class State>
State& start_scan(duckdb_init_info info) {
  auto* state = new State();
  duckdb_init_set_init_data(info, state, [](void* done) { delete static_cast<State*>(done); });
  return *state;
}

void declare_columns(duckdb_bind_info info, const TableSchema& table);

// Borrows the text, which outlives the statement: DuckDB's own setter would copy and check it for every row.
duckdb_string_t borrow(std::string_view text);

// Defines the table function `batch()`, which reads whichever batch `*current` points to.
void register_batch_function(duckdb_connection connection, const Batch** current);

// Defines the table function `counter_blocks()`, which reads the blocks as rows of `counters`.
void register_counter_function(duckdb_connection connection, const std::vector<CounterBlock>* blocks);

}  // namespace rafter::capture
