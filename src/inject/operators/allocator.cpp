#include "inject/operators/allocator.h"

#include <dlfcn.h>

#include <array>

#include "inject/operators/operators.h"
#include "inject/operators/torch.h"
#include "inject/runtime/definitions.h"
#include "inject/stacks/stacks.h"
#include "protocol/operators.h"

namespace rafter::inject::operators::allocator {
namespace {

std::atomic<bool> followed{false};

// The live blocks that have no record yet. Without them, a short window in a long run would pay for every
// block of the run. A block whose bucket is full is written at once.
class UnwrittenBlocks {
 public:
  bool keep(const protocol::TensorMade& block) {
    for (size_t at = first_slot(block.address), end = at + kBucketSlots; at < end; ++at) {
      if (!replace(at, kEmpty, kBusy)) continue;
      count_.fetch_add(1, std::memory_order_relaxed);
      blocks_[at] = block;
      addresses_[at] = block.address;
      return true;
    }
    return false;
  }

  bool forget(uint64_t address) {
    // A window's blocks are mostly gone a step after it, and a look at the table misses the cache.
    if (count_.load(std::memory_order_relaxed) == 0) return false;
    for (size_t at = first_slot(address), end = at + kBucketSlots; at < end; ++at) {
      if (!replace(at, address, kEmpty)) continue;
      count_.fetch_sub(1, std::memory_order_relaxed);
      return true;
    }
    return false;
  }

  // A block that is freed meanwhile is not found by forget(), and so gets both of its records.
  void write_all() {
    for (size_t at = 0; at < kSlots; ++at) {
      const uint64_t address = addresses_[at].load(std::memory_order_relaxed);
      if (address == kEmpty || address == kBusy || !replace(at, address, kBusy)) continue;
      emit(blocks_[at]);
      addresses_[at] = kEmpty;
      count_.fetch_sub(1, std::memory_order_relaxed);
    }
  }

 private:
  static constexpr size_t kSlots = 1 << 15, kBucketSlots = 8;
  static constexpr uint64_t kEmpty = 0, kBusy = 1;

  static size_t first_slot(uint64_t address) {
    return protocol::mix(0, address) % (kSlots / kBucketSlots) * kBucketSlots;
  }

  bool replace(size_t at, uint64_t expected, uint64_t wanted) {
    return addresses_[at].load(std::memory_order_relaxed) == expected &&
           addresses_[at].compare_exchange_strong(expected, wanted);
  }

  std::atomic<uint32_t> count_{0};
  std::array<std::atomic<uint64_t>, kSlots> addresses_{};
  std::array<protocol::TensorMade, kSlots> blocks_{};
};

constinit UnwrittenBlocks unwritten_blocks;

// Every live block that has been reported, where pauses are expected. Once one has found no room, any free
// may be that block's.
constinit UnwrittenBlocks known_blocks;
std::atomic<bool> has_pauses{false}, lost_track{false};

// A std::string. In both of libstdc++'s layouts it starts with the address of its text.
struct DeviceName {
  ~DeviceName() {}  // NOLINT(modernize-use-equals-default): it must come back in memory.
  const char* text;
  std::array<uint64_t, 3> rest;
};

// Returns what is not as expected, or nothing.
std::string try_allocator(void* library) {
  for (const char* symbol : {RAFTER_TORCH_REPORT_BLOCK, RAFTER_TORCH_REPORT_FAILURE}) {
    void* own = ::dlsym(library, symbol);
    if (!own) return std::string("this PyTorch lacks ") + symbol;
    if (void* first = ::dlsym(RTLD_DEFAULT, symbol); !first || first == own)
      return "Rafter's preloaded library does not come before PyTorch in this process";
  }
  void* name_of = ::dlsym(library, "_ZNK3c106Device3strB5cxx11Ev");
  if (!name_of) name_of = ::dlsym(library, "_ZNK3c106Device3strEv");
  const protocol::TorchDevice trial{3 << 8 | protocol::kTorchCuda};
  if (!name_of ||
      std::string_view(reinterpret_cast<DeviceName (*)(const void*)>(name_of)(&trial).text) != "cuda:3")
    return "this PyTorch's devices have an unknown layout";
  return "";
}

// Python's frames alone take a fifth of the time of a whole stack, and the rest is PyTorch's own code.
protocol::StackId stack_of_block(bool in_backward) {
  const protocol::StackId python = stacks::current_python();
  return python || in_backward ? python : stacks::current();
}

}  // namespace

void load(void* library) {
  const std::string problem = try_allocator(library);
  ::dlerror();
  followed = problem.empty();
  if (!problem.empty())
    report_loss("no-tensors", 0,
                "memory is charged to the lines that made PyTorch's cache grow, since " + problem);
}

bool is_followed() { return followed.load(std::memory_order_acquire); }

void on_made(protocol::TensorMade block) {
  const bool records = recording();
  const bool in_backward = torch_is_attached.load(std::memory_order_acquire) && torch.backward_pass() >= 0;
  block.header.flag = records && in_backward;
  block.stack = stack_of_block(in_backward);
  block.time = ticks();
  if (has_pauses.load(std::memory_order_relaxed) && !known_blocks.keep(block)) lost_track = true;
  if (records) {
    catch_up();
  } else if (unwritten_blocks.keep(block)) {
    has_unwritten_blocks.store(true, std::memory_order_release);
    return;
  }
  emit(block);
}

void expect_pauses() { has_pauses = true; }

void on_freed_in_pause(uint64_t address) {
  if (!is_followed() || address == 0) return;
  if (known_blocks.forget(address) || lost_track.load(std::memory_order_relaxed)) on_freed(address);
}

void on_freed(uint64_t address) {
  if (has_pauses.load(std::memory_order_relaxed)) known_blocks.forget(address);
  if (recording()) {
    catch_up();
  } else if (unwritten_blocks.forget(address)) {
    return;
  }
  emit(protocol::TensorFreed{.time = ticks(), .address = address});
}

// What was held then is of interest even outside the capture window.
void on_failure(protocol::FailedAllocation failure) {
  catch_up();
  failure.stack = stacks::current();
  failure.time = ticks();
  emit(failure);
}

void write_unwritten_blocks() {
  if (has_unwritten_blocks.exchange(false)) unwritten_blocks.write_all();
}

}  // namespace rafter::inject::operators::allocator
