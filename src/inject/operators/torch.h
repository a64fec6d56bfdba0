// What Rafter uses of libtorch, found at run time. PyTorch keeps no layout from one release to the next, so
// every offset is tried on objects that are made for the purpose.
#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace rafter::inject::operators {

// at::RecordFunction: one call of an operator.
struct RecordFunction;
// c10::TensorImpl.
struct Tensor;

// c10::IValue.
struct Value {
  uint64_t payload;
  uint32_t tag;
};

// An empty std::unique_ptr<at::ObserverContext>. The destructor makes it come back in memory, as that does.
struct NoContext {
  ~NoContext() {}  // NOLINT(modernize-use-equals-default)
  void* context = nullptr;
};

class Torch {
 public:
  using Start = NoContext (*)(const RecordFunction&);
  using End = void (*)(const RecordFunction&, void* context);

  // `library` is libtorch_cpu.so. Returns what is not as expected, or nothing.
  std::string load(void* library);

  // For operators and backward functions. Returns the callback's handle, or 0 if PyTorch did not understand
  // it.
  uint64_t add_callback(Start start, End end) const;

  std::span<const Value> inputs(const RecordFunction& call) const {
    return {field<const Value*>(&call, sequence_at_ + 1), field<size_t>(&call, sequence_at_ + 2)};
  }
  // Of the node that a backward function belongs to. For any other call the thread is 0.
  int64_t sequence(const RecordFunction& call) const { return field<int64_t>(&call, sequence_at_); }
  uint64_t forward_thread(const RecordFunction& call) const { return field<uint64_t>(&call, thread_at_); }

  static const Tensor* tensor_in(const Value& value) {
    return value.tag == kTensorTag ? reinterpret_cast<const Tensor*>(value.payload) : nullptr;
  }
  std::span<const int64_t> sizes(const Tensor* tensor) const;
  // For a tensor that another thread may be resizing: it follows no pointer.
  uint64_t hash_of_sizes(const Tensor* tensor) const;
  uint16_t element_type(const Tensor* tensor) const { return field<uint16_t>(tensor, sizes_at_ + kToType); }
  // Its parts differ in shape, so it has none of its own.
  bool is_nested(const Tensor* tensor) const { return field<const void*>(tensor, 0) == nested_table_; }

  // False if the list is not laid out as expected.
  static bool read_list(const Value& list, std::span<const Value>& elements);

  // PyTorch's own word for a value's type: "float" for a tensor, or "Int" or "GenericList". It allocates
  // what is never freed, so call it once for each type.
  const char* type_of(const Value& value) const;

  const char* (*name)(const RecordFunction*) = nullptr;
  size_t (*input_count)(const RecordFunction*) = nullptr;
  bool (*is_async)(const RecordFunction*) = nullptr;
  bool (*is_tensor_list)(const Value*) = nullptr;
  void (*remove_callback)(uint64_t handle) = nullptr;
  uint64_t (*this_thread)() = nullptr;
  uint64_t (*next_sequence)() = nullptr;
  // -1 outside a backward pass.
  int (*backward_pass)() = nullptr;

 private:
  class TrialCall;
  class TrialTensor;
  struct Callback;

  static constexpr uint32_t kTensorTag = 1;
  // In words. After the number of dimensions come five sizes and five strides, or a pointer to more. Then
  // come the storage offset, the number of elements, and their type.
  static constexpr size_t kInlineSizes = 5;
  static constexpr size_t kToElements = 12;
  static constexpr size_t kToType = 13;

  template <class Field>
  static Field field(const void* object, size_t word) {
    return *reinterpret_cast<const Field*>(static_cast<const uint64_t*>(object) + word);
  }

  bool find_call_fields();
  bool find_tensor_fields();

  size_t sequence_at_ = 0;
  size_t thread_at_ = 0;
  size_t sizes_at_ = 0;
  const void* nested_table_ = nullptr;

  void (*construct_call_)(void*, uint8_t scope) = nullptr;
  void (*destroy_call_)(void*) = nullptr;
  void* add_callback_ = nullptr;
  void* input_types_ = nullptr;
  int32_t (*make_tensor_)(int64_t, const int64_t*, const int64_t*, int32_t, int32_t, int32_t,
                          void*) = nullptr;
  int32_t (*delete_tensor_)(const void*) = nullptr;
  int32_t (*double_type_)() = nullptr;
  int32_t (*cpu_device_)() = nullptr;
};

inline constinit Torch torch;

}  // namespace rafter::inject::operators
