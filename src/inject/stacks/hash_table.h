// A table whose keys are already hashes. Finding one usually reads a single cache line.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

namespace rafter::inject::stacks {

template <class Value>
class HashTable {
 public:
  const Value* find(uint64_t hash) const {
    const Slot& slot = slots_[place_of(hash | 1)];
    return slot.key ? &slot.value : nullptr;
  }

  void add(uint64_t hash, Value value) {
    if (2 * ++count_ > slots_.size()) {
      for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
        if (slot.key) slots_[place_of(slot.key)] = slot;
      }
    }
    slots_[place_of(hash | 1)] = {hash | 1, value};
  }

 private:
  struct Slot {
    // 0 if the slot is free.
    uint64_t key;
    Value value;
  };

  size_t place_of(uint64_t key) const {
    size_t place = key >> 32 & (slots_.size() - 1);
    while (slots_[place].key && slots_[place].key != key) place = (place + 1) & (slots_.size() - 1);
    return place;
  }

  std::vector<Slot> slots_ = std::vector<Slot>(16);
  size_t count_ = 0;
};

}  // namespace rafter::inject::stacks
