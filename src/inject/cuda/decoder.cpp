#include "inject/cuda/decoder.h"

#include <map>

#include "inject/cuda/device_launches.h"
#include "inject/cuda/devices.h"
#include "inject/cuda/opcodes.h"
#include "inject/cuda/windows.h"
#include "inject/runtime/cold.h"
#include "inject/runtime/definitions.h"
#include "inject/stacks/stacks.h"
#include "protocol/operators.h"

namespace rafter::inject::cuda {
namespace {

using protocol::Direction;
using protocol::TransferKind;

// The oldest layouts that CUDA 12 writes.
using KernelRecord = CUpti_ActivityKernel9;
using CopyRecord = CUpti_ActivityMemcpy5;
using PeerCopyRecord = CUpti_ActivityMemcpyPtoP4;
using FillRecord = CUpti_ActivityMemset4;
using MemoryRecord = CUpti_ActivityMemory3;
using MigrationRecord = CUpti_ActivityUnifiedMemoryCounter2;

// What CUDA 12.8 added. They are spelt out so that a build with older headers reads them too.
struct BatchedCopyRecord {
  CopyRecord copy;
  uint64_t copyCount;
};
struct DecompressionRecord {
  uint32_t kind, deviceId, contextId, streamId, channelId, channelType, correlationId, operations;
  uint64_t bytes, reserved, start, end;
};
#if CUPTI_API_VERSION >= 26
static_assert(offsetof(BatchedCopyRecord, copyCount) == offsetof(CUpti_ActivityMemcpy6, copyCount));
static_assert(offsetof(DecompressionRecord, end) == offsetof(CUpti_ActivityMemDecompress, end));
static_assert(kDecompressionKind == CUPTI_ACTIVITY_KIND_MEM_DECOMPRESS);
#endif

// Only its upper bits matter, so it moves rarely and launching threads do not fight over it.
std::atomic<uint64_t> recent_correlation{uint64_t{1} << 32};
std::atomic<uint64_t> numbering{0};

// Guarded by ColdLock.
struct LiveAllocations {
  std::map<uint64_t, protocol::Allocation> by_address;
  uint64_t unseen_since_ns = 0;
};
std::atomic<bool> follows_allocations{false};

template <class Record>
const Record& as(const CUpti_Activity& record) {
  return *static_cast<const Record*>(static_cast<const void*>(&record));
}

bool has_times(const auto& record) { return record.start != 0 && record.end >= record.start; }

void write_graph_node(const auto& work) {
  if constexpr (requires { work.graphNodeId; }) {
    if (work.graphNodeId == 0 || !has_times(work) || !stacks::enabled()) return;
    on_graph_work();
    emit(protocol::GraphWork{
        {}, launch_key(work.correlationId), work.start - clock_offset_ns, node_key(work.graphNodeId)});
  }
}

void write_kernel(const KernelRecord& kernel) {
  const protocol::StringId name = intern_recurring(kernel.name);
  report_device_launches(kernel.name);
  write_opcodes(name, kernel.name);
  // A launch call accounts for its own kernel when that is missing, but not for a graph's.
  if (!has_times(kernel) && kernel.graphId != 0) emit(protocol::Unfinished{.name = name});
  if (!has_times(kernel)) return;
  write_graph_node(kernel);
  const auto number = [](int32_t value) { return static_cast<uint32_t>(value); };
  emit(protocol::Kernel{
      .header = flagged(protocol::Kernel::kHasResources),
      .device = device_id(kernel.deviceId),
      .key = launch_key(kernel.correlationId),
      .start_ns = kernel.start - clock_offset_ns,
      .end_ns = kernel.end - clock_offset_ns,
      .queue = kernel.streamId,
      .name = name,
      .extent = {number(kernel.gridX), number(kernel.gridY), number(kernel.gridZ)},
      .block = {number(kernel.blockX), number(kernel.blockY), number(kernel.blockZ)},
      .registers = kernel.registersPerThread,
      .shared_bytes = number(kernel.staticSharedMemory + kernel.dynamicSharedMemory),
      .scratch_bytes = kernel.localMemoryPerThread,
      .graph = kernel.graphId,
  });
}

void write_transfer(const auto& record, protocol::Transfer transfer) {
  if (!has_times(record))
    return report_loss("unfinished", 1, "a CUDA copy or fill had not finished when tracing ended");
  transfer.start_ns = record.start - clock_offset_ns;
  transfer.end_ns = record.end - clock_offset_ns;
  emit(transfer);
}

void write_on_stream(const auto& record, TransferKind kind, Direction direction,
                     protocol::HostMemory host = {}) {
  write_graph_node(record);
  write_transfer(record, {.device = device_id(record.deviceId),
                          .key = launch_key(record.correlationId),
                          .queue = record.streamId,
                          .kind = kind,
                          .direction = direction,
                          .host_memory = host,
                          .bytes = record.bytes});
}

Direction direction_of(uint8_t copy_kind) {
  switch (copy_kind) {
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOA: return Direction::h2d;
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOH:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOH: return Direction::d2h;
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOA:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOA: return Direction::d2d;
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOH: return Direction::h2h;
    case CUPTI_ACTIVITY_MEMCPY_KIND_PTOP: return Direction::p2p;
    default: return Direction::unknown;
  }
}

protocol::HostMemory host_memory_of(const CopyRecord& copy) {
  const auto either_is = [&](CUpti_ActivityMemoryKind kind) {
    return copy.srcKind == kind || copy.dstKind == kind;
  };
  if (either_is(CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE)) return protocol::HostMemory::pageable;
  if (either_is(CUPTI_ACTIVITY_MEMORY_KIND_PINNED)) return protocol::HostMemory::pinned;
  return either_is(CUPTI_ACTIVITY_MEMORY_KIND_MANAGED) ? protocol::HostMemory::managed
                                                       : protocol::HostMemory::unknown;
}

// CUPTI times a batch as a whole, so one row stands for all of it.
void report_batch(uint64_t operations) {
  if (operations <= 1) return;
  report_loss(
      "merged-transfers", operations - 1,
      "batched copies or decompressions have no row of their own; one row has the bytes and the time of "
      "each batch");
}

void write_migration(const MigrationRecord& record) {
  const bool to_host = record.counterKind == CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH;
  const bool from_host = record.counterKind == CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD;
  write_transfer(record, {.device = device_id(to_host ? record.srcId : record.dstId),
                          .kind = TransferKind::migrate,
                          .direction = to_host     ? Direction::d2h
                                       : from_host ? Direction::h2d
                                                   : Direction::p2p,
                          .host_memory = protocol::HostMemory::managed,
                          .bytes = record.value});
}

void write_allocation(const MemoryRecord& record) {
  const bool on_host = record.memoryKind == CUPTI_ACTIVITY_MEMORY_KIND_PINNED;
  const bool managed = record.memoryKind == CUPTI_ACTIVITY_MEMORY_KIND_MANAGED ||
                       record.memoryKind == CUPTI_ACTIVITY_MEMORY_KIND_MANAGED_STATIC;
  const bool allocates = record.memoryOperationType == CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_ALLOCATION;
  if (allocates && record.correlationId && stacks::enabled())
    emit(protocol::AllocationKey{.key = launch_key(record.correlationId)});
  const protocol::Allocation allocation{flagged(on_host   ? protocol::MemoryKind::host
                                                : managed ? protocol::MemoryKind::managed
                                                          : protocol::MemoryKind::device),
                                        device_id(record.deviceId), record.address,
                                        allocates ? record.bytes : 0, record.timestamp - clock_offset_ns};
  emit(allocation);
  if (!follows_allocations) return;
  const ColdLock lock;
  auto& live = immortal<LiveAllocations>().by_address;
  allocates ? void(live[record.address] = allocation) : void(live.erase(record.address));
}

}  // namespace

protocol::LaunchKey launch_key(uint32_t correlation_id) {
  const uint64_t recent = recent_correlation.load(std::memory_order_relaxed);
  const auto ahead = static_cast<int32_t>(correlation_id - static_cast<uint32_t>(recent));
  if (ahead > (1 << 20)) recent_correlation.store(recent + ahead, std::memory_order_relaxed);
  return protocol::launch_key(protocol::Api::cuda, recent + ahead);
}

uint64_t node_key(uint64_t node_id) {
  const uint64_t number = numbering.load(std::memory_order_relaxed);
  return number == 0 ? node_id : protocol::mix(protocol::mix(0, number), node_id);
}

void begin_new_numbering() {
  ++numbering;
  // Whichever id comes next, its key is then above all earlier ones.
  recent_correlation += uint64_t{1} << 33;
}

void follow_allocations() { follows_allocations = true; }

void end_allocations() {
  const ColdLock lock;
  immortal<LiveAllocations>().unseen_since_ns = protocol::monotonic_ns();
}

void forget_allocations() {
  const ColdLock lock;
  auto& live = immortal<LiveAllocations>();
  for (auto& [address, allocation] : live.by_address) {
    allocation.bytes = 0;
    allocation.time_ns = live.unseen_since_ns;
    emit(allocation);
  }
  live.by_address.clear();
}

CUpti_ActivityKind kind_of(const CUpti_Activity& record) {
  return static_cast<CUpti_ActivityKind>(as<uint32_t>(record) & INT32_MAX);
}

Queued queued_work(const CUpti_Activity& record) {
  const auto of = [](const auto& work, const char* name = nullptr) {
    return Queued{launch_key(work.correlationId), work.streamId, work.graphId ? name : nullptr};
  };
  switch (static_cast<uint32_t>(kind_of(record))) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
      return of(as<KernelRecord>(record), as<KernelRecord>(record).name);
    case CUPTI_ACTIVITY_KIND_MEMCPY: return of(as<CopyRecord>(record));
    case CUPTI_ACTIVITY_KIND_MEMCPY2: return of(as<PeerCopyRecord>(record));
    case CUPTI_ACTIVITY_KIND_MEMSET: return of(as<FillRecord>(record));
    case kDecompressionKind: {
      const auto& batch = as<DecompressionRecord>(record);
      return {launch_key(batch.correlationId), batch.streamId, nullptr};
    }
    default: return {};
  }
}

