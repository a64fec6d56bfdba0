#include "analysis/findings/kernel_facts.h"

#include <algorithm>

#include "analysis/replay/fix.h"
#include "capture/store/database.h"

namespace rafter::analysis::findings {

constexpr double kDominantShare = 0.8;

double KernelFacts::metric(const std::string& metric) const {
  const counters::Figure& figure = suspects_.figures(metric, false)[index_];
  // A ratio with a zero divisor, such as conflicts per access where there is no access, is not a missing
  // figure.
  if (!figure.value && !figure.reason.ends_with(" is zero")) note_lack(figure.reason);
  return figure.value.value_or(NAN);
}

double KernelFacts::optional(const std::string& metric, double otherwise) const {
  return suspects_.figures(metric, false)[index_].value.value_or(otherwise);
}

double KernelFacts::peak(const std::string& metric) const {
  return suspects_.figures(metric, true)[index_].value.value_or(NAN);
}

TableRow KernelFacts::roofline() const { return TableRow::with(report_, "roofline", "kernel", name()); }

double KernelFacts::ceiling(const std::string& roof) const {
  return TableRow::with(report_, "ceilings", "roof", roof).number("value");
}

double KernelFacts::placed(const std::string& key, End end) const {
  const TableRow place = roofline();
  return place.number(place.text("basis") != "sampled" ? key : key + (end == End::low ? "_low" : "_high"));
}

double KernelFacts::dram_pct(End end) const {
  const double share = 100 * placed("dram_bytes", end) / (ceiling("dram") * mean_ns());
  return std::isfinite(share) ? share : 0;
}

bool KernelFacts::has_finding(std::string_view rule) const {
  const std::pair<std::string, Value> mention{"kernel", name()};
  return std::ranges::any_of(report_.findings, [&](const Finding& finding) {
    return (rule.empty() || finding.rule == rule) && std::ranges::count(finding.evidence, mention) > 0;
  });
}

void KernelFacts::note_lack(const std::string& reason) const {
  if (lacking_.empty()) lacking_ = reason;
}

Findings KernelFacts::found(double gain_pct, Finding finding) const {
  if (!(gain_pct > 0)) return {};
  const double total_ns = suspects_.kernel(index_).total_ns;
  std::erase_if(finding.evidence, [](const auto& piece) { return piece.second == Value(); });
  finding.evidence.emplace(finding.evidence.begin(), "kernel", name());
  finding.evidence.emplace_back("kernel_ns", int64_t{std::llround(total_ns)});
  if (const double share = suspects_.kernel(index_).counted_share; share < kDominantShare) {
    finding.message +=
        fmt::format(" Only {:.2g}% of its time was counted; the rest is taken to be alike.", 100 * share);
    finding.evidence.emplace_back("coverage_pct", 100 * share);
  }
  finding.gain_ns = std::llround(total_ns * std::min(gain_pct, 100.0) / 100);
  finding.fix = replay::fixed_by({.kernels = {{.where = "kernel = " + capture::quote(name()),
                                               .scale = 1 - std::min(gain_pct, 100.0) / 100}}});
  return {std::move(finding)};
}

}  // namespace rafter::analysis::findings
