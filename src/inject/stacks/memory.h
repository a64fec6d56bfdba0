#pragma once

#include <cstdint>
#include <cstring>

namespace rafter::inject::stacks {

// Copies of memory that another thread may change or unmap at any time. The kernel makes them, so a bad
// address is an error and not a crash.
class Snapshot {
 public:
  // False where a sandbox forbids the system call.
  static bool is_possible();

  void forget();
  // What cannot be read is zero.
  void copy(void* out, uintptr_t address, size_t size);

 private:
  static constexpr size_t kBlockBytes = 1024;
  static constexpr size_t kBlocks = 32;

  uintptr_t addresses_[kBlocks] = {};
  char blocks_[kBlocks][kBlockBytes];
};

// Reads four bytes that another thread may be changing many times over, for some tens of microseconds.
bool stays_the_same(uintptr_t address);

// Reads through a snapshot, or with none directly, which is only for what the calling thread keeps alive.
struct Memory {
  Snapshot* snapshot = nullptr;

  [[gnu::always_inline]] void copy(void* out, uintptr_t address, size_t size) const {
    if (snapshot) return snapshot->copy(out, address, size);
    std::memcpy(out, reinterpret_cast<const void*>(address), size);
  }

  template <class Value = uintptr_t>
  [[gnu::always_inline]] Value read(uintptr_t address) const {
    Value value;
    copy(&value, address, sizeof value);
    return value;
  }
};

inline uintptr_t address_of(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

constexpr uint64_t mix(uint64_t hash, uint64_t value) {
  hash = (hash ^ value) * 0x9E3779B97F4A7C15;
  return hash ^ hash >> 32;
}

}  // namespace rafter::inject::stacks
