#include "record/sampler/gpu_sampler.h"

#include "base/clock.h"
#include "protocol/counter_locks.h"

namespace rafter::record::sampler {
namespace {

using counters::sampled::Entry;
using protocol::CounterLock;

constexpr int64_t kMillisecond = 1'000'000;
constexpr int64_t kYieldCheckNs = 20 * kMillisecond;
constexpr int64_t kReplanNs = 40 * kMillisecond;
// After this the counters are let go, so that other tools can have them and the GPU's clocks are its own.
constexpr int64_t kIdleNs = 1'500 * kMillisecond;
constexpr int64_t kLongestEarlyHoldNs = 3'000 * kMillisecond;
constexpr int kMostEarlyBursts = 3;
// A script's first launches only set it up, and reading a burst takes a third of a second.
constexpr int64_t kLaunchesOfSetUp = 16, kLongestSetUpNs = 400 * kMillisecond;
constexpr int kMostFailures = 4;
constexpr int64_t kClockSlackNs = 5 * kMillisecond;

// CUPTI's default clock is CLOCK_REALTIME. If the samples do not then fall where the burst was, its start is
// the best guess, which the fit to the trace later confirms or rejects.
void move_to_monotonic_clock(counters::sampled::Burst& burst, int64_t called_ns, int64_t started_ns,
                             int64_t stopped_ns) {
  const int64_t before = now_ns();
  const int64_t real = now_ns(CLOCK_REALTIME);
  int64_t offset = (before + now_ns()) / 2 - real;
  const int64_t start = burst.edges.front() + offset;
  if (start < called_ns - kClockSlackNs || start > stopped_ns + kClockSlackNs)
    offset = started_ns - burst.edges.front();
  for (int64_t& edge : burst.edges) edge += offset;
}

}  // namespace

void GpuSampler::prepare(bool fewer_counters) {
  const std::lock_guard lock(shared_.processor);
  if (device_->chip.empty()) device_->survey_counters();
  sets_ = plan_sets(device_->chip, device_->availability.data(), fewer_counters_ = fewer_counters);
  scheduler_ = counters::sampled::Scheduler(sets_.size());
}

bool GpuSampler::is_wanted_for_pc_samples() const {
  return CounterLock(CounterLock::kWantedForPcSamples, uuid_).is_held();
}

void GpuSampler::release_counters() {
  const std::lock_guard lock(shared_.processor);
  session_.reset();
  lock_ = Descriptor();
}

bool GpuSampler::lock_counters() {
  while (true) {
    if (!is_wanted_for_pc_samples()) {
      lock_ = Descriptor(CounterLock(CounterLock::kSampling, uuid_).take());
      if (!is_wanted_for_pc_samples()) break;
      lock_ = Descriptor();
    }
    waited_for_turn_ = true;
    if (!shared_.sleep_until(now_ns() + kYieldCheckNs)) return false;
  }
  if (!lock_) throw PermanentError("another rank or another run of Rafter is sampling this GPU");
  yield_to_program();
  return true;
}

const char* GpuSampler::why_nothing_yet() const {
  return waited_for_turn_
             ? "PC sampling had the first turn at the GPU's counters, and the kernels ended before "
               "the sampler's; add --counters exact for a short program"
             : counters::sampled::kTooShort;
}

// Whatever fails here is tried again in the usual way, and reported then.
void GpuSampler::prepare_early(bool takes_counters) {
  device_.emplace(uuid_, pid_);
  try {
    if (is_wanted_for_pc_samples() || !lock_counters()) return;
    prepare(false);
  } catch (const Error&) {
    return release_counters();
  }
  awaits_program_ = !takes_counters;
  awaits_program_ ? release_counters() : open_early_session();
}

void GpuSampler::open_early_session() {
  try {
    if (!lock_ && (is_wanted_for_pc_samples() || !lock_counters())) return;
    const std::lock_guard lock(shared_.processor);
    session_.emplace(*device_, *sets_[0], counters::sampled::kFinestIntervalNs);
    ++shared_.busy;
  } catch (const Error&) {
    release_counters();
  }
}

void GpuSampler::await_program() {
  const int64_t deadline_ns = now_ns() + kLongestEarlyHoldNs;
  while (!feed_.is_opened) {
    if (now_ns() > deadline_ns || !shared_.sleep_until(now_ns() + kMillisecond)) return;
  }
  open_early_session();
}

// A short program is over before its kernels are reported, so these bursts are not aimed at anything.
void GpuSampler::sample_first_launches() {
  bool is_used = false;
  try {
    const int64_t deadline_ns = now_ns() + kLongestEarlyHoldNs;
    std::optional<int64_t> launched_ns;
    while (!is_used && session_ && bursts_of_session_ < kMostEarlyBursts && now_ns() < deadline_ns &&
           !is_wanted_for_pc_samples() && sleep_until(now_ns() + kMillisecond)) {
      if (feed_.launches == 0) continue;
      if (!launched_ns) launched_ns = now_ns();
      if (pid_ != 0 && feed_.launches < kLaunchesOfSetUp && now_ns() - *launched_ns < kLongestSetUpNs)
        continue;
      take_burst({now_ns(), counters::sampled::kFinestIntervalNs, 0});
      last_burst_ns_ = now_ns();
      is_used = feed_.pass_to(scheduler_);
    }
  } catch (const Error&) {
    is_used = false;
  }
  if (!is_used) release_counters();
  --shared_.busy;
}

void GpuSampler::yield_to_program() const {
  if (CounterLock(CounterLock::kWantedByProgram, uuid_).is_held())
    throw PermanentError("the program uses the GPU's counters itself, so Rafter gave them up");
}

bool GpuSampler::sleep_until(int64_t ns) {
  // The program waits inside its call until the counters are free, so even a burst is cut short for it.
  do {
    yield_to_program();
    if (!shared_.sleep_until(std::min(ns, now_ns() + kYieldCheckNs))) return false;
  } while (now_ns() < ns);
  return true;
}

void GpuSampler::lose(double samples, const std::string& reason) {
  shared_.file.write(
      {.type = Entry::Type::loss, .gpu = uuid_, .name = "samples-lost", .text = reason, .value = samples});
}

void GpuSampler::take_burst(counters::sampled::Plan plan) {
  ++bursts_of_session_;
  const int64_t called_ns = now_ns();
  session_->start();
  plan.start_ns = now_ns();
  sleep_until(plan.end_ns());
  const int64_t stopped_ns = now_ns();
  session_->stop();

  const std::lock_guard lock(shared_.processor);
  const int64_t decoding_ns = now_ns();
  const int64_t planned_ns = std::min(stopped_ns, plan.end_ns()) - plan.start_ns;
  Entry entry{.type = Entry::Type::burst, .gpu = uuid_, .burst = session_->decode()};
  if (!restarts_ || !session_->is_drained()) session_.reset();
  if (entry.burst.size() == 0 && stopped_ns < plan.end_ns()) return;
  if (entry.burst.size() == 0) fail("CUPTI gave no usable sample");

  move_to_monotonic_clock(entry.burst, called_ns, plan.start_ns, stopped_ns);
  const int64_t missing_ns = planned_ns - (entry.burst.edges.back() - entry.burst.edges.front());
  if (missing_ns > planned_ns / 10 + 8 * plan.interval_ns) {
    lose(static_cast<double>(missing_ns) / static_cast<double>(plan.interval_ns),
         "counter samples were missing from a burst; the estimates rest on the others");
  }
  if (!shared_.file.write(entry)) throw PermanentError("the samples cannot be written");
  reported_ = has_sampled_ = true;
  failures_ = 0;
  plan.start_ns = entry.burst.edges.front();
  scheduler_.sampled(plan, entry.burst.edges.back());
  // The lock is still held, so that no other GPU's thread runs and a third of the core stays free.
  shared_.sleep_until(now_ns() + (now_ns() - decoding_ns) / 2);
}

// Each remedy asks less of CUPTI: a new session for every burst, then fewer counters.
void GpuSampler::recover(const Error& error) {
  {
    const std::lock_guard lock(shared_.processor);
    session_.reset();
  }
  if (++failures_ == kMostFailures) throw error;
  if (has_sampled_)
    lose(counters::sampled::kBurstSamples, std::string("a burst of counter samples failed: ") + error.what());
  if (bursts_of_session_ > 1)
    restarts_ = false;
  else if (!has_sampled_ && !fewer_counters_)
    prepare(true);
}

void GpuSampler::sample_until_end() {
  for (int64_t wake_ns = 0; sleep_until(wake_ns);) {
    if (is_wanted_for_pc_samples()) {
      release_counters();
      if (!lock_counters()) return;
    }
    feed_.pass_to(scheduler_);
    const int64_t now = now_ns();
    const std::optional<counters::sampled::Plan> plan = scheduler_.next(now, shared_.sampled_gpus);
    wake_ns = now + kReplanNs;
    try {
      const bool is_stale = plan ? session_ && !session_->is_for(*sets_[plan->set], plan->interval_ns)
                                 : session_ && now - last_burst_ns_ > kIdleNs;
      if (is_stale || (plan && !session_)) {
        const std::lock_guard lock(shared_.processor);
        session_.reset();
        bursts_of_session_ = 0;
        if (plan) session_.emplace(*device_, *sets_[plan->set], plan->interval_ns);
        // That took a while, so the plan is made again.
        last_burst_ns_ = now_ns();
        if (plan && last_burst_ns_ > plan->start_ns && plan->start_ns > now) wake_ns = 0;
      }
      if (!plan || wake_ns == 0 || plan->start_ns > now + 2 * kReplanNs) continue;
      if (!sleep_until(plan->start_ns)) return;
      take_burst(*plan);
      last_burst_ns_ = now_ns();
    } catch (const PermanentError&) {
      throw;
    } catch (const Error& error) {
      recover(error);
    }
  }
}

void GpuSampler::run() {
  bool counted = false;
  try {
    if (!device_) {
      const std::lock_guard lock(shared_.processor);
      device_.emplace(uuid_, pid_);
    }
    const std::pair<const char*, int> properties[] = {
        {counters::sampled::kSms, device_->sms},
        {counters::sampled::kClockMhz, device_->clock_khz / 1000},
        {counters::sampled::kMemoryClockMhz, device_->memory_clock_khz / 1000},
        {counters::sampled::kBusBits, device_->bus_bits}};
    for (const auto& [name, value] : properties) shared_.file.set(uuid_, name, std::to_string(value));
    if (awaits_program_) await_program();
    if (session_) sample_first_launches();
    // A rank often has a context on a GPU that another rank computes on.
    while (!feed_.pass_to(scheduler_)) {
      if (!shared_.sleep_until(now_ns() + kReplanNs)) return;
    }
    if (!lock_ && !lock_counters()) return;
    if (sets_.empty()) prepare(false);
    counted = true;
    ++shared_.busy;
    ++shared_.sampled_gpus;
    sample_until_end();
  } catch (const std::exception& error) {
    const std::lock_guard lock(shared_.processor);
    const std::string unsupported = device_ && !has_sampled_ ? device_->why_unsupported() : "";
    shared_.file.set(uuid_, counters::sampled::kWhyNone, unsupported.empty() ? error.what() : unsupported);
    reported_ = true;
  }
  release_counters();
  shared_.busy -= counted;
}

}  // namespace rafter::record::sampler
