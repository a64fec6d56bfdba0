// Kernels whose arithmetic and traffic are known by construction. The argument says how often to launch each.
#include <cstdio>
#include <cstdlib>

constexpr int kItems = 1 << 26;

__global__ void triad(float* a, const float* b, const float* c) {
  const int at = blockIdx.x * blockDim.x + threadIdx.x;
  a[at] = b[at] + 3 * c[at];
}

// Each thread does `steps` FMAs.
template <class Number>
__global__ void chain(Number* data, Number factor, int steps) {
  const int at = blockIdx.x * blockDim.x + threadIdx.x;
  Number value = data[at];
  for (int step = 0; step < steps; ++step) value = fma(value, factor, factor);
  data[at] = value;
}

// Its work is in memory, where no argument shows it.
__global__ void growing(float* data, const int* steps) {
  float value = data[threadIdx.x];
  for (int step = 0; step < *steps; ++step) value = fmaf(value, value, value);
  data[threadIdx.x] = value;
}

__global__ void count_launch(unsigned* launches) { ++*launches; }

int main(int argc, char** argv) {
  const int repeats = argc > 1 ? std::atoi(argv[1]) : 1;
  float* arrays[3];
  for (float*& array : arrays) {
    cudaMalloc(&array, kItems * sizeof(float));
    cudaMemset(array, 0, kItems * sizeof(float));
  }
  int* steps;
  unsigned* launches;
  cudaMalloc(&steps, sizeof *steps);
  cudaMalloc(&launches, sizeof *launches);
  cudaMemset(launches, 0, sizeof *launches);
  for (int repeat = 0, growth = 1000; repeat < repeats; ++repeat, growth += growth / 8) {
    triad<<<kItems / 256, 256>>>(arrays[0], arrays[1], arrays[2]);
    chain<<<4096, 256>>>(arrays[0], 0.5f, 4096);
    chain<<<4096, 256>>>(reinterpret_cast<double*>(arrays[0]), 0.5, 1024);
    cudaMemcpy(steps, &growth, sizeof growth, cudaMemcpyHostToDevice);
    growing<<<1, 256>>>(arrays[1], steps);
    count_launch<<<1, 1>>>(launches);
  }
  // Replay must leave memory as one launch would.
  unsigned counted = 0;
  const cudaError_t status = cudaMemcpy(&counted, launches, sizeof counted, cudaMemcpyDeviceToHost);
  std::printf("%u launches\n", counted);
  return status != cudaSuccess || counted != static_cast<unsigned>(repeats);
}
