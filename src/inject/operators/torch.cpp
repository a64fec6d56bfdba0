#include "inject/operators/torch.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>

#include "protocol/operators.h"

namespace rafter::inject::operators {
namespace {

constexpr uint8_t kUserScope = 7;
constexpr uint64_t kUnset = UINT64_MAX;

// std::vector<std::string>. In both of libstdc++'s layouts a string starts with the address of its text.
struct Strings {
  ~Strings() {}  // NOLINT(modernize-use-equals-default): it too must come back in memory.
  const char** begin;
  const char** end;
  const char** capacity;
};

}  // namespace

// A RecordFunction that is never started, so that no callback hears of it.
class Torch::TrialCall {
 public:
  TrialCall(const Torch& owner, uint8_t scope) : owner_(owner) { owner.construct_call_(words.data(), scope); }
  TrialCall(const TrialCall&) = delete;
  ~TrialCall() { owner_.destroy_call_(words.data()); }

  const RecordFunction* get() const { return reinterpret_cast<const RecordFunction*>(words.data()); }
  bool holds(uint64_t word) const { return std::ranges::find(words, word) != words.end(); }

  // Several times the size that it has had in any release.
  alignas(16) std::array<uint64_t, 256> words{};

 private:
  const Torch& owner_;
};

// Made through PyTorch's stable C interface. It has no elements, so it takes no memory.
class Torch::TrialTensor {
 public:
  TrialTensor(const Torch& owner, std::span<const int64_t> sizes) : owner_(owner) {
    const std::array<int64_t, 8> strides{};
    if (owner.make_tensor_(std::ssize(sizes), sizes.data(), strides.data(), owner.double_type_(),
                           owner.cpu_device_(), 0, static_cast<void*>(&handle_)) != 0)
      handle_ = nullptr;
  }
  TrialTensor(const TrialTensor&) = delete;
  ~TrialTensor() {
    if (handle_) owner_.delete_tensor_(static_cast<const void*>(handle_));
  }

  const Tensor* get() const { return handle_ ? *handle_ : nullptr; }

