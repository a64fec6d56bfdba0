// Launches empty kernels: in turns for turns.py, or as many as the argument says.
#include <dlfcn.h>

#include "resident.h"
#include "worker.h"

__global__ void empty() {}

static void launch(long count) {
  while (count-- > 0) empty<<<1, 1>>>();
  if (cudaDeviceSynchronize() != cudaSuccess) std::exit(1);
}

static void serve_instructions(const char* stepper) {
  constexpr int kLaunches = 10;
  const auto count =
      reinterpret_cast<long (*)(void (*)())>(dlsym(dlopen(stepper, RTLD_NOW), "count_instructions"));
  serve_turns([&](const std::string& turn) {
    launch(1000);
    // A thread that CUPTI starts would inherit the trap flag, and die of it.
    if (turn == "recorded") return 0.0;
    return count([] {
             for (int done = 0; done < kLaunches; ++done) empty<<<1, 1>>>();
           }) /
           double{kLaunches};
  });
}

int main(int argc, char** argv) {
  constexpr int kBatch = 10'000;
  if (argc > 1) {
    print_memory_over(std::atol(argv[1]), launch);
  } else if (const char* stepper = std::getenv("BENCH_STEPPER")) {
    serve_instructions(stepper);
  } else {
    serve_turns([] { return time_per_operation(kBatch, [] { launch(kBatch); }); });
  }
}
