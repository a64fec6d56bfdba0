#include "inject/stacks/memory.h"

#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>

namespace rafter::inject::stacks {
namespace {

bool copy_through_kernel(void* out, uintptr_t address, size_t size) {
  const iovec to{out, size};
  const iovec from{reinterpret_cast<void*>(address), size};
  return ::process_vm_readv(::getpid(), &to, 1, &from, 1, 0) == static_cast<ssize_t>(size);
}

}  // namespace

bool Snapshot::is_possible() {
  const char original = 1;
  char copied = 0;
  return copy_through_kernel(&copied, address_of(&original), 1);
}

bool stays_the_same(uintptr_t address) {
  constexpr size_t kReads = 128;
  uint32_t seen[kReads];
  iovec from[kReads];
  std::ranges::fill(from, iovec{reinterpret_cast<void*>(address), sizeof seen[0]});
  const iovec to{seen, sizeof seen};
  return ::process_vm_readv(::getpid(), &to, 1, from, kReads, 0) == sizeof seen &&
         std::ranges::count(seen, seen[0]) == kReads;
}

void Snapshot::forget() { std::ranges::fill(addresses_, 0); }

void Snapshot::copy(void* out, uintptr_t address, size_t size) {
  for (char* to = static_cast<char*>(out); size > 0;) {
    const uintptr_t start = address / kBlockBytes * kBlockBytes;
    const size_t slot = address / kBlockBytes % kBlocks;
    if (start == 0 || addresses_[slot] != start) {
      if (start == 0 || !copy_through_kernel(blocks_[slot], start, kBlockBytes))
        std::memset(blocks_[slot], 0, kBlockBytes);
      addresses_[slot] = start;
    }
    const size_t part = std::min(size, start + kBlockBytes - address);
    std::memcpy(to, blocks_[slot] + (address - start), part);
    to += part;
    address += part;
    size -= part;
  }
}

}  // namespace rafter::inject::stacks
