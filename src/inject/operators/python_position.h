// Where a thread is in a Python program that uses PyTorch, read from its frames without the GIL.
#pragma once

#include <array>

#include "inject/operators/torch.h"
#include "inject/stacks/python.h"
#include "protocol/operators.h"

namespace rafter::inject::operators {

class PythonPosition {
 public:
  struct Module {
    const void* object;
    protocol::ModuleKey key;
  };

  // Call once libtorch_python.so is loaded.
  static void find_tensor_class(void* library);

  // Reads the calling thread's frames. Until the code of Module._call_impl has been found, `may_search`
  // allows the slow look at their names.
  void read(bool may_search);

  // Of each frame's instruction, and of the modules.
  uint64_t hash() const { return hash_; }
  // Those that are being called, outermost first.
  std::span<const Module> modules() const { return {modules_.data(), module_count_}; }
  protocol::ModuleKey module() const { return module_count_ ? modules_[module_count_ - 1].key : 0; }

  // Of the shapes of the tensors in the innermost function's variables. It tells [4, 6] from [6, 4], which
  // give an elementwise kernel the same launch. `input` is a tensor that may be among them, or null.
  uint64_t hash_of_variables(const Tensor* input) const;

 private:
  std::array<stacks::python::Frame, 256> frames_;
  size_t frame_count_ = 0;
  std::array<Module, 64> modules_;
  size_t module_count_ = 0;
  uint64_t hash_ = 0;
};

}  // namespace rafter::inject::operators
