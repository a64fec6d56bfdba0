// Strings and devices are written once and referred to by id. They are also kept, to be written again
// after a full pool or in a forked child.
#pragma once

#include <string>

#include "inject/runtime/cold.h"
#include "inject/runtime/writer.h"

namespace rafter::inject {

// The empty string is 0.
protocol::StringId intern(std::string_view text);

// The same without a lock, for text that usually comes from the same address. The text is still
// compared, since the address may have been reused.
protocol::StringId intern_recurring(const char* text);

// A lasting copy: the same pointer for the same text.
const char* keep(std::string_view text);

struct DeviceDescription {
  protocol::Api api;
  std::string_view vendor, name, arch, driver, identity;
  uint32_t ordinal;
  uint64_t compute_units;
  uint64_t memory_bytes;
};

protocol::DeviceId define_device(const DeviceDescription& device);
std::string format_uuid(const void* sixteen_bytes);

// Any other record that later ones refer to.
void define_bytes(std::string_view record);

template <class Record>
void define(Record record) {
  char bytes[sizeof record];
  place(bytes, record, sizeof record);
  define_bytes({bytes, sizeof record});
}

template <class Record>
void define(Record record, std::string_view text) {
  const ColdLock lock;
  std::pmr::string bytes(size_with_text<Record>(text), '\0', cold_memory());
  place(bytes.data(), record, text);
  define_bytes(bytes);
}

// `rafter attach` loaded the collector, and brings a new recorder each time.
inline constinit std::atomic<bool> is_invited{false};

// For a record that is written once, and holds for every later capture of the process.
template <class Record>
bool emit_once(Record record, std::string_view text) {
  return is_invited ? (define(record, text), true) : emit(record, text);
}

// Adds to the capture's `losses`. A count of 0 means unknown.
void report_loss(std::string_view kind, uint64_t count, std::string_view reason);

// For the writer.
void write_pending_definitions(ThreadState& thread);
void mark_definitions_unwritten();

}  // namespace rafter::inject
