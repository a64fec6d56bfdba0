// A launcher that makes its own system calls, as one written in Go does, can clear a child's environment
// without the preloaded library seeing it. Such a child says nothing, so it has to be looked for.
#pragma once

#include <sys/types.h>

#include <vector>

namespace rafter::record {

// This process's descendants that have loaded a GPU's runtime, and none of Rafter's libraries.
std::vector<pid_t> find_hidden_children();

}  // namespace rafter::record