bool is_finished(const CUpti_Activity& record) {
  if (as<uint32_t>(record) > INT32_MAX) return false;
  switch (as<uint32_t>(record)) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL: return has_times(as<KernelRecord>(record));
    case CUPTI_ACTIVITY_KIND_MEMCPY: return has_times(as<CopyRecord>(record));
    case CUPTI_ACTIVITY_KIND_MEMCPY2: return has_times(as<PeerCopyRecord>(record));
    case CUPTI_ACTIVITY_KIND_MEMSET: return has_times(as<FillRecord>(record));
    case CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER: return has_times(as<MigrationRecord>(record));
    case CUPTI_ACTIVITY_KIND_MEMORY2: return as<MemoryRecord>(record).timestamp != 0;
    case kDecompressionKind: return has_times(as<DecompressionRecord>(record));
    default: return true;
  }
}

void decode(const CUpti_Activity& record, size_t size) {
  switch (static_cast<uint32_t>(kind_of(record))) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL: return write_kernel(as<KernelRecord>(record));
    case CUPTI_ACTIVITY_KIND_MEMCPY: {
      const auto& copy = as<CopyRecord>(record);
      if (size >= sizeof(BatchedCopyRecord)) report_batch(as<BatchedCopyRecord>(record).copyCount);
      return write_on_stream(copy, TransferKind::copy, direction_of(copy.copyKind), host_memory_of(copy));
    }
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
      return write_on_stream(as<PeerCopyRecord>(record), TransferKind::copy, Direction::p2p);
    case CUPTI_ACTIVITY_KIND_MEMSET:
      return write_on_stream(as<FillRecord>(record), TransferKind::fill, Direction::unknown);
    case CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER: return write_migration(as<MigrationRecord>(record));
    case CUPTI_ACTIVITY_KIND_MEMORY2: return write_allocation(as<MemoryRecord>(record));
    case kDecompressionKind:
      report_batch(as<DecompressionRecord>(record).operations);
      return write_on_stream(as<DecompressionRecord>(record), TransferKind::decompress, Direction::unknown);
    default: return;
  }
}

}  // namespace rafter::inject::cuda
