// `short_kernels SECONDS [graph]` repeats kernels of a few microseconds whose DRAM traffic is known: each
// works on memory that has long left L2, so all that it writes must reach DRAM. It prints what each reads and
// writes, as JSON. Only a few last rounds lie between cudaProfilerStart and cudaProfilerStop.
#include <cuda_profiler_api.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>

constexpr size_t kMiB = size_t{1} << 20;
constexpr size_t kSmall = kMiB, kLarge = 8 * kMiB, kCopied = 3 * kMiB;
constexpr size_t kRoundBytes = kSmall + kLarge + 2 * kCopied;
constexpr int kRounds = 64, kCountedRounds = 8;
constexpr int kBlock = 256;

__device__ size_t element() { return size_t{blockIdx.x} * blockDim.x + threadIdx.x; }

extern "C" __global__ void small_fill(int4* out) { out[element()] = {static_cast<int>(element()), 1, 2, 3}; }
extern "C" __global__ void large_fill(int4* out) { out[element()] = {static_cast<int>(element()), 4, 5, 6}; }
extern "C" __global__ void copy(int4* out, const int4* in) { out[element()] = in[element()]; }

static void launch(char* memory, int rounds, cudaStream_t stream) {
  const auto blocks = [](size_t bytes) { return static_cast<unsigned>(bytes / sizeof(int4) / kBlock); };
  const auto take = [&](size_t bytes) { return reinterpret_cast<int4*>((memory += bytes) - bytes); };
  while (rounds-- > 0) {
    small_fill<<<blocks(kSmall), kBlock, 0, stream>>>(take(kSmall));
    large_fill<<<blocks(kLarge), kBlock, 0, stream>>>(take(kLarge));
    int4* const out = take(kCopied);
    copy<<<blocks(kCopied), kBlock, 0, stream>>>(out, take(kCopied));
  }
}

int main(int argc, char** argv) {
  char* memory = nullptr;
  cudaStream_t stream = nullptr;
  if (argc < 2 || cudaMalloc(&memory, kRounds * kRoundBytes) || cudaStreamCreate(&stream)) return 1;
  cudaGraphExec_t replay = nullptr;
  if (argc > 2) {
    cudaGraph_t graph = nullptr;
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    launch(memory, kRounds, stream);
    if (cudaStreamEndCapture(stream, &graph) || cudaGraphInstantiate(&replay, graph)) return 1;
  }
  const auto end = std::chrono::steady_clock::now() + std::chrono::duration<double>(std::atof(argv[1]));
  do {
    replay ? static_cast<void>(cudaGraphLaunch(replay, stream)) : launch(memory, kRounds, stream);
    if (cudaStreamSynchronize(stream)) return 1;
  } while (std::chrono::steady_clock::now() < end);
  cudaProfilerStart();
  launch(memory, kCountedRounds, stream);
  if (cudaStreamSynchronize(stream)) return 1;
  cudaProfilerStop();
  std::printf(R"({"small_fill": [0, %zu], "large_fill": [0, %zu], "copy": [%zu, %zu]})"
              "\n",
              kSmall, kLarge, kCopied, kCopied);
}
