#include "analysis/steps/found_loop.h"

#include <algorithm>

#include "analysis/steps/contents.h"
#include "analysis/steps/repeats.h"

namespace rafter::analysis::steps {
namespace {

// The loop is chosen from this many launches in the middle of the run, and then followed through all.
constexpr size_t kLaunchesSearched = 200'000;
constexpr size_t kMostPassesOfStartUp = 3;
// One layer of a transformer has no more kernels of attention than this, and no fewer kernels in all.
constexpr int64_t kMostAttentionsInLayer = 4;
constexpr int64_t kFewestKernelsInLayer = 6;

bool is_layer(const Contents& pass) {
  const bool goes_both_ways = pass.backward_attentions > 0 && pass.backward_attentions < pass.attentions;
  return pass.attentions > 0 && pass.attentions <= kMostAttentionsInLayer && pass.readbacks == 0 &&
         !pass.has_optimizer && !goes_both_ways;
}

// Loops nest: layers in micro-batches in steps in epochs, or layers in tokens in requests. The outer one is
// the step unless the inner one shows signs of being whole.
bool inner_is_step(const Contents& outer, const Contents& inner, int64_t passes) {
  if (outer.has_optimizer) return inner.has_optimizer;
  if (inner.readbacks > 0 || inner.attentions > kMostAttentionsInLayer) return true;
  if (is_layer(inner) || inner.kernels < 2) return false;
  int64_t rest = 0;
  int64_t familiar = 0;
  for (const auto& [name, kernel] : outer.by_name) {
    const auto own = inner.by_name.find(name);
    const int64_t more =
        std::max<int64_t>(kernel.count - (own == inner.by_name.end() ? 0 : passes * own->second.count), 0);
    rest += more;
    if (own != inner.by_name.end()) familiar += more;
  }
  // The outer loop only adds a look at the result, or runs some of the same kernels again, as evaluation
  // does.
  const bool only_checks = rest <= 1 && outer.readbacks > 0 && outer.uploads == passes * inner.uploads;
  return only_checks || (rest >= inner.kernels && 5 * familiar >= 4 * rest);
}

// The loop that a sequence of stacks, or of kernels' names, shows.
struct FoundUnit {
  uint32_t Symbol::*key = nullptr;
  Anchor anchor;
  size_t after_anchor = 0;
  size_t length = 0;
  double cover = 0;
  bool is_part = false;
};

// An optimizer ends a step, however the capture begins and ends.
size_t start_after_optimizer(std::span<const Launch> window, const Launches& launches, size_t start,
                             size_t length) {
  std::vector<size_t> places;
  for (size_t at = start; at < start + length; ++at) {
    if (launches.symbol(window[at]).is_optimizer) places.push_back(at);
  }
  size_t longest = 0;
  size_t best = start;
  for (size_t at = 0; at < places.size(); ++at) {
    const size_t next = at + 1 < places.size() ? places[at + 1] : places[0] + length;
    if (next - places[at] <= longest) continue;
    longest = next - places[at];
    // What the loop's own ends say is kept if it puts the border in the same stretch, close to the optimizer.
    const size_t behind = (start + length - 1 - places[at]) % length;
    best = 4 * behind < longest ? start : places[at] + 1;
  }
  return best + length <= window.size() ? best : best >= length ? best - length : start;
}

// A window in the middle shows neither end of the loop, so this follows the pass back to where the repeats
// begin.
size_t start_from_afar(const Launches& launches, uint32_t Symbol::*key, size_t offset, const Repeat& repeat) {
  const auto item = [&](size_t at) { return launches.symbol(launches.all[at]).*key; };
  size_t begin = offset + repeat.first;
  while (begin > 0 && item(begin - 1) == item(begin - 1 + repeat.length)) --begin;
  const size_t behind = (offset + repeat.first - begin) % repeat.length;
  return behind <= repeat.first ? repeat.first - behind : repeat.first + repeat.length - behind;
}

FoundUnit unit_by(const Launches& launches, uint32_t Symbol::*key) {
  const size_t size = std::min(launches.all.size(), kLaunchesSearched);
  const size_t offset = (launches.all.size() - size) / 2;
  const std::span<const Launch> window = launches.between(offset, offset + size);
  std::vector<uint32_t> items;
  std::vector<int64_t> weights{0};
  for (const Launch& launch : window) {
    const Symbol& symbol = launches.symbol(launch);
    items.push_back(symbol.*key);
    weights.push_back(weights.back() +
                      (symbol.kind == Symbol::Kind::compute ? launch.end_ns - launch.start_ns : 0));
  }
  const std::vector<Repeat> repeats = find_repeats(items, weights);
  const Repeat* chosen = nullptr;
  std::optional<Contents> pass;
  for (const Repeat& repeat : repeats) {
    Contents inner(launches, offset + repeat.first, offset + repeat.first + repeat.length);
    if (inner.kernels == 0) continue;
    if (chosen) {
      const auto passes = std::ranges::lower_bound(repeat.places, chosen->first + chosen->length) -
                          std::ranges::lower_bound(repeat.places, chosen->first);
      // Start-up may repeat itself a few times, as when a compiler tries out variants of a kernel.
      const bool follows = chosen->places.size() <= kMostPassesOfStartUp &&
                           repeat.places.size() > chosen->places.size() &&
                           repeat.places[repeat.places.size() / 8] > chosen->places.back();
      if (!follows && (passes < 2 || !inner_is_step(*pass, inner, passes))) continue;
    }
    chosen = &repeat;
    pass = std::move(inner);
  }
  if (!chosen) return {};
  const size_t seen =
      offset > 0 ? start_from_afar(launches, key, offset, *chosen) : start_of_pass(items, *chosen);
  const size_t start =
      start_after_optimizer(window, launches, std::min(seen, size - chosen->length), chosen->length);
  const auto [anchor, after_anchor] = last_anchor(items, *chosen, start);
  return {key,           anchor,
          after_anchor,  chosen->length,
          chosen->cover, is_layer(*pass) && pass->kernels >= kFewestKernelsInLayer};
}

FoundUnit best_unit(const Launches& launches) {
  const auto distinct = [&](uint32_t Symbol::*key) {
    std::set<uint32_t> keys;
    for (const Symbol& symbol : launches.symbols) keys.insert(symbol.*key);
    return keys.size();
  };
  const FoundUnit by_stack = unit_by(launches, &Symbol::site);
  if (by_stack.cover > 0.9 || distinct(&Symbol::site) == distinct(&Symbol::name)) return by_stack;
  // Stacks tell more, but hide a loop that is entered from several lines.
  const FoundUnit by_name = unit_by(launches, &Symbol::name);
  return by_name.cover > by_stack.cover + 0.25 ? by_name : by_stack;
}

}  // namespace

Cuts find_loop(const Launches& launches) {
  const FoundUnit unit = best_unit(launches);
  if (unit.length == 0) return {};
  const std::vector<Launch>& all = launches.all;
  Cuts cuts{unit.is_part ? Source::part : Source::loop};
  uint32_t before = Anchor::kAny;
  size_t first = 0;
  for (size_t at = 0; at < all.size(); ++at) {
    const uint32_t item = launches.symbol(all[at]).*unit.key;
    const bool is_anchor =
        item == unit.anchor.item && (unit.anchor.before == Anchor::kAny || before == unit.anchor.before);
    before = item;
    const size_t end = at + 1 + unit.after_anchor;
    if (!is_anchor || end > all.size()) continue;
    // Set-up and the final read-back may have the anchor too, but have too little else to be a step.
    if (2 * (end - first) <= unit.length) {
      if (cuts.all.empty()) first = end;
      continue;
    }
    if (cuts.all.empty()) first = std::max(first, end - std::min(end, unit.length));
    if (cuts.all.size() < launches.most_steps) {
      cuts.all.push_back({first, end, all[end - 1].launched_ns + 1});
    } else {
      ++cuts.unlisted;
    }
    first = end;
  }
  if (cuts.all.size() < 2) return {};
  if (launches.later_kernels > 0) {
    const auto kernels = [&](size_t from, size_t to) {
      return std::ranges::count_if(launches.between(from, to),
                                   [&](const Launch& launch) { return launches.symbol(launch).is_kernel(); });
    };
    // The loop is taken to go on to the end as it went in its last listed steps.
    const size_t recent = std::min<size_t>(cuts.all.size(), 100);
    const int64_t in_recent = kernels(cuts.all[cuts.all.size() - recent].first, cuts.all.back().end);
    cuts.unlisted += (launches.later_kernels + kernels(first, all.size())) * static_cast<int64_t>(recent) /
                     std::max<int64_t>(in_recent, 1);
  }
  // The first is whole, but for the host's work before its first launch.
  cuts.host_start_ns = all[cuts.all[0].first].launched_ns;
  return cuts;
}

}  // namespace rafter::analysis::steps
