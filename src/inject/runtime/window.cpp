#include "inject/runtime/window.h"

#include <fnmatch.h>

#include <string>
#include <utility>

#include "inject/runtime/cold.h"
#include "inject/runtime/connection.h"
#include "inject/runtime/definitions.h"
#include "protocol/detached.h"
#include "protocol/environment.h"

namespace rafter::inject {
namespace {

uint64_t opens_at_ns;
uint64_t closes_at_ns;
uint64_t first_occurrence;
uint64_t last_occurrence;
// What the user wrote, if it ends in occurrence numbers: "layer:3" may also be a range's whole name.
const char* numbered_text;
// Guarded by ColdLock.
bool text_is_a_name;
uint64_t occurrences;
uint64_t open_occurrences;

void set_gate(uint32_t gate, bool closed) {
  const ColdLock lock;
  start();
  std::atomic<uint32_t>& gates = *closed_gates.load();
  const protocol::Ticks before = ticks();
  const uint32_t previous = closed ? gates.fetch_or(gate) : gates.fetch_and(~gate);
  if (static_cast<bool>(previous & gate) != closed) emit(protocol::Gate{flagged(closed), gate, before});
}

bool matches(const char* wanted, std::string_view name) {
  if (!name.starts_with(wanted)) return std::strpbrk(wanted, "*?[") && ::fnmatch(wanted, name.data(), 0) == 0;
  name.remove_prefix(std::strlen(wanted));
  // PyTorch appends ", seq = 7" or ", op_id = 7" to an operator's name.
  return name.empty() || name.starts_with(", seq = ") || name.starts_with(", op_id = ");
}

// Reports print a range as DOMAIN:NAME, so either form chooses it.
bool matches(const char* wanted, const char* domain, const char* name) {
  if (matches(wanted, name)) return true;
  if (!domain || !std::strchr(wanted, ':')) return false;
  char title[1024];
  char* end = std::copy_n(domain, ::strnlen(domain, sizeof title / 2), title);
  *end++ = ':';
  *std::copy_n(name, ::strnlen(name, std::end(title) - end - 1), end) = '\0';
  return matches(wanted, title);
}

// A range that has the user's text as its whole name shows that the number was not an occurrence.
void take_text_as_name() {
  if (std::exchange(text_is_a_name, true) || occurrences < std::max<uint64_t>(first_occurrence, 1)) return;
  std::pmr::string reason("--range ", cold_memory());
  reason.append(numbered_text).append(" first chose occurrences of '").append(window_range);
  reason += "', and then met a range with that whole name. To choose only that range, add :1.";
  report_loss("ambiguous-range", 0, reason);
}

const char* lasting_copy(const char* text) {
  const size_t size = std::strlen(text) + 1;
  return static_cast<char*>(std::memcpy(cold_memory()->allocate(size), text, size));
}

}  // namespace

void set_paused(bool paused) { set_gate(protocol::kPaused, paused); }

void set_other_profiler(bool running) { set_gate(protocol::kOtherProfiler, running); }

void set_detached(bool detached) {
  set_gate(protocol::kDetached, detached);
  protocol::wake_gate_watchers(*closed_gates.load());
}

bool records_in_windows() {
  return std::getenv(protocol::env::kStandby) || std::getenv(protocol::env::kPeriod);
}

void close_window() {
  set_gate(protocol::kOutsideTime, true);
  protocol::wake_gate_watchers(*closed_gates.load());
}

void close_window_if_recorder_has_gone() {
  // The lock keeps a new recorder from joining in between.
  const ColdLock lock;
  if (!recorder_is_there()) close_window();
}

bool enter_window_range(const char* domain, const char* name) {
  const bool has_whole_text = numbered_text && matches(numbered_text, domain, name);
  if (!has_whole_text && !matches(window_range, domain, name)) return false;
  const ColdLock lock;
  if (has_whole_text) {
    take_text_as_name();
  } else if (text_is_a_name || ++occurrences < first_occurrence || occurrences > last_occurrence) {
    return false;
  }
  if (open_occurrences++ == 0) set_gate(protocol::kOutsideRange, false);
  return true;
}

void leave_window_range() {
  const ColdLock lock;
  if (--open_occurrences == 0) set_gate(protocol::kOutsideRange, true);
}

uint32_t initial_gates() {
  opens_at_ns = number_from(protocol::env::kOpensAt, 0);
  closes_at_ns = number_from(protocol::env::kClosesAt, UINT64_MAX);
  if (const char* name = std::getenv(protocol::env::kRangeName)) {
    window_range = lasting_copy(name);
    if (const char* text = std::getenv(protocol::env::kRangeText)) numbered_text = lasting_copy(text);
    first_occurrence = number_from(protocol::env::kRangeFirst, 1);
    last_occurrence = number_from(protocol::env::kRangeLast, UINT64_MAX);
  }
  uint32_t gates = time_gate();
  if (window_range) gates |= protocol::kOutsideRange;
  if (number_from(protocol::env::kStartPaused, 0)) gates |= protocol::kPaused;
  return gates;
}

uint32_t time_gate() {
  const uint64_t now = protocol::monotonic_ns();
  return is_invited || now < opens_at_ns || now >= closes_at_ns ? uint32_t{protocol::kOutsideTime} : 0;
}

}  // namespace rafter::inject
