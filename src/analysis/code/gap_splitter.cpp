#include "analysis/code/gap_splitter.h"

#include <cmath>

#include "analysis/findings/names.h"

namespace rafter::analysis::code {
namespace {

int64_t length(Interval time) { return time.end - time.start; }

Interval clipped(Interval time, Interval to) {
  return {std::clamp(time.start, to.start, to.end), std::clamp(time.end, to.start, to.end)};
}

// These last through the calls that are made in them, and go on between them.
bool is_phase(Doing doing) {
  return doing == Doing::gc || doing == Doing::dataloader || doing == Doing::import ||
         doing == Doing::compile;
}

void add(IdleShare& share, Interval gap, int64_t ns) {
  share.ns += ns;
  share.parts.push_back({gap, ns});
}

// The parts add up to `ns`, whatever the rounding.
template <class Weights, class Give>
void share_out(int64_t ns, const Weights& weights, Give give) {
  double total = 0;
  for (const auto& [key, weight] : weights) total += weight;
  double so_far = 0;
  int64_t given = 0;
  for (const auto& [key, weight] : weights) {
    so_far += weight;
    const int64_t due =
        so_far >= total ? ns : std::min<int64_t>(ns, std::llround(static_cast<double>(ns) * so_far / total));
    if (due > given) give(key, due - given);
    given = due;
  }
}

}  // namespace

double instants_in(Interval row, Interval time) {
  const double count = std::max(std::round(1.0 * length(row) / kSampleNs), 1.0);
  const auto before = [&](int64_t ns) {
    return std::clamp(
        std::ceil(count * static_cast<double>(ns - row.start) / static_cast<double>(length(row)) - 0.5), 0.0,
        count);
  };
  return before(time.end) - before(time.start);
}

// Autograd's thread has no frame of the user's, while the work that it launches has its forward line.
StackIndex GapSplitter::with_line(StackIndex stack, StackIndex otherwise) const {
  return stack == kNone || stacks_.owner_of_line(stack) < stacks_.owner_of_line(otherwise) ? otherwise
                                                                                           : stack;
}

void GapSplitter::split(const IdleTime::LongGap& gap) {
  gap_ = gap.time;
  in_gap_.clear();
  if (const HostThreads::Thread* thread = gap.launch.thread) {
    const HostThreads::Call& launch = gap.launch.call;
    const Interval launching = clipped(launch.time, gap.time);
    const StackIndex launcher =
        gap.stack == kNone && launch.time.start >= gap.time.end ? kNone : with_line(launch.stack, gap.stack);
    const Interval before{gap.time.start, launching.start};
    int64_t now = before.start;
    for (const HostThreads::Call& call : HostThreads::calls_during(*thread, before)) {
      const Interval time = clipped(call.time, before);
      const StackIndex stack = with_line(call.stack, launcher);
      split_between_calls(*thread, {now, time.start}, stack);
      // A copy that began before the device fell idle is waiting for its own end.
      const bool waits =
          host_.waits(call) || (call.time.start < gap.time.start && findings::is_copy(host_.name(call.name)));
      in_gap_[{stack, waits ? Doing::wait : Doing::call, call.name}] += length(time);
      now = time.end;
    }
    split_between_calls(*thread, {now, before.end}, launcher);
    in_gap_[{launcher, Doing::launch, launch.name}] += length(launching);
    in_gap_[{gap.stack, Doing::queued}] += gap.time.end - std::max(launching.start, launching.end);
  } else {
    in_gap_[{gap.stack, Doing::host}] += length(gap.time);
  }
  for (const auto& [cause, ns] : in_gap_) {
    if (ns > 0) add(shares_[cause], gap.time, ns);
  }
}

void GapSplitter::split_between_calls(const HostThreads::Thread& thread, Interval time, StackIndex next) {
  if (length(time) <= 0) return;
  const bool is_pooled = is_sampled_ && length(time) < kShortestSampledNs;
  Weights weights;
  weigh(thread, time, next, is_pooled, weights);
  if (is_pooled) {
    Pool& pool = pools_[next];
    pool.stretches.push_back({gap_, length(time)});
    for (const auto& [cause, weight] : weights) pool.samples[{gap_.start, gap_.end, cause}] += weight;
    return;
  }
  if (weights.empty()) weights[{next, Doing::host}] = 1;
  share_out(length(time), weights, [&](const Cause& cause, int64_t ns) { in_gap_[cause] += ns; });
}

void GapSplitter::weigh(const HostThreads::Thread& thread, Interval time, StackIndex next, bool by_instants,
                        Weights& weights) const {
  // A framework's own thread is waiting for the main one, or working for it.
  const auto leave_to_main = [&](Interval part) {
    if (length(part) <= 0) return;
    if (thread.main) return weigh(*thread.main, part, next, by_instants, weights);
    weights[{next, Doing::host}] += static_cast<double>(length(part)) / (by_instants ? kSampleNs : 1);
  };
  int64_t now = time.start;
  host_.samples().for_each_during(thread.id, time, [&](const ThreadSamples::Sample& sample) {
    const Interval part = clipped(sample.time, time);
    leave_to_main({now, part.start});
    now = part.end;
    // It was taken in a call nearby, whose time is known exactly.
    if (is_sampled_ && host_.is_of_call(sample.stack) && !is_phase(sample.doing)) return;
    const bool has_own_work = sample.doing != Doing::blocked && stacks_.line_of(next) != kNone;
    if (thread.main && !has_own_work && stacks_.line_of(sample.stack) == kNone) {
      leave_to_main(part);
    } else if (const double weight =
                   by_instants ? instants_in(sample.time, part) : static_cast<double>(length(part));
               weight > 0) {
      StackIndex stack = with_line(sample.stack, next);
      if (thread.main) {
        host_.samples().for_each_during(thread.main->id, part, [&](const ThreadSamples::Sample& of_main) {
          stack = with_line(stack, of_main.stack);
        });
      }
      weights[{stack, sample.doing}] += weight;
    }
  });
  leave_to_main({now, time.end});
}

std::vector<IdleShare> GapSplitter::finish() {
  for (const auto& [next, pool] : pools_) {
    int64_t total_ns = 0;
    for (const auto& [gap, ns] : pool.stretches) {
      total_ns += ns;
      if (pool.samples.empty()) add(shares_[{next, Doing::host}], gap, ns);
    }
    share_out(total_ns, pool.samples, [&](const auto& sample, int64_t ns) {
      const auto& [start, end, cause] = sample;
      add(shares_[cause], {start, end}, ns);
    });
  }
  std::vector<IdleShare> shares;
  shares.reserve(shares_.size());
  for (auto& [cause, share] : shares_) {
    share.stack = cause.stack;
    share.doing = cause.doing;
    if (cause.call != kNone) share.call = host_.name(cause.call);
    shares.push_back(std::move(share));
  }
  return shares;
}

}  // namespace rafter::analysis::code
