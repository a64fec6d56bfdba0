#include "record/recorder/process_context.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "protocol/pool.h"

namespace rafter::record {
namespace {

using protocol::Kind;

// CUDA reports an allocation soon after its call, so only the latest calls are needed.
constexpr size_t kMostAllocatingCalls = 1 << 16;
// Threads come and go without a record of it.
constexpr size_t kMostThreadNames = 4096;
constexpr size_t kFewestSweptBlocks = 1 << 14;
constexpr size_t kLargestBlock = sizeof(protocol::Chunk::data);

template <class Record>
Record record_as(std::string_view bytes) {
  Record record{};
  std::memcpy(&record, bytes.data(), std::min(bytes.size(), sizeof record));
  return record;
}

template <class Record>
std::string bytes_of_record(Record record) {
  record.header.kind = Record::kKind;
  record.header.size = sizeof record;
  return {reinterpret_cast<const char*>(&record), sizeof record};
}

void append_to(std::vector<ProcessContext::Block>& blocks, uint32_t thread_id, std::string_view records) {
  if (records.empty()) return;
  if (blocks.empty() || blocks.back().thread_id != thread_id ||
      blocks.back().records.size() + records.size() > kLargestBlock)
    blocks.push_back({thread_id, ""});
  blocks.back().records += records;
}

}  // namespace

template <class Made>
void ProcessContext::LiveBlocks<Made>::set(uint64_t address, uint64_t time, std::optional<Made> made) {
  if (Entry& entry = entries_[address]; time >= entry.time) entry = {time, made};
  if (entries_.size() < next_sweep_) return;
  // A free is remembered until the second sweep, which is long after any record that it overtook.
  std::erase_if(entries_, [](const auto& each) { return !each.second.made && each.second.was_swept; });
  size_t live = 0;
  for (auto& [at, entry] : entries_) entry.was_swept = true, live += entry.made.has_value();
  next_sweep_ = entries_.size() + std::max(live, kFewestSweptBlocks);
}

template <class Made>
void ProcessContext::LiveBlocks<Made>::for_each(auto visit) const {
  for (const auto& [address, entry] : entries_) {
    if (entry.made) visit(*entry.made);
  }
}

template <class Made>
void ProcessContext::LiveBlocks<Made>::free_if(auto predicate) {
  std::erase_if(entries_, [&](const auto& each) { return each.second.made && predicate(*each.second.made); });
}

void ProcessContext::add(uint32_t thread_id, std::string_view records) {
  Thread& thread = threads_[thread_id];
  while (records.size() >= sizeof(protocol::Header)) {
    const auto header = record_as<protocol::Header>(records);
    if (header.size < sizeof header || header.size > records.size()) break;
    add_record(header.kind, thread_id, thread, records.substr(0, header.size));
    records.remove_prefix(header.size);
  }
  if (!thread.stack && thread.origin.empty()) threads_.erase(thread_id);
}

void ProcessContext::add_record(Kind kind, uint32_t thread_id, Thread& thread, std::string_view record) {
  switch (kind) {
    case Kind::loss:
      // One with a count tells of events. One without tells of something that cannot be recorded at all.
      if (record_as<protocol::Loss>(record).count > 0) return;
      [[fallthrough]];
    case Kind::buffering:
    case Kind::kernel_opcodes:
    case Kind::module_name:
      if (kept_once_.emplace(record).second) append_to(kept_, thread_id, record);
      return;
    case Kind::thread_name: return name_thread(thread_id, record);
    case Kind::device:
      if (const auto device = record_as<protocol::Device>(record);
          device.header.flag == static_cast<uint8_t>(protocol::Api::opencl))
        opencl_devices_.insert(device.id);
      [[fallthrough]];
    case Kind::string:
    case Kind::library:
    case Kind::native_stack:
    case Kind::python_stack: return append_to(kept_, thread_id, record);
    case Kind::operator_call:
    case Kind::launch_site:
      if (thread.origin.size() + record.size() > kLargestBlock) thread.origin.clear();
      thread.origin += record;
      return;
    case Kind::graph_node:
      append_to(kept_, thread_id, std::exchange(thread.origin, ""));
      return append_to(kept_, thread_id, record);
    case Kind::call_stack: thread.stack = record_as<protocol::CallStack>(record).stack; return;
    case Kind::allocation_stack: {
      const auto call = record_as<protocol::AllocationStack>(record);
      allocating_calls_[call.key] = call.stack;
      if (allocating_calls_.size() > kMostAllocatingCalls) allocating_calls_.erase(allocating_calls_.begin());
      return;
    }
    case Kind::allocation_key: {
      const auto call = allocating_calls_.find(record_as<protocol::AllocationKey>(record).key);
      thread.stack = call == allocating_calls_.end() ? 0 : call->second;
      return;
    }
    case Kind::allocation: {
      const auto block = record_as<protocol::Allocation>(record);
      const std::pair made(block, std::exchange(thread.stack, 0));
      return allocations_.set(block.address, block.time_ns, block.bytes ? std::optional(made) : std::nullopt);
    }
    case Kind::tensor_made: {
      const auto tensor = record_as<protocol::TensorMade>(record);
      return tensors_.set(tensor.address, tensor.time, tensor);
    }
    case Kind::tensor_freed: {
      const auto freed = record_as<protocol::TensorFreed>(record);
      return tensors_.set(freed.address, freed.time, std::nullopt);
    }
    case Kind::launch:
      if (const auto launch = record_as<protocol::Launch>(record); launch.expected) {
        protocol::LaunchKey& launched = newest_[launch.key >> 56].launched;
        launched = std::max(launched, launch.key);
      }
      thread.origin.clear();
      [[fallthrough]];
    case Kind::call_begin:
    case Kind::call: thread.stack = 0; return;
    case Kind::gap:
    case Kind::thread_exit: thread = {}; return;
    case Kind::kernel: return finish(record_as<protocol::Kernel>(record).key);
    case Kind::transfer: return finish(record_as<protocol::Transfer>(record).key);
    case Kind::failed: return finish(record_as<protocol::Failed>(record).key);
    default: return;
  }
}

void ProcessContext::name_thread(uint32_t thread_id, std::string_view record) {
  const uint32_t named = record_as<protocol::ThreadName>(record).thread_id;
  thread_names_[named ? named : thread_id] = {++namings_, {thread_id, std::string(record)}};
  // The earliest half stays, since the threads that a program starts with tend to last.
  if (thread_names_.size() <= kMostThreadNames) return;
  std::erase_if(thread_names_, [&](const auto& name) {
    return name.second.first > kMostThreadNames / 2 && name.second.first + kMostThreadNames / 4 < namings_;
  });
}

void ProcessContext::finish(protocol::LaunchKey key) {
  if (key == 0) return;
  ++finished_work_;
  protocol::LaunchKey& finished = newest_[key >> 56].finished;
  finished = std::max(finished, key);
}

bool ProcessContext::awaits_work() const {
  return std::ranges::any_of(newest_,
                             [](const auto& api) { return api.second.finished < api.second.launched; });
}

void ProcessContext::forget_cuda_memory() {
  allocations_.free_if([&](const auto& made) { return !opencl_devices_.contains(made.first.device); });
}

std::vector<ProcessContext::Block> ProcessContext::state(uint64_t start_ns) const {
  std::vector<Block> all;
  for (const auto& [thread, name] : thread_names_) append_to(all, name.second.thread_id, name.second.records);
  allocations_.for_each([&](const auto& made) {
    auto [allocation, stack] = made;
    allocation.time_ns = start_ns;
    append_to(all, 0,
              bytes_of_record(protocol::CallStack{.stack = stack}).append(bytes_of_record(allocation)));
  });
  tensors_.for_each([&](protocol::TensorMade tensor) {
    tensor.header.flag = 0;
    append_to(all, 0, bytes_of_record(tensor));
  });
  return all;
}

}  // namespace rafter::record
