// Only its cubins are used. Between them, the kernels have each kind of arithmetic, with its operands in
// registers, in constants and in the instruction.
#include <cuda_fp16.h>
#include <mma.h>

template <class Real>
__global__ void mixed(Real* data, Real factor, Real constant) {
  const Real a = data[threadIdx.x], b = data[threadIdx.x + 32];
  data[64] = a * b + factor;
  data[65] = a * factor;
  data[66] = a + b;
  data[67] = a * constant + b;
  data[68] = b + factor;
}
template __global__ void mixed(double*, double, double);
template __global__ void mixed(float*, float, float);
template __global__ void mixed(__half2*, __half2, __half2);

extern "C" __global__ void add(const double* a, const double* b, double* sum) {
  sum[threadIdx.x] = a[threadIdx.x] + b[threadIdx.x];
}

extern "C" __global__ void copy(const double* from, double* to) { to[threadIdx.x] = from[threadIdx.x]; }

extern "C" __global__ void functions(double* wide, float* narrow, __half* half) {
  wide[threadIdx.x] = wide[0] > 2.5 ? sqrt(wide[1]) : fmax(wide[2] / 3, wide[3] * 0.1);
  narrow[threadIdx.x] = tanhf(narrow[0]) / narrow[1] + 0.3F * __half2float(half[0]) + 1.7F;
  half[threadIdx.x] = half[1] * __half(0.5F) + __half(3);
}

extern "C" __global__ void packed(__half2* data, __half2 factor) {
  __half2 value = data[threadIdx.x];
#pragma unroll 64
  for (int step = 0; step < 4096; ++step) value = __hfma2(value, factor, factor);
  data[threadIdx.x] = value;
}

extern "C" __global__ void side_by_side(float4* data) {
  const float4 a = data[threadIdx.x];
  data[threadIdx.x] = {a.x + 1, a.y + 2, a.z + 3, a.w + 4};
}

extern "C" __global__ void one_after_another(float* data, int steps) {
  float value = data[threadIdx.x] * 3;
#pragma unroll 1
  for (int step = 0; step < steps; ++step) value = fmaf(fmaf(value, value, 1), value, 2);
  data[threadIdx.x] = value;
}

template <class Input, class Sum>
__global__ void product(const Input* in, Sum* out) {
  using namespace nvcuda::wmma;
  fragment<matrix_a, 16, 16, 16, Input, row_major> a;
  fragment<matrix_b, 16, 16, 16, Input, col_major> b;
  fragment<accumulator, 16, 16, 16, Sum> sum;
  fill_fragment(sum, 0);
  load_matrix_sync(a, in, 16);
  load_matrix_sync(b, in + 256, 16);
  mma_sync(sum, a, b, sum);
  store_matrix_sync(out, sum, 16, mem_row_major);
}
template __global__ void product(const __half*, float*);
template __global__ void product(const signed char*, int*);
