// A kernel can launch other kernels (dynamic parallelism) and graphs. CUPTI gives no record of those and no
// sign that they ran, so the code of each module is searched for kernels that can do it.
#pragma once

#include "inject/cuda/cubin.h"

namespace rafter::inject::cuda {

void find_device_launches(const Cubin& cubin);

// Reports a loss the first time that such a kernel has run.
void report_device_launches(const char* symbol);

}  // namespace rafter::inject::cuda
