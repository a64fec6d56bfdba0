// All use of DuckDB goes through this class.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "capture/schema/batch.h"
#include "capture/schema/counter_block.h"

namespace rafter::capture {

class PackedRows;

using Value = std::variant<std::monostate, int64_t, double, std::string>;

class Row : public std::vector<Value> {
 public:
  std::optional<int64_t> integer(size_t column) const;
  std::optional<double> real(size_t column) const;
  // Empty for NULL.
  std::string text(size_t column) const;
};

struct Result {
  std::vector<std::string> columns;
  std::vector<Row> rows;
};

// Some rows of a result whose columns are never NULL, and are BIGINT or the bits of a DOUBLE.
struct IntegerChunk {
  size_t rows;
  std::span<const int64_t* const> columns;
};

class Database {
 public:
  // On a shared login node, a thread for each of hundreds of cores only costs memory.
  static constexpr int kMostThreads = 16;

  // While DuckDB's own threads work, the caller's spins. So work that one thread can do should ask for one.
  explicit Database(int most_threads = kMostThreads);
  Database(Database&&) noexcept;
  ~Database();

  // All of these throw an Error with DuckDB's message.
  void execute(const std::string& sql);
  Result query(const std::string& sql);
  // These stream one statement, for results too large to hold. The visitors must not use the database.
  void for_each_row(const std::string& sql,
                    const std::function<void(const std::vector<std::string>&)>& visit_names,
                    const std::function<void(Row&)>& visit);
  void for_each_row(const std::string& sql, const std::function<void(Row&)>& visit);
  void scan(const std::string& sql, const std::function<void(IntegerChunk)>& visit);

  // While `sql` runs, `batch()` is a table function that yields the rows of `batch`.
  void execute(const std::string& sql, const Batch& batch);
  void expose(const PackedRows& rows);
  // From now on `counter_blocks()` is a table function that yields their rows.
  void expose(const std::vector<CounterBlock>& blocks);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// A SQL string literal. Users' text enters SQL only through this.
std::string quote(std::string_view text);

const char* sql_type(Type type);

}  // namespace rafter::capture
