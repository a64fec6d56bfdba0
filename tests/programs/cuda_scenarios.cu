// CUDA programs whose work is known. The arguments name the scenarios to run, in order.
#include <cuda_profiler_api.h>
#include <rafter/rafter.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <functional>
#include <map>
#include <string>
#include <thread>
#include <vector>

constexpr size_t kMegabyte = 1 << 20;
constexpr long kMillisecond = 1'000'000;

__global__ void quick() {}
__global__ void beside() {}
__global__ void behind() {}

__global__ void spin(long nanoseconds) {
  long start, now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
  do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  while (now - start < nanoseconds);
}

template <class Number>
__global__ void scale(Number* data, Number factor) {
  __shared__ Number tile[256];
  const unsigned index = (blockIdx.y * gridDim.x + blockIdx.x) * blockDim.x + threadIdx.x;
  tile[threadIdx.x] = data[index];
  __syncthreads();
  data[index] = factor * tile[255 - threadIdx.x];
}

static cudaStream_t new_stream() {
  cudaStream_t stream;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  return stream;
}

static void launch_quick(int count, cudaStream_t stream = nullptr) {
  while (count-- > 0) quick<<<1, 1, 0, stream>>>();
}

static void basics() {
  float *large, *small, *pinned;
  std::vector<char> pageable(kMegabyte);
  cudaMalloc(&large, 64 * kMegabyte);
  cudaMalloc(&small, 32 * kMegabyte);
  cudaMallocHost(&pinned, 2 * kMegabyte);
  cudaMemcpy(large, pageable.data(), kMegabyte, cudaMemcpyHostToDevice);
  cudaMemset(small, 0, 4 * kMegabyte);
  cudaMemcpy(small, large, 3 * kMegabyte, cudaMemcpyDeviceToDevice);
  for (int repeat = 0; repeat < 3; ++repeat) scale<<<dim3(8, 2), 256, 512>>>(large, 2.0f);
  cudaMemcpy(pinned, large, 2 * kMegabyte, cudaMemcpyDeviceToHost);
  spin<<<1, 1, 0, new_stream()>>>(5 * kMillisecond);
  cudaDeviceSynchronize();
  cudaFree(small);
}

static void graph() {
  char* data;
  cudaGraph_t recorded;
  cudaGraphExec_t runnable;
  cudaStream_t stream = new_stream();
  cudaMalloc(&data, 2 * kMegabyte);
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  launch_quick(3, stream);
  cudaMemcpyAsync(data, data + kMegabyte, 4096, cudaMemcpyDeviceToDevice, stream);
  cudaStreamEndCapture(stream, &recorded);
  cudaGraphInstantiate(&runnable, recorded, 0);
  for (int repeat = 0; repeat < 4; ++repeat) {
    RAFTER_SCOPE("replay");
    cudaGraphLaunch(runnable, stream);
  }
  cudaStreamSynchronize(stream);
}

static void managed() {
  float* data;
  cudaMallocManaged(&data, 2 * kMegabyte);
  const size_t count = 2 * kMegabyte / sizeof(float);
  std::fill_n(data, count, 1.0f);
  scale<<<count / 256, 256>>>(data, 2.0f);
  cudaDeviceSynchronize();
  if (std::count(data, data + count, 2.0f) != long(count)) std::abort();
}

// Leaves a kernel running for 3 s, with work finished before it and beside it, and work queued behind it.
static void stall() {
  char* data;
  cudaStream_t stalled = new_stream(), free_running = new_stream();
  cudaMalloc(&data, 2 * kMegabyte);
  // Loading a kernel at its first launch would wait for the device.
  cudaFuncAttributes attributes;
  cudaFuncGetAttributes(&attributes, beside);
  cudaFuncGetAttributes(&attributes, behind);
  cudaMemset(data, 0, 55);
  cudaDeviceSynchronize();
  launch_quick(5, stalled);
  spin<<<1, 1, 0, stalled>>>(3000 * kMillisecond);
  beside<<<1, 1, 0, free_running>>>();
  cudaMemsetAsync(data, 0, 77, stalled);
  beside<<<1, 1, 0, free_running>>>();
  cudaMemcpyAsync(data, data + kMegabyte, 99, cudaMemcpyDeviceToDevice, stalled);
  behind<<<1, 1, 0, stalled>>>();
  beside<<<1, 1, 0, free_running>>>();
  cudaStreamSynchronize(free_running);
}

static void stalled_graph() {
  cudaGraph_t recorded;
  cudaGraphExec_t runnable;
  cudaStream_t stream = new_stream();
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  launch_quick(2, stream);
  spin<<<1, 1, 0, stream>>>(2500 * kMillisecond);
  cudaStreamEndCapture(stream, &recorded);
  cudaGraphInstantiate(&runnable, recorded, 0);
  cudaGraphLaunch(runnable, stream);
}

static void window() {
  launch_quick(100);
  cudaProfilerStart();
  spin<<<1, 1>>>(20 * kMillisecond);
  launch_quick(7);
  cudaProfilerStop();
  launch_quick(100);
  cudaDeviceSynchronize();
}

static void threads() {
  std::vector<std::thread> all;
  for (int thread = 0; thread < 8; ++thread) all.emplace_back([] { launch_quick(20'000, new_stream()); });
  for (std::thread& thread : all) thread.join();
  cudaDeviceSynchronize();
}

__device__ int variable[1024];

// Allocates device memory in a call that is not traced.
static void load_variable() {
  void* address;
  cudaGetSymbolAddress(&address, variable);
}

int main(int argc, char** argv) {
  const std::map<std::string, std::function<void()>> scenarios = {
      {"basics", basics},
      {"graph", graph},
      {"managed", managed},
      {"stall", stall},
      {"long", [] { launch_quick(5), spin<<<1, 1>>>(2500 * kMillisecond), launch_quick(2); }},
      {"stalled-graph", stalled_graph},
      {"window", window},
      {"threads", threads},
      {"variable", load_variable},
      {"sync", cudaDeviceSynchronize},
      {"reset", cudaDeviceReset},
      {"nap", [] { usleep(250'000); }},
      {"sleep", [] { usleep(2'000'000); }},
      {"kill", [] { raise(SIGKILL); }},
      {"abort", [] { std::abort(); }},
      {"_exit", [] { _exit(0); }},
  };
  for (int index = 1; index < argc; ++index) {
    scenarios.at(argv[index])();
    if (const cudaError_t error = cudaGetLastError())
      return std::fprintf(stderr, "%s: %s\n", argv[index], cudaGetErrorString(error));
  }
}
