// The stacks that one thread has had, recognised without unwinding them again.
//
// Unwinding reads a series of words from the stack, and each value decides which word comes next. So the
// stacks seen so far form a tree: compare the words of one until a value differs, and go on with the stack
// that had that value there. A match is what unwinding would have found.
//
// Between two launches a framework pushes most of this out of the processor's caches. So a search costs what
// it touches, and the keys are hashes of 64 bits in flat tables.
#pragma once

#include <deque>
#include <span>

#include "inject/stacks/hash_table.h"
#include "inject/stacks/python.h"
#include "inject/stacks/unwind.h"

namespace rafter::inject::stacks {

class StackCache {
 public:
  // The calling thread's native stack. If that is new, returns null, and `branch` is where to add it.
  const Unwound* find(const Registers& registers, uint64_t& branch) const {
    branch = mix(0, registers.sp);
    for (size_t index = 0;; ++index) {
      const Native* found = branches_.find(branch);
      if (!found) return nullptr;
      const std::span<const StackWord> words = found->words;
      while (index < words.size() && Memory().read(words[index].address) == words[index].value) ++index;
      if (index >= words.size()) return found->stack;
      branch = mix(mix(branch, index), Memory().read(words[index].address));
    }
  }

  const Unwound* add(uint64_t branch, Unwound stack) {
    size_ += stack.frames.size() + 1;
    const Unwound& kept = native_.emplace_back(std::move(stack));
    branches_.add(branch, {&kept, kept.words});
    return &kept;
  }

  // `native` may be null.
  static uint64_t hash_of(const Unwound* native, std::span<const python::Frame> python) {
    uint64_t hash = mix(python.size(), address_of(native));
    for (const python::Frame& frame : python) {
      const uint64_t place = uint64_t{frame.instruction} << 32 | frame.code_generation;
      hash = mix(hash, mix(mix(mix(0, address_of(frame.code)), place), frame.anchor));
    }
    return hash;
  }

  // Null if this pair is new.
  const protocol::StackId* find_merged(uint64_t hash) const { return merged_.find(hash); }

  void add_merged(uint64_t hash, protocol::StackId id) {
    size_ += 2;
    merged_.add(hash, id);
  }

  // At about 12 MB.
  bool is_full() const { return size_ > (1 << 18); }

 private:
  struct Native {
    const Unwound* stack;
    std::span<const StackWord> words;
  };

  std::deque<Unwound> native_;
  HashTable<Native> branches_;
  HashTable<protocol::StackId> merged_;
  size_t size_ = 0;
};

}  // namespace rafter::inject::stacks
