#include "inject/operators/python_position.h"

#include <dlfcn.h>

#include <atomic>

namespace rafter::inject::operators {
namespace {

namespace python = stacks::python;
using protocol::mix;

std::atomic<const void*> module_call{nullptr};

// PyTorch's variables that hold torch.Tensor and nn.Parameter, which are set late in its import.
const void* const* tensor_class = nullptr;
const void* const* parameter_class = nullptr;
// The word of a Python tensor that points to the C++ one. It is 0 until an operator's input has shown it.
std::atomic<size_t> tensor_word{0};

bool is_module_call(const python::Frame& frame) {
  const std::string function = python::function_name(frame);
  return (function == "_call_impl" || function == "Module._call_impl") &&
         python::file_name(frame).ends_with("torch/nn/modules/module.py");
}

}  // namespace

void PythonPosition::find_tensor_class(void* library) {
  parameter_class = static_cast<const void* const*>(::dlsym(library, "ParameterClass"));
  tensor_class = static_cast<const void* const*>(::dlsym(library, "THPVariableClass"));
  ::dlerror();
}

void PythonPosition::read(bool may_search) {
  frame_count_ = python::own_frames(frames_);
  module_count_ = 0;
  hash_ = 0;
  const void* call = module_call.load(std::memory_order_relaxed);
  for (size_t depth = frame_count_; depth-- > 0;) {
    const python::Frame& frame = frames_[depth];
    hash_ = mix(hash_, reinterpret_cast<uintptr_t>(frame.code) ^ uint64_t{frame.instruction} << 40 ^
                           uint64_t{frame.code_generation} << 56);
    if (!call && may_search && is_module_call(frame)) module_call = call = frame.code;
    const void* self = frame.code == call ? python::first_local(frame) : nullptr;
    if (!self || module_count_ == modules_.size()) continue;
    // A new module may take the address of one that was freed.
    const protocol::ModuleKey key = mix(mix(module(), reinterpret_cast<uintptr_t>(self)),
                                        reinterpret_cast<uintptr_t>(python::type_of(self)));
    modules_[module_count_++] = {self, key};
  }
  hash_ = mix(hash_, module());
}

uint64_t PythonPosition::hash_of_variables(const Tensor* input) const {
  // After the object's header, which is longer with free threading. Older releases have a flag there first.
  constexpr size_t kFirstWord = 2, kLastWord = 5;
  size_t word = tensor_word.load(std::memory_order_relaxed);
  if (frame_count_ == 0 || !tensor_class || (!word && !input)) return 0;
  std::array<const void*, 64> variables;
  uint64_t hash = 0;
  for (const void* object : std::span(variables).first(python::locals(frames_[0], variables))) {
    const void* type = object ? python::type_of(object) : nullptr;
    if (!type || (type != *tensor_class && (!parameter_class || type != *parameter_class))) continue;
    const auto* words = static_cast<const Tensor* const*>(object);
    for (size_t at = kFirstWord; !word && at <= kLastWord; ++at) {
      if (words[at] == input) tensor_word = word = at;
    }
    if (word && words[word]) hash = mix(hash, torch.hash_of_sizes(words[word]));
  }
  return hash;
}

}  // namespace rafter::inject::operators
