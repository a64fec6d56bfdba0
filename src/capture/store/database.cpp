#include "capture/store/database.h"

#include <duckdb.h>

#include <cmath>

#include "base/clock.h"
#include "base/error.h"
#include "base/system.h"
#include "base/text.h"
#include "capture/store/mask_function.h"
#include "capture/store/packed_rows.h"
#include "capture/store/scanned_text.h"
#include "capture/store/table_function.h"

namespace rafter::capture {
namespace {

template <class Handle, void (*destroy)(Handle*)>
struct Owned {
  Handle handle{};
  Owned() = default;
  explicit Owned(Handle adopted) : handle(adopted) {}
  Owned(const Owned&) = delete;
  ~Owned() { destroy(&handle); }
};
using Statement = Owned<duckdb_prepared_statement, duckdb_destroy_prepare>;
using RawResult = Owned<duckdb_result, duckdb_destroy_result>;
using Chunk = Owned<duckdb_data_chunk, duckdb_destroy_data_chunk>;

// DuckDB follows its message with a blank line and a drawing of the statement.
void check(const char* error) {
  if (!error) return;
  const std::string_view message = error;
  fail("{}", message.substr(0, message.find("\n\n")));
}

template <class Number>
Value read_number(const void* data, size_t row) {
  const Number number = static_cast<const Number*>(data)[row];
  if constexpr (std::is_floating_point_v<Number>) {
    return std::isfinite(number) ? Value(double{number}) : Value();
  } else {
    return static_cast<int64_t>(number);
  }
}

Value read_huge(const void* data, size_t row) {
  const duckdb_hugeint huge = static_cast<const duckdb_hugeint*>(data)[row];
  const auto low = static_cast<int64_t>(huge.lower);
  return huge.upper == (low >> 63) ? Value(low) : Value(duckdb_hugeint_to_double(huge));
}

Value read_text(const void* data, size_t row) {
  duckdb_string_t string = static_cast<const duckdb_string_t*>(data)[row];
  return std::string(duckdb_string_t_data(&string), duckdb_string_t_length(string));
}

using Reader = Value (*)(const void* data, size_t row);

Reader reader_for(duckdb_type type) {
  switch (type) {
    case DUCKDB_TYPE_INTEGER: return read_number<int32_t>;
    case DUCKDB_TYPE_BIGINT: return read_number<int64_t>;
    case DUCKDB_TYPE_HUGEINT: return read_huge;
    case DUCKDB_TYPE_FLOAT: return read_number<float>;
    case DUCKDB_TYPE_DOUBLE: return read_number<double>;
    case DUCKDB_TYPE_VARCHAR: return read_text;
    default: return nullptr;
  }
}

// The nearest type that has a reader.
const char* readable_cast(duckdb_type type) {
  switch (type) {
    case DUCKDB_TYPE_BOOLEAN:
    case DUCKDB_TYPE_TINYINT:
    case DUCKDB_TYPE_SMALLINT:
    case DUCKDB_TYPE_UTINYINT:
    case DUCKDB_TYPE_USMALLINT:
    case DUCKDB_TYPE_UINTEGER:
    case DUCKDB_TYPE_UBIGINT: return "::HUGEINT";
    case DUCKDB_TYPE_DECIMAL: return "::DOUBLE";
    default: return reader_for(type) ? "" : "::VARCHAR";
  }
}

}  // namespace

struct Database::State {
  Owned<duckdb_database, duckdb_close> database;
  Owned<duckdb_connection, duckdb_disconnect> connection;
  const Batch* batch = nullptr;

  void prepare(const std::string& sql, Statement& statement) const {
    if (duckdb_prepare(connection.handle, sql.c_str(), &statement.handle) == DuckDBError) {
      check(duckdb_prepare_error(statement.handle));
    }
  }

