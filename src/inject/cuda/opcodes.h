// The GPU's counters tell how many instructions a pipe has run, but not which. A kernel's code narrows that
// down.
#pragma once

#include "inject/cuda/cubin.h"
#include "protocol/records.h"

namespace rafter::inject::cuda {

void count_opcodes(const Cubin& cubin);

// For each run of a kernel. It writes the counts of code that was loaded since the last time.
void write_opcodes(protocol::StringId name, const char* symbol);

}  // namespace rafter::inject::cuda
