// What the host did between its calls.
#pragma once

#include "analysis/replay/graph.h"

namespace rafter::analysis::replay {

class HostTime {
 public:
  HostTime(const Selection& selection, const code::Stacks& stacks, const Graph& graph);

  struct Part {
    code::StackIndex stack;
    code::Doing doing;
    // As it was sampled. `stack` is that of the next call where this one has no line of the user's.
    code::StackIndex sampled;
    double share;
  };

  // Short stretches before the same call are taken to be alike, and are one group with their samples in
  // common.
  Index group_before(Index call) const { return group_of_[call]; }
  // The shares of each group add up to 1.
  const std::vector<std::vector<Part>>& groups() const { return groups_; }

 private:
  std::vector<Index> group_of_;
  std::vector<std::vector<Part>> groups_;
};

// The stack that a call is charged to. That of its work is the forward line, also in the backward pass.
code::StackIndex charged_stack(const code::Stacks& stacks, const Events& events, const HostCall& call);
code::Doing doing_in(const HostCall& call);

}  // namespace rafter::analysis::replay
