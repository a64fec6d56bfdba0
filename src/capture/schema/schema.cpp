#include "capture/schema/schema.h"

#include <algorithm>
#include <type_traits>

#include "capture/schema/await_row.h"
#include "capture/schema/in_flight_row.h"
#include "capture/schema/kernel_rows.h"
#include "capture/schema/memory_rows.h"
#include "capture/schema/message_row.h"
#include "capture/schema/rows.h"
#include "capture/schema/sampled_row.h"
#include "capture/schema/stack_rows.h"

namespace rafter::capture {
namespace {

template <class Field>
constexpr Type kTypeOf = std::is_same_v<Field, Text>   ? Type::text
                         : std::is_same_v<Field, Real> ? Type::real
                                                       : Type::integer;

}  // namespace

#define COLUMN(name) \
  ColumnSchema { #name, kTypeOf < decltype(Row::name)>, offsetof(Row, name) }
#define TABLE(name, RowType, ...)                           \
  [] {                                                      \
    using Row = RowType;                                    \
    return TableSchema{#name, &typeid(Row), {__VA_ARGS__}}; \
  }()

// Users' programs depend on these names: add tables and columns, rename none.
const std::vector<TableSchema>& schema() {
  static const std::vector<TableSchema> tables = {
      TABLE(processes, Process, COLUMN(process_id), COLUMN(host), COLUMN(pid), COLUMN(rank), COLUMN(command),
            COLUMN(start_ns), COLUMN(end_ns), COLUMN(clock_error_ns)),
      TABLE(threads, Thread, COLUMN(process_id), COLUMN(thread_id), COLUMN(name)),
      TABLE(devices, Device, COLUMN(device_id), COLUMN(vendor), COLUMN(name), COLUMN(arch), COLUMN(api),
            COLUMN(driver), COLUMN(host), COLUMN(ordinal), COLUMN(compute_units), COLUMN(memory_bytes)),
      TABLE(device_properties, DeviceProperty, COLUMN(device_id), COLUMN(name), COLUMN(value)),
      TABLE(calls, Call, COLUMN(call_id), COLUMN(process_id), COLUMN(thread_id), COLUMN(api), COLUMN(name),
            COLUMN(start_ns), COLUMN(end_ns), COLUMN(status), COLUMN(range_id), COLUMN(stack_id)),
      TABLE(dispatches, Dispatch, COLUMN(dispatch_id), COLUMN(call_id), COLUMN(range_id), COLUMN(process_id),
            COLUMN(device_id), COLUMN(queue_id), COLUMN(kernel), COLUMN(start_ns), COLUMN(end_ns),
            COLUMN(latency_ns), COLUMN(grid_x), COLUMN(grid_y), COLUMN(grid_z), COLUMN(block_x),
            COLUMN(block_y), COLUMN(block_z), COLUMN(global_x), COLUMN(global_y), COLUMN(global_z),
            COLUMN(registers), COLUMN(shared_bytes), COLUMN(scratch_bytes), COLUMN(graph_id),
            COLUMN(disturbed), COLUMN(work_id), COLUMN(stack_id), COLUMN(operator_call_id)),
      TABLE(transfers, Transfer, COLUMN(call_id), COLUMN(process_id), COLUMN(device_id), COLUMN(queue_id),
            COLUMN(kind), COLUMN(direction), COLUMN(bytes), COLUMN(start_ns), COLUMN(end_ns),
            COLUMN(range_id), COLUMN(host_memory), COLUMN(stack_id), COLUMN(operator_call_id)),
      TABLE(allocations, Allocation, COLUMN(process_id), COLUMN(device_id), COLUMN(kind), COLUMN(bytes),
            COLUMN(start_ns), COLUMN(end_ns), COLUMN(stack_id)),
      TABLE(tensors, Tensor, COLUMN(process_id), COLUMN(device_id), COLUMN(bytes), COLUMN(start_ns),
            COLUMN(end_ns), COLUMN(stack_id), COLUMN(allocated_bytes), COLUMN(reserved_bytes)),
      TABLE(failed_allocations, FailedAllocation, COLUMN(process_id), COLUMN(device_id), COLUMN(time_ns),
            COLUMN(bytes), COLUMN(stack_id), COLUMN(allocated_bytes), COLUMN(reserved_bytes)),
      TABLE(ranges, Range, COLUMN(range_id), COLUMN(parent_id), COLUMN(process_id), COLUMN(thread_id),
            COLUMN(domain), COLUMN(name), COLUMN(start_ns), COLUMN(end_ns), COLUMN(flops), COLUMN(bytes),
            COLUMN(payload)),
      TABLE(marks, Mark, COLUMN(process_id), COLUMN(thread_id), COLUMN(range_id), COLUMN(domain),
            COLUMN(name), COLUMN(time_ns), COLUMN(value), COLUMN(payload)),
      TABLE(windows, Window, COLUMN(process_id), COLUMN(start_ns), COLUMN(end_ns)),
      TABLE(counters, Counter, COLUMN(dispatch_id), COLUMN(counter), COLUMN(instance), COLUMN(value)),
      TABLE(sampled_counters, SampledCounter, COLUMN(dispatch_id), COLUMN(counter), COLUMN(value),
            COLUMN(low), COLUMN(high), COLUMN(coverage), COLUMN(overlap)),
      TABLE(samples, Sample, COLUMN(device_id), COLUMN(name), COLUMN(start_ns), COLUMN(end_ns), COLUMN(value),
            COLUMN(unit)),
      TABLE(ceilings, Ceiling, COLUMN(device_id), COLUMN(roof), COLUMN(value), COLUMN(low), COLUMN(high),
            COLUMN(source)),
      TABLE(frames, Frame, COLUMN(frame_id), COLUMN(language), COLUMN(function), COLUMN(file), COLUMN(line),
            COLUMN(library), COLUMN(inlined)),
      TABLE(stacks, Stack, COLUMN(stack_id), COLUMN(caller_id), COLUMN(frame_id)),
      TABLE(operator_calls, OperatorCall, COLUMN(operator_call_id), COLUMN(process_id), COLUMN(name),
            COLUMN(shapes), COLUMN(types), COLUMN(arguments), COLUMN(module), COLUMN(module_class),
            COLUMN(backward), COLUMN(carried_over)),
      TABLE(host_samples, HostSample, COLUMN(process_id), COLUMN(thread_id), COLUMN(start_ns), COLUMN(end_ns),
            COLUMN(stack_id), COLUMN(state)),
      TABLE(pc_samples, PcSample, COLUMN(process_id), COLUMN(device_id), COLUMN(dispatch_id), COLUMN(kernel),
            COLUMN(code_object), COLUMN(address), COLUMN(instruction), COLUMN(file), COLUMN(line),
            COLUMN(inlined_at), COLUMN(stall), COLUMN(vendor_stall), COLUMN(samples), COLUMN(active_lanes)),
      TABLE(kernel_opcodes, KernelOpcode, COLUMN(process_id), COLUMN(kernel), COLUMN(opcode),
            COLUMN(instructions), COLUMN(predicated), COLUMN(weight), COLUMN(back_to_back)),
      TABLE(imported_metrics, ImportedMetric, COLUMN(process_id), COLUMN(kernel), COLUMN(metric_id),
            COLUMN(panel), COLUMN(name), COLUMN(statistic), COLUMN(value), COLUMN(unit)),
      TABLE(messages, Message, COLUMN(call_id), COLUMN(process_id), COLUMN(name), COLUMN(operation),
            COLUMN(blocking), COLUMN(communicator), COLUMN(group_size), COLUMN(sequence), COLUMN(peer),
            COLUMN(tag), COLUMN(bytes), COLUMN(start_ns), COLUMN(end_ns), COLUMN(range_id), COLUMN(stack_id)),
      TABLE(awaits, Await, COLUMN(process_id), COLUMN(call_id), COLUMN(awaited_call_id)),
      TABLE(in_flight, InFlight, COLUMN(process_id), COLUMN(thread_id), COLUMN(kind), COLUMN(name),
            COLUMN(start_ns), COLUMN(time_ns), COLUMN(stack_id), COLUMN(communicator), COLUMN(group_size),
            COLUMN(sequence), COLUMN(peer)),
      TABLE(losses, Loss, COLUMN(process_id), COLUMN(kind), COLUMN(count), COLUMN(reason)),
  };
  return tables;
}

size_t table_index(const std::type_info& row_type) {
  const auto holds = [&](const TableSchema& table) { return *table.row_type == row_type; };
  return std::find_if(schema().begin(), schema().end(), holds) - schema().begin();
}

}  // namespace rafter::capture
