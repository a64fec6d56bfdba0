#include "capture/segments/device_pass.h"

#include "capture/schema/kernel_rows.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/names.h"
#include "base/text.h"
#include "capture/segments/sampled_part.h"
#include "protocol/counting.h"

namespace rafter::capture::segments {
namespace {

using capture::Integer;
using protocol::Kind;

constexpr size_t kNamedLosses = 10;

constexpr std::string_view kTransferKinds[] = {"copy", "fill", "map", "unmap", "migrate", "decompress"};
constexpr std::string_view kDirections[] = {"", "h2d", "d2h", "d2d", "h2h", "p2p"};
constexpr std::string_view kHostMemories[] = {"", "pageable", "pinned", "managed"};
constexpr std::string_view kMemoryKinds[] = {"device", "managed", "host"};

template <size_t Size>
std::string_view word_for(auto value, const std::string_view (&words)[Size]) {
  return static_cast<size_t>(value) < Size ? words[static_cast<size_t>(value)] : "";
}

Integer unless_zero(uint64_t value) { return value ? Integer(value) : Integer(); }

// The first position with this key. Work mostly arrives in launch order, so `hint` usually saves the search.
template <class Item, class KeyOf>
size_t seek(const std::vector<Item>& sorted, protocol::LaunchKey key, size_t& hint, KeyOf key_of) {
  const auto is_first = [&](size_t at) {
    return at < sorted.size() && std::invoke(key_of, sorted[at]) == key &&
           (at == 0 || std::invoke(key_of, sorted[at - 1]) != key);
  };
  if (is_first(hint + 1)) return ++hint;
  if (is_first(hint)) return hint;
  return hint = std::ranges::lower_bound(sorted, key, {}, key_of) - sorted.begin();
}

void set_shape(capture::Dispatch& row, const protocol::Kernel& kernel) {
  const bool in_items = kernel.header.flag & protocol::Kernel::kExtentInItems;
  Integer* columns[3][3] = {{&row.grid_x, &row.block_x, &row.global_x},
                            {&row.grid_y, &row.block_y, &row.global_y},
                            {&row.grid_z, &row.block_z, &row.global_z}};
  for (int axis = 0; axis < 3; ++axis) {
    const uint64_t extent = kernel.extent[axis];
    const uint64_t block = kernel.block[axis];
    *columns[axis][0] = !in_items ? Integer(extent)
                        : block   ? Integer((extent + block - 1) / block)
                                  : Integer();
    *columns[axis][1] = unless_zero(block);
    *columns[axis][2] = in_items ? extent : extent * block;
  }
  if (!(kernel.header.flag & protocol::Kernel::kHasResources)) return;
  row.registers = kernel.registers;
  row.shared_bytes = kernel.shared_bytes;
  // CUPTI reports 0 bytes of local memory even for a kernel that spills, so only the driver's figure is used.
  row.scratch_bytes = kernel.header.flag & protocol::kKernelFromLaunch ? kernel.scratch_bytes
                                                                       : unless_zero(kernel.scratch_bytes);
}

}  // namespace

void DevicePass::read(const Segment& segment, Stretch& stretch) {
  if (!survey_.has_device_work) return;
  counted_.emplace(segment, stretch, context_);
  kernels_seen_.assign(counted_->kernel_keys().size(), 0);
  segment.read_again(stretch.from, stretch.to, [&](const Block& block) {
    protocol::StackId& stack = allocating_stacks_[block.thread_id];
    block.for_each_record([&](RecordView record) { read(record, block.thread_id, stack); });
    if (!stack) allocating_stacks_.erase(block.thread_id);
  });
  context_.next.dispatch += std::ssize(counted_->kernel_keys());
}

void DevicePass::settle(const protocol::ClockBlock& time, uint64_t launched) {
  // A graph's launch goes on getting work, and a queue may be long.
  constexpr uint64_t kKeptWithWork = 1 << 15, kKeptWithoutWork = 1 << 20;
  free_allocations(time.monotonic_ns);
  tensors_.write_until(time.ticks);
  std::erase_if(launches_, [&](const Launch& launch) {
    if (launch.number + (launch.has_work ? kKeptWithWork : kKeptWithoutWork) >= launched) return false;
    if (launch.expected && survey_.dropped == 0) return false;
    if (launch.expected) count_unfinished(launch.expected);
    return true;
  });
}

void DevicePass::read(RecordView record, uint32_t thread_id, protocol::StackId& stack) {
  switch (record.kind()) {
    case Kind::kernel: return write_kernel(record.as<protocol::Kernel>());
    case Kind::transfer: return write_transfer(record.as<protocol::Transfer>());
    case Kind::kernel_opcodes: return write_opcodes(record.bytes());
    case Kind::graph_work: return origins_.read(record.as<protocol::GraphWork>());
    case Kind::failed: return report_failure(record.as<protocol::Failed>());
    case Kind::unfinished: return note_unfinished(record.as<protocol::Unfinished>());
    case Kind::allocation:
      return allocations_.push_back({record.as<protocol::Allocation>(), std::exchange(stack, 0)});
    case Kind::allocation_key: stack = stack_of_allocating(record.as<protocol::AllocationKey>().key); return;
    case Kind::call_stack: stack = record.as<protocol::CallStack>().stack; return;
    case Kind::launch:
      if (tensors_.awaits_launch(thread_id)) {
        const Launch* launch = find_launch(record.as<protocol::Launch>().key);
        tensors_.on_launch(thread_id, launch ? launch->origin.stack : 0);
      }
      [[fallthrough]];
    case Kind::call_begin:
    case Kind::call:
    case Kind::gap: stack = 0; return;
    default: return tensors_.read(record, thread_id);
  }
}

void DevicePass::finish() {
  free_allocations(UINT64_MAX);
  for (const auto& [address, made] : live_allocations_) write_allocation(made, std::nullopt);
  tensors_.finish();
  if (running_ && survey_.vendor_held_records) count_unfinished(running_);
  for (const Launch& launch : launches_) {
    // A process that goes on has work in flight, and its window ends before that.
    if (launch.expected && (!survey_.was_let_go() || survey_.in_window(launch.start_ns)))
      count_unfinished(launch.expected);
  }
  for (const auto& [name, count] : unfinished_) {
    const bool is_first = name == unfinished_[0].first && unfinished_.size() > 1;
    context_.lose("unfinished", count,
                  fmt::format("{} was launched but never seen to finish{}", label(name),
                              is_first ? ", and was the first such" : ""));
  }
}

Launch* DevicePass::find_launch(protocol::LaunchKey key) {
  const size_t at = key ? seek(launches_, key, launch_hint_, &Launch::key) : launches_.size();
  return at < launches_.size() && launches_[at].key == key ? &launches_[at] : nullptr;
}

// The first launch of a kernel loads its module, which allocates that module's variables.
protocol::StackId DevicePass::stack_of_allocating(protocol::LaunchKey call) {
  const Launch* launch = find_launch(call);
  return launch ? launch->stack : survey_.stacks.of_allocation(call);
}

DevicePass::Placed DevicePass::place(const auto& work) {
  Placed placed{.device_id = context_.device_id(work.device),
                .start_ns = static_cast<int64_t>(work.start_ns),
                .end_ns = static_cast<int64_t>(work.end_ns)};
  if (work.key) {
    const auto [queue, is_new] = queue_ids_.try_emplace({work.device, work.queue}, context_.next.queue);
    context_.next.queue += is_new;
    placed.queue_id = queue->second;
  }
  Launch* launch = find_launch(work.key);
  placed.origin = origins_.of(launch, work.key, work.start_ns);
  if (launch) {
    launch->expected = 0;
    launch->has_work = true;
    placed.call_id = launch->call_id;
    placed.launched_ns = launch->start_ns;
    if (launch->range_id != Launch::kNoRange) placed.range_id = launch->range_id;
  }
  if (const auto clock = survey_.device_clocks.find(work.device); clock != survey_.device_clocks.end()) {
    placed.start_ns = clock->second(work.start_ns);
    placed.end_ns = clock->second(work.end_ns);
  }
  placed.end_ns = std::max(placed.start_ns, placed.end_ns);
  return placed;
}

const std::string& DevicePass::demangled(protocol::StringId name) {
  const auto [entry, is_new] = demangled_.try_emplace(name);
  if (is_new) entry->second = demangle(survey_.string(name));
  return entry->second;
}

std::string DevicePass::label(protocol::StringId name) {
  return name ? ellipsize(valid_utf8(demangled(name)), 200) : "other work";
}

void DevicePass::write_opcodes(std::string_view record) {
  if (record.size() <= offsetof(protocol::KernelOpcodes, counts)) return;
  protocol::KernelOpcodes code{};
  std::memcpy(&code, record.data(), std::min(record.size(), sizeof code));
  for (size_t at = 0; at < code.counts.size(); ++at) {
    const auto [all, predicated] = code.counts[at];
    if (all == 0) continue;
    capture::KernelOpcode row{context_.process_id, demangled(code.kernel), protocol::kOpcodes[at].name, all,
                              predicated};
    if (const auto [weight, back_to_back] = code.weights[at]; weight > 0) {
      row.weight = weight;
      row.back_to_back = back_to_back;
    }
    context_.tables.add(row);
  }
  // It tells a kernel without arithmetic from one whose code was not seen.
  if (std::ranges::all_of(code.counts, [](auto count) { return count.all == 0; }))
    context_.tables.add(capture::KernelOpcode{context_.process_id, demangled(code.kernel), {}, 0, 0});
}

void DevicePass::write_kernel(const protocol::Kernel& kernel) {
  if (!counted_->keeps(kernel)) return;
  // Ids follow the order of launch, whatever the order of arrival.
  const size_t first = seek(counted_->kernel_keys(), kernel.key, kernel_hint_, std::identity());
  const auto id = static_cast<int64_t>(context_.next.dispatch + first + kernels_seen_[first]++);
  const Placed at = place(kernel);
  if (!at.call_id && survey_.is_stale(at.start_ns)) return;
  capture::Dispatch row{id,
                        at.call_id,
                        at.range_id,
                        context_.process_id,
                        at.device_id,
                        at.queue_id,
                        demangled(kernel.name),
                        at.start_ns,
                        at.end_ns};
  if (int64_t waited = 0; at.launched_ns && !__builtin_sub_overflow(at.start_ns, *at.launched_ns, &waited))
    row.latency_ns = waited;
  row.graph_id = unless_zero(kernel.graph);
  row.stack_id = at.origin.stack_id;
  row.operator_call_id = at.origin.operator_call_id;
  set_shape(row, kernel);
  counted_->complete(row, kernel);
  context_.tables.add(row);
  context_.sampled.note(row);
}

void DevicePass::write_transfer(const protocol::Transfer& transfer) {
  if (!counted_->keeps(transfer)) return;
  const Placed at = place(transfer);
  if (transfer.key ? !at.call_id && survey_.is_stale(at.start_ns) : !survey_.in_window(at.start_ns)) return;
  const capture::Transfer row{at.call_id,
                              context_.process_id,
                              at.device_id,
                              at.queue_id,
                              word_for(transfer.kind, kTransferKinds),
                              word_for(transfer.direction, kDirections),
                              transfer.bytes == protocol::kUnknownBytes ? Integer() : Integer(transfer.bytes),
                              at.start_ns,
                              at.end_ns,
                              at.range_id,
                              word_for(transfer.host_memory, kHostMemories),
                              at.origin.stack_id,
                              at.origin.operator_call_id};
  context_.tables.add(row);
  context_.sampled.note(row);
}

void DevicePass::report_failure(const protocol::Failed& failed) {
  Launch* launch = find_launch(failed.key);
  const std::string name = label(launch ? std::exchange(launch->expected, 0) : 0);
  if (failed.status == 0)
    return context_.lose("no-timestamps", 1, name + " ran, but the driver gave no times for it");
  context_.lose("failed", 1, fmt::format("{} ended with error {}, so it has no times", name, failed.status));
}

void DevicePass::note_unfinished(const protocol::Unfinished& work) {
  if (!work.header.flag) return count_unfinished(work.name);
  running_ = work.name;
}

void DevicePass::count_unfinished(protocol::StringId name) {
  const auto entry_for = [&](protocol::StringId id) {
    return std::ranges::find(unfinished_, id, &std::pair<protocol::StringId, int64_t>::first);
  };
  if (entry_for(name) == unfinished_.end() && unfinished_.size() >= kNamedLosses) name = 0;
  if (entry_for(name) == unfinished_.end()) unfinished_.emplace_back(name, 0);
  ++entry_for(name)->second;
}

void DevicePass::write_allocation(const Allocation& made, Integer freed_ns) {
  context_.tables.add(capture::Allocation{context_.process_id, context_.device_id(made.device),
                                          word_for(made.header.flag, kMemoryKinds), made.bytes, made.time_ns,
                                          freed_ns, context_.stack_id(made.stack)});
}

void DevicePass::free_allocations(uint64_t until_ns) {
  std::ranges::stable_sort(allocations_, {}, &protocol::Allocation::time_ns);
  auto event = allocations_.begin();
  for (; event != allocations_.end() && event->time_ns <= until_ns; ++event) {
    // A new allocation at a live address means that a device reset freed the old one.
    if (const auto old = live_allocations_.extract(event->address))
      write_allocation(old.mapped(), event->time_ns);
    if (event->bytes > 0) live_allocations_.emplace(event->address, *event);
  }
  allocations_.erase(allocations_.begin(), event);
}

}  // namespace rafter::capture::segments
