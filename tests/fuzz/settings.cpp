// What Rafter reads before a program runs, or inside it.
#include <cmath>

#include "counters/exact/request.h"
#include "gpu/ceilings/cache_file.h"
#include "inject/cuda/cubin.h"
#include "inject/cuda/sass.h"
#include "targets.h"

namespace rafter::fuzz {

void read_cached_ceilings(std::string_view input) {
  const fs::path folder = scratch() / "rafter" / "ceilings";
  fs::create_directories(folder);
  ::setenv("XDG_CACHE_HOME", folder.parent_path().parent_path().c_str(), 1);
  const gpu::ceilings::CacheFile cache({.api = "api", .device = {.name = "gpu"}});
  // Writing shows where the file is, and what its first line must be.
  static const auto [path, key] = [&] {
    cache.write({});
    const fs::path written = *fs::directory_iterator(folder);
    const std::string text = read_file(written);
    return std::pair(written, text.substr(0, text.find('\n') + 1));
  }();
  write_file(path, key + std::string(input));
  const gpu::ceilings::Measurement saved = cache.read();
  require(saved.from_cache != saved.ceilings.empty(), "a cache that is believed has ceilings");
  for (const gpu::ceilings::Ceiling& ceiling : saved.ceilings) {
    require(ceiling.best
                ? ceiling.median > 0 && ceiling.median <= ceiling.best && std::isfinite(*ceiling.best)
                : !ceiling.median && !ceiling.reason.empty(),
            "a ceiling has two figures or a reason");
  }
}

void read_counting_request(std::string_view input) {
  const counters::exact::Request request = counters::exact::Request::decode(input);
  require(request.entries.empty() || request.encode() == input, "a request is taken whole or not at all");
  for (const std::string& architecture : request.architectures) request.wanted_on(architecture);
  request.filter.keeps_kernel("kernel(float*)");
  request.filter.keeps_launch(3, 1);
  if (request.multiplexing) request.multiplexing->share_of(1, 2).takes(1, 3);
}

void read_cubin(std::string_view input) {
  const inject::cuda::Cubin cubin(input);
  const auto is_inside = [&](std::string_view part) {
    return part.empty() || (part.begin() >= input.begin() && part.end() <= input.end());
  };
  for (const auto& [name, instructions] : cubin.functions)
    require(is_inside(name) && is_inside(instructions), "a function lies inside its module");
  for (uint32_t symbol = 0; symbol < cubin.symbol_count(); ++symbol)
    require(is_inside(cubin.name(symbol)), "a name lies inside its module");
  cubin.callers();
  for (const uint32_t architecture : {75, 90}) inject::cuda::opcodes_in(input, architecture, false);
}

}  // namespace rafter::fuzz