 private:
  const Torch& owner_;
  const Tensor** handle_ = nullptr;
};

// at::RecordFunctionCallback, with room behind it in case that grows.
struct Torch::Callback {
  Start start;
  End end;
  double probability = 1;
  // The first two are operators and backward functions.
  std::array<bool, 10> scopes{true, true};
  bool needs_inputs = true;
  std::array<bool, 93> unset{};
};

std::string Torch::load(void* library) {
  std::string missing;
  const auto find = [&]<class Type>(Type& target, const char* symbol, const char* otherwise = nullptr) {
    void* found = ::dlsym(library, symbol);
    if (!found && otherwise) found = ::dlsym(library, otherwise);
    if (!found && missing.empty()) missing = symbol;
    target = reinterpret_cast<Type>(found);
  };
  find(add_callback_, "_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE");
  find(remove_callback, "_ZN2at14removeCallbackEm");
  find(construct_call_, "_ZN2at14RecordFunctionC1ENS_11RecordScopeE");
  find(destroy_call_, "_ZN2at14RecordFunctionD1Ev");
  find(name, "_ZNK2at14RecordFunction4nameEv");
  find(input_count, "_ZNK2at14RecordFunction10num_inputsEv");
  find(is_async, "_ZNK2at14RecordFunction7isAsyncEv");
  find(this_thread, "_ZN2at14RecordFunction15currentThreadIdEv");
  find(next_sequence, "_ZN2at15sequence_number4peekEv");
  find(backward_pass, "_ZN5torch8autograd25get_current_graph_task_idEv");
  find(is_tensor_list, "_ZNK3c106IValue12isTensorListEv");
  find(input_types_, "_ZN5torch8profiler4impl10inputTypesB5cxx11ERKN2at14RecordFunctionE",
       "_ZN5torch8profiler4impl10inputTypesERKN2at14RecordFunctionE");
  find(make_tensor_, "aoti_torch_empty_strided");
  find(delete_tensor_, "aoti_torch_delete_tensor_object");
  find(double_type_, "aoti_torch_dtype_float64");
  find(cpu_device_, "aoti_torch_device_type_cpu");
  // An object points two words into its class's table.
  if (const void* table = ::dlsym(library, "_ZTVN2at6native16NestedTensorImplE"))
    nested_table_ = static_cast<const uint64_t*>(table) + 2;
  ::dlerror();
  if (!missing.empty()) return "it lacks " + missing;
  if (!find_call_fields()) return "its RecordFunction has an unknown layout";
  if (!find_tensor_fields()) return "its tensors have an unknown layout";
  return "";
}

// Two fields start as -1. The inputs follow the first, and the forward thread, a handle and a flag precede
// the second. PyTorch's own accessors then confirm both places.
bool Torch::find_call_fields() {
  constexpr uint64_t kTrialCount = 0x5ca1e;
  TrialCall call(*this, kUserScope);
  const auto first = std::ranges::find(call.words, kUnset);
  if (std::ranges::count(call.words, kUnset) != 2) return false;
  const auto second = std::find(first + 1, call.words.end(), kUnset);
  if (second - first < 6 || first[1] != 0 || first[2] != 0 || second[-1] != 0 || second[-3] != 0)
    return false;
  first[2] = kTrialCount;
  second[-1] = 1;
  const bool confirmed = input_count(call.get()) == kTrialCount && is_async(call.get());
  first[2] = second[-1] = 0;
  sequence_at_ = first - call.words.begin();
  thread_at_ = second - 3 - call.words.begin();
  return confirmed;
}

bool Torch::find_tensor_fields() {
  constexpr size_t kLastPlace = 12;
  constexpr std::array<int64_t, kInlineSizes> kFew{3, 0, 7, 11, 13};
  constexpr std::array<int64_t, kInlineSizes + 1> kMany{17, 0, 19, 23, 29, 31};
  const TrialTensor few(*this, kFew);
  const TrialTensor many(*this, kMany);
  if (!few.get() || !many.get()) return false;
  for (sizes_at_ = 1; sizes_at_ <= kLastPlace; ++sizes_at_) {
    if (field<size_t>(few.get(), sizes_at_) != kFew.size() || !std::ranges::equal(sizes(few.get()), kFew) ||
        field<size_t>(many.get(), sizes_at_) != kMany.size())
      continue;
    const bool points_to_more = field<uint64_t>(many.get(), sizes_at_ + 1) > UINT16_MAX;
    return points_to_more && std::ranges::equal(sizes(many.get()), kMany) &&
           element_type(few.get()) == double_type_() &&
           std::string_view(type_of({reinterpret_cast<uint64_t>(few.get()), kTensorTag})) == "double";
  }
  return false;
}

uint64_t Torch::add_callback(Start start, End end) const {
  Callback callback{start, end};
  const uint64_t handle = reinterpret_cast<uint64_t (*)(Callback)>(add_callback_)(callback);
  if (!TrialCall(*this, kUserScope).holds(reinterpret_cast<uint64_t>(start))) return handle;
  remove_callback(handle);
  return 0;
}

std::span<const int64_t> Torch::sizes(const Tensor* tensor) const {
  const auto count = field<size_t>(tensor, sizes_at_);
  const int64_t* words = reinterpret_cast<const int64_t*>(tensor) + sizes_at_ + 1;
  return {count <= kInlineSizes ? words : field<const int64_t*>(words, 0), count};
}

uint64_t Torch::hash_of_sizes(const Tensor* tensor) const {
  const auto count = field<size_t>(tensor, sizes_at_);
  uint64_t hash = protocol::mix(field<uint64_t>(tensor, sizes_at_ + kToElements), element_type(tensor));
  for (size_t axis = 0; count <= kInlineSizes && axis < count; ++axis)
    hash = protocol::mix(hash, field<uint64_t>(tensor, sizes_at_ + 1 + axis));
  return hash;
}

// c10::detail::ListImpl has a table, its reference counts, and then a std::vector.
bool Torch::read_list(const Value& list, std::span<const Value>& elements) {
  const auto* object = reinterpret_cast<const void*>(list.payload);
  const auto begin = field<uintptr_t>(object, 2);
  const auto end = field<uintptr_t>(object, 3);
  const auto capacity = field<uintptr_t>(object, 4);
  if (begin > end || end > capacity || (begin == 0 ? capacity != 0 : begin <= UINT16_MAX) ||
      (end - begin) % sizeof(Value) != 0 || (capacity - begin) % sizeof(Value) != 0)
    return false;
  elements = {reinterpret_cast<const Value*>(begin), (end - begin) / sizeof(Value)};
  return true;
}

const char* Torch::type_of(const Value& value) const {
  TrialCall call(*this, kUserScope);
  call.words[sequence_at_ + 1] = reinterpret_cast<uint64_t>(&value);
  call.words[sequence_at_ + 2] = 1;
  const Strings types = reinterpret_cast<Strings (*)(const RecordFunction*)>(input_types_)(call.get());
  return types.begin == types.end ? "" : *types.begin;
}

}  // namespace rafter::inject::operators
