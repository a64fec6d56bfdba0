#include "analysis/findings/lines.h"

#include <fmt/core.h>

#include "analysis/report/table_row.h"

namespace rafter::analysis::findings {

void add_evidence(Finding& finding, const code::Line& line) {
  if (!line.file.empty()) finding.evidence.emplace_back("file", line.file);
  if (line.number > 0) finding.evidence.emplace_back("line", line.number);
  if (!line.function.empty()) finding.evidence.emplace_back("function", line.function);
}

Finding at_line(Finding finding, const code::LineWeights& weights) {
  constexpr double kMost = 0.5;
  constexpr double kMostOfAll = 0.9;
  const std::vector<code::LineWeights::Entry> lines = weights.ranked();
  if (lines.empty()) return finding;
  const auto [first, share] = lines[0];
  const std::string second =
      lines.size() > 1 ? fmt::format(", and {} has {:.0f}%", lines[1].line->label, 100 * lines[1].share) : "";
  if (share < kMost) {
    finding.message += fmt::format(" {} has {:.0f}% of it{}.", first->described(), 100 * share, second);
  } else {
    finding.message = first->described() + ": " + finding.message;
    if (share < kMostOfAll)
      finding.message += fmt::format(" That line has {:.0f}% of it{}.", 100 * share, second);
  }
  add_evidence(finding, *first);
  finding.evidence.emplace_back("line_share_pct", 100 * share);
  return finding;
}

void name_lines_of_kernels(Report& report) {
  for (Finding& finding : report.findings) {
    const auto piece = [&](std::string_view key) {
      return std::ranges::find(finding.evidence, key, [](const auto& pair) { return pair.first; });
    };
    if (piece("kernel") == finding.evidence.end() || piece("function") != finding.evidence.end() ||
        piece("file") != finding.evidence.end())
      continue;
    const auto* name = std::get_if<std::string>(&piece("kernel")->second);
    const TableRow kernel = name ? TableRow::with(report, "kernels", "name", *name) : TableRow();
    const std::string operator_name = kernel.text("operator");
    std::string place = kernel.text("location");
    if (!operator_name.empty()) place += (place.empty() ? "" : ", ") + operator_name;
    if (!place.empty()) finding.message = place + ": " + finding.message;
    for (const char* key : {"file", "line", "function", "operator"}) {
      if (kernel.cell(key).value != Value()) finding.evidence.emplace_back(key, kernel.cell(key).value);
    }
  }
}

}  // namespace rafter::analysis::findings
