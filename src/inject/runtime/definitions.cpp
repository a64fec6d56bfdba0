#include "inject/runtime/definitions.h"

#include <deque>
#include <string>
#include <unordered_map>
#include <vector>

#include "inject/runtime/cold.h"

namespace rafter::inject {
namespace {

struct Interned {
  protocol::StringId id;
  std::pmr::string text;
};

struct Definitions {
  std::pmr::deque<Interned> strings{cold_memory()};
  std::pmr::unordered_map<std::string_view, const Interned*> by_text{cold_memory()};
  protocol::DeviceId last_device = 0;
  std::pmr::vector<char> records{cold_memory()};
  size_t written = 0;
  bool writing = false;
};

std::atomic<bool> any_pending{false};

// Shared by all threads: an entry is only a guess until its text has been compared.
constexpr size_t kRecentSlots = 4096;
std::atomic<const Interned*> recent[kRecentSlots];

char* add_record(size_t size) {
  std::pmr::vector<char>& records = immortal<Definitions>().records;
  records.resize(records.size() + size);
  any_pending = true;
  return &records[records.size() - size];
}

const Interned& find_or_add(std::string_view text) {
  const ColdLock lock;
  auto& all = immortal<Definitions>();
  if (const auto found = all.by_text.find(text); found != all.by_text.end()) return *found->second;
  const Interned& added = all.strings.emplace_back(Interned{
      static_cast<protocol::StringId>(all.strings.size() + 1), std::pmr::string(text, cold_memory())});
  all.by_text.emplace(added.text, &added);
  place(add_record(size_with_text<protocol::String>(text)), protocol::String{.id = added.id}, text);
  write_pending_definitions(this_thread());
  return added;
}

}  // namespace

protocol::StringId intern(std::string_view text) { return text.empty() ? 0 : find_or_add(text).id; }

const char* keep(std::string_view text) { return find_or_add(text).text.c_str(); }

protocol::StringId intern_recurring(const char* text) {
  if (!text || !*text) return 0;
  auto& slot = recent[(reinterpret_cast<uintptr_t>(text) * 0x9E3779B97F4A7C15 >> 32) % kRecentSlots];
  const Interned* known = slot.load(std::memory_order_acquire);
  if (!known || std::strcmp(known->text.c_str(), text) != 0) {
    known = &find_or_add(text);
    slot.store(known, std::memory_order_release);
  }
  return known->id;
}

protocol::DeviceId define_device(const DeviceDescription& device) {
  const ColdLock lock;
  const protocol::Device record{flagged(device.api),     ++immortal<Definitions>().last_device,
                                intern(device.vendor),   intern(device.name),
                                intern(device.arch),     intern(device.driver),
                                intern(device.identity), device.ordinal,
                                device.compute_units,    device.memory_bytes};
  place(add_record(sizeof record), record, sizeof record);
  write_pending_definitions(this_thread());
  return record.id;
}

void define_bytes(std::string_view record) {
  const ColdLock lock;
  std::memcpy(add_record(record.size()), record.data(), record.size());
  write_pending_definitions(this_thread());
}

std::string format_uuid(const void* sixteen_bytes) {
  std::string text;
  for (const unsigned char byte : std::string_view(static_cast<const char*>(sixteen_bytes), 16)) {
    text += {"0123456789abcdef"[byte / 16], "0123456789abcdef"[byte % 16]};
  }
  return text;
}

void report_loss(std::string_view kind, uint64_t count, std::string_view reason) {
  const protocol::Loss loss{.kind = intern(kind), .count = count};
  count == 0 ? emit_once(loss, reason) : emit(loss, reason);
}

void write_pending_definitions(ThreadState& thread) {
  if (!any_pending) return;
  const ColdLock lock;
  auto& all = immortal<Definitions>();
  // Writing a definition may take a new chunk, which calls this function again.
  if (all.writing) return;
  all.writing = true;
  while (all.written < all.records.size()) {
    protocol::Header header;
    std::memcpy(&header, &all.records[all.written], sizeof header);
    const auto copy = [&](char* at) {
      std::memcpy(at, &all.records[all.written], header.size);
      if (thread.chunk) thread.chunk->has_definitions = true;
    };
    if (!append(thread, header.size, copy)) break;
    all.written += header.size;
  }
  any_pending = all.written < all.records.size();
  all.writing = false;
}

void mark_definitions_unwritten() {
  immortal<Definitions>().written = 0;
  any_pending = true;
}

}  // namespace rafter::inject
