#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

#include "inject/runtime/cold.h"

namespace rafter::inject {

// From a driver's handle to a pointer or id, with lookups that take no lock. Nothing is erased: when the
// driver reuses an address, set() replaces the entry.
template <class Value>
class HandleMap {
 public:
  Value find(const void* handle) const {
    Table* table = table_.load(std::memory_order_acquire);
    if (!table) return {};
    const Slot& slot = probe(*table, handle);
    return slot.handle.load(std::memory_order_acquire) == handle ? slot.value.load(std::memory_order_acquire)
                                                                 : Value{};
  }

  void set(const void* handle, Value value) {
    const ColdLock lock;
    if (!table_ || 2 * (size_ + 1) > table_.load()->size()) grow();
    Slot& slot = probe(*table_.load(), handle);
    size_ += slot.handle == nullptr;
    slot.value = value;
    slot.handle = handle;
  }

 private:
  struct Slot {
    std::atomic<const void*> handle;
    std::atomic<Value> value;
  };
  using Table = std::pmr::vector<Slot>;

  static Slot& probe(Table& table, const void* handle) {
    for (size_t at = reinterpret_cast<uintptr_t>(handle) * 0x9E3779B97F4A7C15 >> 32;; ++at) {
      Slot& slot = table[at & (table.size() - 1)];
      const void* held = slot.handle.load(std::memory_order_acquire);
      if (held == handle || !held) return slot;
    }
  }

  // The old table is left to the readers that may still be in it.
  void grow() {
    Table* old = table_;
    auto* grown =
        std::pmr::polymorphic_allocator<>(cold_memory()).new_object<Table>(old ? 2 * old->size() : 64);
    for (size_t at = 0; old && at < old->size(); ++at) {
      const void* handle = (*old)[at].handle;
      if (!handle) continue;
      Slot& slot = probe(*grown, handle);
      slot.value = (*old)[at].value.load();
      slot.handle = handle;
    }
    table_ = grown;
  }

  std::atomic<Table*> table_{nullptr};
  size_t size_ = 0;
};

}  // namespace rafter::inject