  template <class Visit>
  static void stream(Statement& statement, Visit visit) {
    RawResult result;
    duckdb_execute_prepared_streaming(statement.handle, &result.handle);
    check(duckdb_result_error(&result.handle));
    while (true) {
      const Chunk chunk(duckdb_fetch_chunk(result.handle));
      if (!chunk.handle) break;
      visit(result.handle, chunk.handle);
    }
    check(duckdb_result_error(&result.handle));
  }
};

Database::Database(int most_threads) : state_(std::make_unique<State>()) {
  const std::pair<const char*, std::string> settings[] = {
      {"autoinstall_known_extensions", "false"},
      {"autoload_known_extensions", "false"},
      {"threads", std::to_string(std::min(usable_cores(), most_threads))},
      // A report's large sort would stay resident under what follows it. A writer needs its memory again at
      // once.
      {"allocator_bulk_deallocation_flush_threshold", most_threads > 1 ? "32MB" : "512MB"},
      // It would grow with every file that is read, and the system caches them anyway.
      {"enable_external_file_cache", "false"},
      // The default is the current folder, which may be the capture.
      {"temp_directory",
       (temporary_folder() / fmt::format("rafter-spill-{}-{}", own_process_id(), now_ns())).string()},
  };
  Owned<duckdb_config, duckdb_destroy_config> config;
  duckdb_create_config(&config.handle);
  for (const auto& [name, value] : settings) duckdb_set_config(config.handle, name, value.c_str());

  char* error = nullptr;
  if (duckdb_open_ext(nullptr, &state_->database.handle, config.handle, &error) == DuckDBError ||
      duckdb_connect(state_->database.handle, &state_->connection.handle) == DuckDBError) {
    fail("cannot start DuckDB: {}", error ? error : "no connection");
  }
  register_batch_function(state_->connection.handle, &state_->batch);
  register_mask_function(state_->connection.handle);
}

Database::Database(Database&&) noexcept = default;
Database::~Database() = default;

void Database::execute(const std::string& sql) {
  RawResult result;
  duckdb_query(state_->connection.handle, sql.c_str(), &result.handle);
  check(duckdb_result_error(&result.handle));
}

void Database::execute(const std::string& sql, const Batch& batch) {
  state_->batch = &batch;
  try {
    execute(sql);
  } catch (...) {
    state_->batch = nullptr;
    throw;
  }
  state_->batch = nullptr;
}

void Database::expose(const std::vector<CounterBlock>& blocks) {
  register_counter_function(state_->connection.handle, &blocks);
}

void Database::expose(const PackedRows& rows) { rows.register_function(state_->connection.handle); }

void Database::for_each_row(const std::string& sql,
                            const std::function<void(const std::vector<std::string>&)>& visit_names,
                            const std::function<void(Row&)>& visit) {
  Statement original;
  state_->prepare(sql, original);
  std::vector<std::string> names;
  std::vector<std::string> casts;
  bool needs_casts = false;
  for (idx_t column = 0; column < duckdb_prepared_statement_column_count(original.handle); ++column) {
    const char* name = duckdb_prepared_statement_column_name(original.handle, column);
    names.emplace_back(name);
    duckdb_free(const_cast<char*>(name));
    const duckdb_type type = duckdb_prepared_statement_column_type(original.handle, column);
    casts.push_back(fmt::format("#{}{}", column + 1, readable_cast(type)));
    needs_casts |= !reader_for(type);
  }
  Statement converted;
  if (needs_casts)
    state_->prepare(fmt::format("SELECT {} FROM query({})", join(casts, ", "), quote(sql)), converted);

  visit_names(names);
  std::vector<Row> rows;
  State::stream(needs_casts ? converted : original, [&](duckdb_result& result, duckdb_data_chunk chunk) {
    rows.assign(duckdb_data_chunk_get_size(chunk), Row());
    for (idx_t column = 0; column < names.size(); ++column) {
      const Reader read = reader_for(duckdb_column_type(&result, column));
      duckdb_vector vector = duckdb_data_chunk_get_vector(chunk, column);
      const void* data = duckdb_vector_get_data(vector);
      uint64_t* validity = duckdb_vector_get_validity(vector);
      for (size_t row = 0; row < rows.size(); ++row) {
        rows[row].push_back(duckdb_validity_row_is_valid(validity, row) ? read(data, row) : Value());
      }
    }
    for (Row& row : rows) visit(row);
  });
}

void Database::for_each_row(const std::string& sql, const std::function<void(Row&)>& visit) {
  for_each_row(
      sql, [](const auto&) {}, visit);
}

Result Database::query(const std::string& sql) {
  Result result;
  for_each_row(
      sql, [&](const std::vector<std::string>& names) { result.columns = names; },
      [&](Row& row) { result.rows.push_back(std::move(row)); });
  return result;
}

void Database::scan(const std::string& sql, const std::function<void(IntegerChunk)>& visit) {
  Statement statement;
  state_->prepare(sql, statement);
  std::vector<const int64_t*> columns(duckdb_prepared_statement_column_count(statement.handle));
  for (idx_t column = 0; column < columns.size(); ++column) {
    const duckdb_type type = duckdb_prepared_statement_column_type(statement.handle, column);
    if (type != DUCKDB_TYPE_BIGINT && type != DUCKDB_TYPE_DOUBLE && type != DUCKDB_TYPE_VARCHAR) {
      throw std::logic_error("scan() needs BIGINT, DOUBLE or VARCHAR columns: " + sql);
    }
  }
  State::stream(statement, [&](duckdb_result&, duckdb_data_chunk chunk) {
    for (idx_t column = 0; column < columns.size(); ++column) {
      columns[column] =
          static_cast<int64_t*>(duckdb_vector_get_data(duckdb_data_chunk_get_vector(chunk, column)));
    }
    visit({duckdb_data_chunk_get_size(chunk), columns});
  });
}

std::string_view scanned_text(const int64_t* column, size_t row) {
  auto* text = const_cast<duckdb_string_t*>(reinterpret_cast<const duckdb_string_t*>(column)) + row;
  return {duckdb_string_t_data(text), duckdb_string_t_length(*text)};
}

std::optional<int64_t> Row::integer(size_t column) const {
  if (const auto* real = std::get_if<double>(&at(column))) return std::llround(*real);
  const auto* integer = std::get_if<int64_t>(&at(column));
  return integer ? std::optional(*integer) : std::nullopt;
}

std::optional<double> Row::real(size_t column) const {
  if (const auto* integer = std::get_if<int64_t>(&at(column))) return static_cast<double>(*integer);
  const auto* real = std::get_if<double>(&at(column));
  return real ? std::optional(*real) : std::nullopt;
}

std::string Row::text(size_t column) const {
  const auto* text = std::get_if<std::string>(&at(column));
  return text ? *text : "";
}

std::string quote(std::string_view text) { return "'" + join(split(valid_utf8(text), '\''), "''") + "'"; }

const char* sql_type(Type type) {
  return type == Type::text ? "VARCHAR" : type == Type::real ? "DOUBLE" : "BIGINT";
}

}  // namespace rafter::capture
