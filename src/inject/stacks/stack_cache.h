// The stacks that one thread has had, recognised without unwinding them again.
//
// Unwinding reads a series of words from the stack, and each value decides which word comes next. So the
// stacks seen so far form a tree: compare the words of one until a value differs, and go on with the stack
// that had that value there. A match is exactly what unwinding would have found.
#pragma once

#include <algorithm>
#include <deque>
#include <span>
#include <unordered_map>

#include "inject/stacks/python.h"
#include "inject/stacks/unwind.h"

namespace rafter::inject::stacks {

class StackCache {
 public:
  // Where a search left the tree.
  struct Branch {
    const Unwound* from;
    size_t word;
    uintptr_t value;

    bool operator==(const Branch&) const = default;
    size_t operator()(const Branch& key) const noexcept {
      return mix(address_of(key.from) + key.word, key.value);
    }
  };

  // The calling thread's native stack. If that is new, returns null, and `branch` is where to add it.
  const Unwound* find(const Registers& registers, Branch& branch) const {
    branch = {nullptr, 0, registers.sp};
    for (size_t index = 0;; ++index) {
      const auto found = branches_.find(branch);
      if (found == branches_.end()) return nullptr;
      const std::span<const StackWord> words = found->second->words;
      while (index < words.size() && Memory().read(words[index].address) == words[index].value) ++index;
      if (index >= words.size()) return found->second;
      branch = {found->second, index, Memory().read(words[index].address)};
    }
  }

  const Unwound* add(const Branch& branch, Unwound stack) {
    size_ += stack.frames.size() + 1;
    return branches_[branch] = &native_.emplace_back(std::move(stack));
  }

  // Null if this pair is new. `native` may be null.
  const protocol::StackId* find(const Unwound* native, std::span<const python::Frame> python) const {
    const auto found = merged_.find(hash_of(native, python));
    if (found == merged_.end() || found->second.native != native) return nullptr;
    const auto is_same = [](const python::Frame& one, const python::Frame& other) {
      return one.code == other.code && one.instruction == other.instruction &&
             one.code_generation == other.code_generation && one.anchor == other.anchor;
    };
    return std::ranges::equal(found->second.python, python, is_same) ? &found->second.id : nullptr;
  }

  void add(const Unwound* native, std::span<const python::Frame> python, protocol::StackId id) {
    size_ += python.size() + 1;
    merged_[hash_of(native, python)] = {native, {python.begin(), python.end()}, id};
  }

  // At about 12 MB.
  bool is_full() const { return size_ > (1 << 18); }

 private:
  struct Merged {
    const Unwound* native;
    std::vector<python::Frame> python;
    protocol::StackId id;
  };

  static uint64_t hash_of(const Unwound* native, std::span<const python::Frame> python) {
    uint64_t hash = address_of(native);
    for (const python::Frame& frame : python)
      hash = mix(hash, address_of(frame.code) + (uint64_t{frame.instruction} << 44) + (frame.anchor << 20));
    return hash;
  }

  std::deque<Unwound> native_;
  std::unordered_map<Branch, const Unwound*, Branch> branches_;
  std::unordered_map<uint64_t, Merged> merged_;
  size_t size_ = 0;
};

}  // namespace rafter::inject::stacks
