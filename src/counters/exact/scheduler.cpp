#include "counters/exact/scheduler.h"

// Otherwise libiberty declares basename() in a way that clashes with glibc's.
#define HAVE_DECL_BASENAME 1
#include <demangle.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "counters/exact/hash.h"

namespace rafter::counters::exact {
namespace {

// Up to this many launches in a row are counted needlessly, because that is cheaper than closing the window
// and opening another.
constexpr size_t kMostNeedlessInARow = 4;
constexpr size_t kAttemptsPerPass = 3;
constexpr int kMostFailuresInARow = 3;
constexpr size_t kMostWorks = 1 << 15;

std::string demangled(const std::string& symbol) {
  char* text = cplus_demangle_v3(symbol.c_str(), DMGL_PARAMS);
  std::string name = text ? text : symbol;
  std::free(text);
  return name;
}

}  // namespace

Scheduler::Scheduler(const Request& request, const Plan& plan, Share share, Hardware& hardware)
    : request_(request), plan_(plan), hardware_(hardware), failures_(plan.sets.size()) {
  for (size_t set = 0; set < plan.sets.size(); ++set) {
    if (share.takes(set, plan.sets.size())) sets_.push_back(set);
    window_limits_.push_back(plan.sets[set].passes > 1 || request.replay == Replay::kernel ? 1
                                                                                           : kLargestWindow);
  }
}

size_t Scheduler::passes() const {
  size_t total = 0;
  for (const size_t set : sets_) total += plan_.sets[set].passes;
  return total;
}

std::pair<size_t, size_t> Scheduler::progress() const {
  std::pair<size_t, size_t> done_and_wanted;
  for (const auto& [id, work] : works_) {
    if (work.attempts == 0) continue;
    done_and_wanted.first += std::min(work.coverage.passes_done(plan_), passes());
    done_and_wanted.second += passes();
  }
  return done_and_wanted;
}

Scheduler::Kernel& Scheduler::kernel_of(uint64_t name, std::string_view symbol) {
  if (const auto known = kernels_.find(name); known != kernels_.end()) return known->second;
  const DispatchFilter& filter = request_.filter;
  const std::string text = demangled(std::string(symbol));
  const bool collective = !filter.collectives && is_collective(text);
  const bool skipped = !DispatchFilter{.skipped_kernels = filter.skipped_kernels}.keeps_kernel(text);
  return kernels_[name] = {filter.keeps_kernel(text), collective, collective || skipped};
}

Scheduler::Work* Scheduler::work_of(uint64_t id) {
  return works_.size() < kMostWorks || works_.contains(id) ? &works_[id] : nullptr;
}

std::optional<Slot> Scheduler::slot_for(const Work* work) const {
  if (request_.replay == Replay::application) {
    size_t run = 1;
    for (const size_t set : sets_) {
      for (size_t pass = 0; pass < plan_.sets[set].passes; ++pass) {
        if (run++ == request_.run) return Slot{set, pass};
      }
    }
    return std::nullopt;
  }
  if (!work || sets_.empty()) return std::nullopt;
  // If one launch gives all the counters, every launch is counted that the user named, or whose work varies.
  const bool replays_unsteady = request_.replay == Replay::kernel && !work->coverage.is_steady();
  if (passes() == 1 && (request_.filter.names_dispatches() || replays_unsteady)) return Slot{sets_[0]};
  // The first launch is left alone, so that even work that does not repeat has a true time.
  if (passes() > 1 && work->launches == 1 && !request_.filter.names_dispatches()) return std::nullopt;
  if (work->attempts >= kAttemptsPerPass * passes() || work->coverage.is_hopeless(kAttemptsPerPass))
    return std::nullopt;
  return work->coverage.next(plan_, sets_, open_, is_patching_);
}

// Patched kernels run many times slower.
bool Scheduler::may_count_needlessly(const Work* work) const {
  return open_ && work && work->attempts > 0 && needless_in_a_row_ < kMostNeedlessInARow &&
         !plan_.sets[*open_].is_patched() && passes() > 1;
}

bool Scheduler::enter_window(Work* work, uint64_t subject) {
  std::optional<Slot> slot = slot_for(work);
  if (!slot && may_count_needlessly(work)) return ++needless_in_a_row_;
  if (open_ && (!slot || slot->set != *open_)) {
    close();
    slot = slot_for(work);
  }
  if (!slot || (!open_ && !hardware_.start(*slot, subject))) return false;
  open_ = slot->set;
  is_patching_ = plan_.sets[slot->set].is_patched();
  needless_in_a_row_ = 0;
  if (work) ++work->attempts;
  return true;
}

Decision Scheduler::decide(const Launch& launch, Sequence& sequence) {
  const uint64_t name = mix_text(0, launch.symbol);
  uint64_t name_and_shape = name;
  for (const uint32_t extent : launch.shape) name_and_shape = mix(name_and_shape, extent);
  const uint64_t place = sequence.advance(name_and_shape);
  Kernel& kernel = kernel_of(name, launch.symbol);
  const bool selected = request_.filter.keeps_launch(launch.number, ++kernel.launches) && kernel.selected;
  if (!selected || kernel.collective) {
    close();
    return {selected ? Decision::collective : Decision::unselected, 0, kernel.may_block};
  }

  // Runs are matched afterwards, dispatch by dispatch. Ranks have their own addresses and numbers.
  const uint64_t id =
      request_.replay == Replay::application
          ? 0
          : matcher_.work_id(name_and_shape, place, request_.multiplexing ? Arguments() : launch.arguments);
  Work* work = id ? work_of(id) : nullptr;
  if (work) ++work->launches;
  if (!enter_window(work, id ? id : mix(name, kernel.launches))) return {Decision::timed, id};
  keys_.push_back(launch.key);
  members_.push_back(work);
  if (work) work->coverage.begin(*open_);
  return {Decision::counted, id};
}

void Scheduler::launched(bool succeeded) {
  if (!succeeded) {
    if (members_.back()) members_.back()->coverage.fail(*open_);
    keys_.pop_back();
    members_.pop_back();
  }
  if (!succeeded || keys_.size() >= window_limits_[*open_]) close();
}

void Scheduler::deliver(Work& work, size_t set, const std::vector<double>& values) {
  if (values.empty()) return work.coverage.add_unfinished_pass(set);
  Reading reading;
  for (size_t at = 0; at < values.size(); ++at) reading.add(plan_.sets[set].counters[at], values[at]);
  work.coverage.add(set, reading);
}

void Scheduler::close() {
  if (!open_) return;
  const size_t set = *std::exchange(open_, std::nullopt);
  const Hardware::Values values = hardware_.stop(keys_);
  const bool lost = values.size() != keys_.size();
  for (size_t at = 0; at < members_.size(); ++at) {
    if (!members_[at]) continue;
    lost ? members_[at]->coverage.fail(set) : deliver(*members_[at], set, values[at]);
  }
  // Counters are lost if untraced work ran inside the window. That cannot happen in a window of a single
  // launch.
  if (lost) window_limits_[set] = 1;
  if (lost && ++failures_[set] == kMostFailuresInARow) {
    request_.replay == Replay::application ? sets_.clear() : void(std::erase(sets_, set));
  } else if (!lost && !values.empty() && !values[0].empty()) {
    failures_[set] = 0;
  }
  keys_.clear();
  members_.clear();
}

}  // namespace rafter::counters::exact
