// Everything that is defined for one chip, with inheritance applied.
#pragma once

#include <map>

#include "counters/metrics/formula.h"

namespace rafter::counters {

struct Metric {
  enum class Kind {
    term,    // only a part of other formulas
    metric,  // shown as it is
    count,   // shown divided by the normalisation
  };

  std::string name;
  Kind kind = Kind::metric;
  Place place;
  std::string title;
  std::string unit;
  std::string meaning;
  // Null where this chip has no way to compute a metric that all chips declare.
  FormulaPtr formula;
  FormulaPtr peak;
  // It has a value for each hardware instance.
  bool per_instance = false;
  // From --config-dir or --metric.
  bool custom = false;

  bool from_command_line() const { return custom && place.line == 0; }
};

struct Panel {
  std::string id;
  std::string name;
  std::string title;
  bool shown_by_default = false;
};

struct Table {
  std::string id;
  Place place;
  std::string title;
  // Headings of statistics, or, if `side_by_side`, one heading for each of the rows' metrics.
  std::vector<std::string> columns = {"Avg", "Min", "Max"};
  std::vector<std::string> rows;
  // Each instance is a row, and each metric a column.
  bool side_by_side = false;
  std::string drawing;
  bool custom = false;
  // Made of what no other table holds, so its rows have names and no positions.
  bool extra = false;

  std::string panel_id() const { return id.substr(0, id.find('.')); }
};

struct Roof {
  std::string name;
  Place place;
  std::string title;
  std::string kind;  // memory, float or integer
  FormulaPtr work;
  FormulaPtr peak;
};

// Warns of the dispatches whose value is above the limit.
struct Check {
  std::string name;
  Place place;
  FormulaPtr value;
  FormulaPtr limit;
  std::string message;
};

// What a formula may read from the dispatch itself.
inline constexpr std::string_view kAttributes[] = {
    "duration_ns",         "launch_threads",       "launch_block_threads",  "launch_registers",
    "launch_shared_bytes", "launch_scratch_bytes", "code_fp16_instructions"};

struct Architecture {
  std::string name;
  // False for a chip that has only what all chips inherit.
  bool known = false;
  std::map<std::string, Metric, std::less<>> metrics;
  std::vector<Panel> panels;
  std::vector<Table> tables;
  std::vector<Roof> roofs;
  std::vector<Check> checks;
  // Patterns of counters that the chip does not have.
  std::vector<std::string> lacks;
  // The start of a counter's name in formulas, and on this chip.
  std::map<std::string, std::string> renames;
  std::vector<std::string> spellings;

  const Metric* find(std::string_view metric) const;
  std::string title(const Metric& metric) const;
  // The chip's own name for a counter in a formula.
  std::string counter_name(const std::string& written) const;
  bool lacks_counter(const std::string& counter) const;
};

// Whether table or panel `a` comes before `b`: 2.1, 2.10, 17.1, then those that are not numbers.
bool id_before(std::string_view a, std::string_view b);

}  // namespace rafter::counters
