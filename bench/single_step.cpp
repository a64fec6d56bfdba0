// Counts the instructions that a function runs on the calling thread, by trapping after each one. It needs no
// hardware counters, and tells apart costs that are too small to time.
#include <x86intrin.h>

#include <atomic>
#include <csignal>

extern "C" __attribute__((visibility("default"))) long count_instructions(void (*work)()) {
  constexpr unsigned kTrapFlag = 0x100;
  static std::atomic<long> count;
  count = 0;
  std::signal(SIGTRAP, [](int) { ++count; });
  __writeeflags(__readeflags() | kTrapFlag);
  work();
  __writeeflags(__readeflags() & ~kTrapFlag);
  return count;
}
