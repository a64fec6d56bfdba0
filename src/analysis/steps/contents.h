#pragma once

#include "analysis/steps/launches.h"

namespace rafter::analysis::steps {

// What a run of launches is made of.
struct Contents {
  struct Kernel {
    int64_t count = 0;
    int64_t ns = 0;
  };

  Contents(const Launches& launches, size_t first, size_t end);

  // The share of these kernels, by count or by time, whose names `other` has too.
  double share_of_count_in(const Contents& other) const;
  double share_of_time_in(const Contents& other) const;
  bool trains() const { return has_backward || has_optimizer; }

  // By Symbol::name.
  std::map<uint32_t, Kernel> by_name;
  int64_t kernels = 0;
  int64_t kernel_ns = 0;
  int64_t uploads = 0;
  int64_t readbacks = 0;
  int64_t attentions = 0;
  int64_t backward_attentions = 0;
  bool has_backward = false;
  bool has_optimizer = false;
  bool has_decoding = false;
};

}  // namespace rafter::analysis::steps
