#include "analysis/steps/contents.h"

#include <algorithm>

namespace rafter::analysis::steps {
namespace {

double share_in_common(const Contents& own, const Contents& other, int64_t Contents::Kernel::*amount) {
  int64_t shared = 0;
  int64_t all = 0;
  for (const auto& [name, kernel] : own.by_name) {
    all += kernel.*amount;
    if (other.by_name.contains(name)) shared += kernel.*amount;
  }
  return static_cast<double>(shared) / static_cast<double>(std::max<int64_t>(all, 1));
}

}  // namespace

Contents::Contents(const Launches& launches, size_t first, size_t end) {
  for (const Launch& launch : launches.between(first, end)) {
    const Symbol& symbol = launches.symbol(launch);
    uploads += symbol.kind == Symbol::Kind::upload;
    readbacks += symbol.kind == Symbol::Kind::readback;
    if (symbol.kind != Symbol::Kind::compute) continue;
    Kernel& kernel = by_name[symbol.name];
    ++kernel.count;
    kernel.ns += launch.end_ns - launch.start_ns;
    ++kernels;
    kernel_ns += launch.end_ns - launch.start_ns;
    attentions += symbol.is_attention;
    backward_attentions += symbol.is_attention && symbol.in_backward;
    has_backward |= symbol.in_backward || symbol.is_gradient;
    has_optimizer |= symbol.is_optimizer;
    has_decoding |= symbol.is_decoding;
  }
}

double Contents::share_of_count_in(const Contents& other) const {
  return share_in_common(*this, other, &Kernel::count);
}

double Contents::share_of_time_in(const Contents& other) const {
  return share_in_common(*this, other, &Kernel::ns);
}

}  // namespace rafter::analysis::steps
