#include "analysis/memory/holdings.h"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/device_time.h"
#include "base/text.h"

namespace rafter::analysis::memory {
namespace {

constexpr const char* kOnDevice = "kind IS DISTINCT FROM 'host' AND ";

struct Block {
  Holder holder;
  Interval life;
  int64_t bytes;
  int64_t stack_id;
};

template <class Visit>
void for_each_block(const Selection& selection, const char* table, const std::string& condition,
                    Visit visit) {
  const std::string sql = fmt::format(
      "SELECT {}, start_ns, coalesce(end_ns, {}), bytes, coalesce(stack_id, -1) FROM {} "
      "WHERE bytes > 0 AND start_ns IS NOT NULL AND {}",
      kHolderColumns, INT64_MAX, table, condition);
  selection.database().scan(sql, [&](capture::IntegerChunk chunk) {
    const auto& columns = chunk.columns;
    for (size_t row = 0; row < chunk.rows; ++row) {
      visit(Block{{columns[0][row], columns[1][row]},
                  {columns[2][row], columns[3][row]},
                  columns[4][row],
                  columns[5][row]});
    }
  });
}

}  // namespace

int64_t total_bytes(const HeldByLine& held) {
  int64_t sum = 0;
  for (const auto& [line, own] : held) sum += own.bytes;
  return sum;
}

std::optional<int64_t> Moment::cached_bytes() const {
  if (!allocated_bytes || !reserved_bytes) return std::nullopt;
  return std::max<int64_t>(*reserved_bytes - *allocated_bytes, 0);
}

std::string on_chosen_devices(const Selection& selection) {
  const std::vector<std::string>& devices = selection.filters().devices;
  return devices.empty() ? "true" : fmt::format("device_id IN ({})", join(devices, ", "));
}

Holdings::Holdings(const Selection& selection, const code::Stacks& stacks, ShowTensors show_tensors)
    : selection_(selection),
      stacks_(stacks),
      show_tensors_(std::move(show_tensors)),
      in_allocator_(stacks.size()) {
  for (code::StackIndex at = 0; at < stacks.size(); ++at) {
    in_allocator_[at] = stacks.frame(at).library.find("libc10_cuda") != std::string::npos ||
                        (stacks.caller(at) != code::kNone && in_allocator_[stacks.caller(at)]);
  }
  if (selection.capture().row_count("tensors") > 0) {
    selection.database().for_each_row(
        fmt::format("SELECT DISTINCT {} FROM tensors WHERE {}", kHolderColumns, on_chosen_devices(selection)),
        [&](capture::Row& row) {
          tensor_peaks_[{*row.integer(0), *row.integer(1)}] = {};
        });
  }
  find_peaks();
}

bool Holdings::is_filling_cache(Holder holder, code::StackIndex stack) const {
  return stack != code::kNone && in_allocator_[stack] && tensor_peaks_.contains(holder);
}

// Beside tensors, only those count that are known not to be their cache. Outside a capture window CUDA's
// allocations have no stacks, and cannot be told from it.
bool Holdings::counts_allocation(Holder holder, code::StackIndex stack) const {
  return !tensor_peaks_.contains(holder) || (stack != code::kNone && !in_allocator_[stack]);
}

std::map<Holder, Curve> Holdings::read_allocations(PageCache& pages) const {
  std::map<Holder, Curve> curves;
  if (selection_.capture().row_count("allocations") == 0) return curves;
  for_each_block(selection_, "allocations", kOnDevice + on_chosen_devices(selection_),
                 [&](const Block& block) {
                   if (counts_allocation(block.holder, stacks_.find(block.stack_id)))
                     curves.try_emplace(block.holder, pages).first->second.add(block.life, block.bytes);
                 });
  for (auto& [holder, curve] : curves) curve.finish();
  return curves;
}

void Holdings::find_peaks() {
  PageCache pages(Curve::cache_bytes());
  const std::map<Holder, Curve> curves = read_allocations(pages);
  for (const auto& [holder, curve] : curves) {
    with_allocations_.insert(holder);
    const Curve::Point peak = curve.peak_in({selection_.start_ns(), selection_.end_ns()});
    if (peak.bytes > 0) peaks_[holder] = {{peak.time_ns}, peak.bytes};
  }
  if (!tensor_peaks_.empty()) find_peaks_of_tensors(curves);
}

// Each tensor comes with the allocator's total, so there is no need to sort millions of them.
void Holdings::find_peaks_of_tensors(const std::map<Holder, Curve>& curves) {
  // Outside a capture window, the totals include blocks that have no rows.
  IntervalSet recorded = recorded_time(selection_);
  const std::vector<Interval>& windows = recorded.intervals();
  const std::string sql = fmt::format(
      "SELECT {}, start_ns, allocated_bytes, reserved_bytes FROM tensors WHERE {} "
      "AND start_ns + allocated_bytes + reserved_bytes IS NOT NULL",
      kHolderColumns, on_chosen_devices(selection_));
  selection_.database().scan(sql, [&](capture::IntegerChunk chunk) {
    const auto& columns = chunk.columns;
    for (size_t row = 0; row < chunk.rows; ++row) {
      const Holder holder{columns[0][row], columns[1][row]};
      const int64_t time_ns = columns[2][row];
      const auto curve = curves.find(holder);
      const int64_t bytes = columns[3][row] + (curve == curves.end() ? 0 : curve->second.bytes_at(time_ns));
      Peak& peak = tensor_peaks_[holder];
      if (bytes < peak.bytes || (bytes == peak.bytes && time_ns > peak.moment.time_ns)) continue;
      const auto window = std::ranges::lower_bound(windows, time_ns, {}, &Interval::end);
      if (window != windows.end() && window->start <= time_ns)
        peak = {{time_ns, columns[3][row], columns[4][row]}, bytes};
    }
  });
  for (auto [holder, peak] : tensor_peaks_) {
    // The peak may instead be that of the other allocations, or no tensor was made while recording.
    const auto others = peaks_.find(holder);
    std::optional<Moment> rival;
    if (others != peaks_.end() &&
        others->second.bytes > peak.bytes - peak.moment.allocated_bytes.value_or(0)) {
      rival = others->second.moment;
    } else if (peak.bytes == 0) {
      rival = Moment{windows.empty() ? selection_.start_ns() : windows[0].start};
    }
    if (const int64_t bytes = rival ? total_bytes(at(holder, {*rival})[0]) : 0; rival && bytes > peak.bytes)
      peak = {*rival, bytes};
    if (peak.bytes > 0) peaks_[holder] = peak;
  }
}

std::vector<HeldByLine> Holdings::at(Holder holder, const std::vector<Moment>& moments) const {
  std::vector<HeldByLine> held(moments.size());
  if (moments.empty()) return held;
  const auto add = [&](const Block& block) {
    for (auto moment = std::ranges::lower_bound(moments, block.life.start, {}, &Moment::time_ns);
         moment != moments.end() && moment->time_ns < block.life.end; ++moment) {
      Held& own = held[moment - moments.begin()][stacks_.line_of(stacks_.find(block.stack_id))];
      own = {own.blocks + 1, own.bytes + block.bytes};
    }
  };
  const std::string condition =
      fmt::format("coalesce(process_id, -1) = {} AND coalesce(device_id, -1) = {} AND start_ns <= {}",
                  holder.first, holder.second, moments.back().time_ns);
  if (tensor_peaks_.contains(holder)) {
    std::vector<int64_t> times(moments.size());
    std::ranges::transform(moments, times.begin(), &Moment::time_ns);
    if (show_tensors_) show_tensors_(times);
    for_each_block(selection_, "tensors", condition, add);
    for (size_t moment = 0; moment < moments.size(); ++moment) {
      // The allocator knows of blocks that were made before Rafter followed it, or whose records were
      // dropped.
      const int64_t unseen = moments[moment].allocated_bytes.value_or(0) - total_bytes(held[moment]);
      if (unseen > 0) held[moment][code::kNone].bytes += unseen;
    }
  }
  if (!with_allocations_.contains(holder)) return held;
  for_each_block(selection_, "allocations", kOnDevice + condition, [&](const Block& block) {
    if (counts_allocation(holder, stacks_.find(block.stack_id))) add(block);
  });
  return held;
}

}  // namespace rafter::analysis::memory
