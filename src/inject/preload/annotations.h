#pragma once

#include "lookup.h"
#include "rafter/detail/backend.h"

namespace rafter::inject::preload {

// Null if the collector cannot be loaded. <rafter/rafter.h> calls it too.
RAFTER_STAND_IN const rafter_backend* rafter_preloaded_backend_v1();

}  // namespace rafter::inject::preload
