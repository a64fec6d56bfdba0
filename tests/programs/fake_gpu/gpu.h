// A CUDA driver and its CUPTI in one library, for cuda_app.py to launch kernels on. Counters are planned by
// the real CUPTI's host API. A call that breaks the documented order, or would hang a real GPU, aborts.
#pragma once

#include <cupti.h>
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>

#define EXPORT extern "C" __attribute__((visibility("default")))
#define REQUIRE(condition) \
  ((condition)             \
       ? void()            \
       : (std::fprintf(stderr, "%s:%d: not so that %s\n", __FILE__, __LINE__, #condition), std::abort()))

struct Execution {
  // Each unit is a thousand instructions and FP32 FMAs, and reads 4,000 bytes.
  double work;
  double ns;
  bool is_traced = false;
};

inline std::string setting(const char* name, const char* otherwise = "") {
  const char* value = std::getenv(name);
  return value ? value : otherwise;
}

inline bool has_quirk(const char* quirk) { return setting("FAKE_QUIRKS").find(quirk) != std::string::npos; }

inline CUptiResult injected(const std::string& function) {
  const std::string failure = setting("FAKE_FAIL");
  return static_cast<CUptiResult>(
      failure.starts_with(function + "=") ? std::stoi(failure.substr(function.size() + 1)) : 0);
}

template <class Params>
CUptiResult really(const char* function, Params* params) {
  static void* const cupti = dlopen(REAL_CUPTI, RTLD_NOW | RTLD_DEEPBIND);
  return reinterpret_cast<CUptiResult (*)(Params*)>(dlsym(cupti, function))(params);
}

inline int device_of(CUcontext context) { return static_cast<int>(reinterpret_cast<intptr_t>(context)) - 1; }

// Whether the device's range profiler is started, and so has counted it.
bool count(int device, Execution execution);
bool is_counting(int device);
// Whether it is enabled, even if not started.
bool holds_counters(int device);
// Of PC sampling.
bool is_sampling(int device);
void sample(int device, const char* kernel);
// A kernel is waiting for a later one, or a stream is being captured.
bool must_not_wait();
