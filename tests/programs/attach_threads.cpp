// The scenario "threads" of attach_target.cpp. Threads allocate, load a library, fork, launch kernels and
// capture graphs without end. For each line of input, the main thread launches that many kernels named
// "asked", and answers whether CUPTI is attached.
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <mutex>
#include <random>
#include <shared_mutex>
#include <thread>
#include <vector>

namespace {

template <class Signature>
Signature* function_of(void* library, const char* name) {
  return reinterpret_cast<Signature*>(dlsym(library, name));
}

void allocate() {
  thread_local std::minstd_rand random;
  void* volatile blocks[64];
  for (auto& block : blocks) block = std::malloc(random() % 200'000);
  for (void* block : blocks) std::free(block);
}

void fork_and_wait() {
  const pid_t child = fork();
  if (child == 0) _exit(0);
  if (int status = -1; waitpid(child, &status, 0) != child || status != 0) std::abort();
}

}  // namespace

int run_threads(void* driver, const char* plugin) {
  const auto launch =
      function_of<void(int, const char*, int, int64_t, int64_t, double, double, bool)>(driver, "fake_launch");
  const auto synchronize = function_of<void(int)>(driver, "fake_synchronize");
  const auto capture = function_of<void(bool)>(driver, "fake_capture");
  const auto replay = function_of<void(int, const char*)>(driver, "fake_graph");
  const auto is_attached = function_of<bool()>(driver, "fake_is_attached");
  // The stand-in captures all streams at once.
  std::shared_mutex streams;
  const auto step = [&](const char* kernel, int count) {
    const std::shared_lock lock(streams);
    while (count-- > 0) launch(0, kernel, 1, 0, 0, 1, 1000, false);  // the launch
    synchronize(0);
  };

  std::atomic<bool> ends{false};
  std::vector<std::thread> threads;
  const auto repeat = [&](useconds_t pause, const std::function<void()>& work) {
    threads.emplace_back([&ends, pause, work] {
      while (!ends) {
        work();
        if (usleep(pause) != 0) std::abort();
      }
    });
  };
  repeat(2000, [&] { step("left", 5); });
  repeat(3000, [&] { step("right", 5); });
  repeat(5000, [&] {
    const std::unique_lock lock(streams);
    capture(true);
    launch(0, "captured", 1, 0, 0, 1, 1000, false);
    capture(false);
    if (std::getenv("REPLAYS_GRAPHS")) replay(0, nullptr);
  });
  repeat(50'000, fork_and_wait);
  repeat(500, allocate);
  repeat(500, [&] {
    void* library = dlopen(plugin, RTLD_NOW);
    if (!library || dlclose(library) != 0) std::abort();
  });

  std::puts("ready");
  std::fflush(stdout);
  for (int count = 0; std::scanf("%d", &count) == 1; std::fflush(stdout)) {
    step("asked", count);
    std::puts(is_attached() ? "attached" : "detached");
  }
  ends = true;
  for (std::thread& thread : threads) thread.join();
  return 0;
}
