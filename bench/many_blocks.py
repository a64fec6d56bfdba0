"""Runs kernels of many short blocks for some seconds, each in a range, and prints their times by CUDA events.

None of them was used to fit Rafter's estimate of the time that tracing adds, except the triad.
"""

import json
import statistics
import sys
import time
from collections.abc import Callable

import cupy
import torch
from torch.nn import functional

SIDE = 8192
LAUNCHES = 10
KERNELS = """
#define X (blockIdx.x * blockDim.x + threadIdx.x)
#define Y (blockIdx.y * blockDim.y + threadIdx.y)
extern "C" {
__global__ void triad(float* out, const float* a, const float* b, int side) { out[X] = a[X] + 3 * b[X]; }
__global__ void gauss(float* out, const float* a, const float* b, int side) { out[X] = expf(-a[X] * a[X]); }
__global__ void laplace(float* out, const float* a, const float* b, int side) {
  const int at = Y * side + X;
  if (X > 0 && Y > 0 && X < side - 1 && Y < side - 1)
    out[at] = a[at - 1] + a[at + 1] + a[at - side] + a[at + side] - 4 * a[at];
}
__global__ void transpose(float* out, const float* a, const float* b, int side) {
  __shared__ float tile[32][33];
  tile[threadIdx.y][threadIdx.x] = a[Y * side + X];
  __syncthreads();
  out[(blockIdx.x * 32 + threadIdx.y) * side + blockIdx.y * 32 + threadIdx.x] = tile[threadIdx.x][threadIdx.y];
}
}"""


def operations() -> dict[str, Callable[[], object]]:
    module = cupy.RawModule(code=KERNELS)
    arguments = (*(cupy.ones(SIDE**2, cupy.float32) for _ in range(3)), cupy.int32(SIDE))

    def kernel(name: str, grid: tuple[int, ...], block: tuple[int, ...]) -> Callable[[], object]:
        return lambda: module.get_function(name)(grid, block, arguments)

    x = torch.randn(SIDE, SIDE, device="cuda")
    images, mask, half = x.view(-1, 64, 64, 64), x > 0, x.bfloat16()
    return {
        "triad": kernel("triad", (SIDE**2 // 256,), (256,)),
        "gauss": kernel("gauss", (SIDE**2 // 512,), (512,)),
        "laplace": kernel("laplace", (SIDE // 16,) * 2, (16, 16)),
        "transpose": kernel("transpose", (SIDE // 32,) * 2, (32, 32)),
        "log_softmax": lambda: half.view(-1, 128).log_softmax(1),
        "rms_norm": lambda: functional.rms_norm(half.view(-1, 256), [256]),
        "interpolate": lambda: functional.interpolate(images[:64], scale_factor=2.0),
        "where": lambda: torch.where(mask, x, x),
        "scale_rows": lambda: x * x[:, :1],
        "negate": x.neg,
        "triu": x.triu,
    }


def main() -> None:
    chosen = operations()
    times: dict[str, list[float]] = {name: [] for name in chosen}
    for operation in chosen.values():
        operation()
    end = time.monotonic() + float(sys.argv[1])
    while time.monotonic() < end:
        for name, operation in chosen.items():
            before, after = (torch.cuda.Event(enable_timing=True) for _ in range(2))
            with torch.cuda.nvtx.range(name):
                # The GPU is busy with this one while the others are queued.
                operation()
                before.record()
                for _ in range(LAUNCHES):
                    operation()
                after.record()
            after.synchronize()
            times[name].append(1e6 * before.elapsed_time(after) / LAUNCHES)
    print(json.dumps({name: statistics.median(own) for name, own in times.items()}))


if __name__ == "__main__":
    main()
