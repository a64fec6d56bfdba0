#include "inject/operators/operators.h"

#include <dlfcn.h>
#include <link.h>

#include "inject/operators/allocator.h"
#include "inject/operators/autograd_node.h"
#include "inject/operators/bursts.h"
#include "inject/operators/observer.h"
#include "inject/runtime/definitions.h"
#include "inject/stacks/stacks.h"

namespace rafter::inject::operators {
namespace {

// Null unless the program has loaded it. The handle is kept, so the library stays.
void* loaded_library(std::string_view file) {
  std::pair<std::string_view, std::string> search{file, ""};
  ::dl_iterate_phdr(
      [](dl_phdr_info* library, size_t, void* data) -> int {
        auto& [wanted, path] = *static_cast<decltype(search)*>(data);
        if (std::string_view(library->dlpi_name).ends_with(wanted)) path = library->dlpi_name;
        return !path.empty();
      },
      &search);
  return search.second.empty() ? nullptr : ::dlopen(search.second.c_str(), RTLD_LAZY | RTLD_NOLOAD);
}

bool libraries_have_changed() {
  static std::atomic<uint64_t> seen{0};
  uint64_t loads = 0;
  ::dl_iterate_phdr(
      [](dl_phdr_info* library, size_t, void* count) {
        *static_cast<uint64_t*>(count) = library->dlpi_adds;
        return 1;
      },
      &loads);
  return seen.exchange(loads) != loads;
}

NoContext on_operator(const RecordFunction& call) {
  Observer::of_this_thread().start_operator(call);
  return {};
}

void on_end(const RecordFunction& call, void* /*context*/) { Observer::of_this_thread().end_operator(call); }

std::string observe(void* library) {
  if (std::string problem = torch.load(library); !problem.empty()) return problem;
  if (void* bindings = loaded_library("/libtorch_python.so")) PythonPosition::find_tensor_class(bindings);
  autograd::load(library);
  return bursts::begin(on_operator, on_end) ? "" : "its callbacks have an unknown layout";
}

}  // namespace

void attach() {
  static std::atomic<bool> found{false};
  if (found || !stacks::enabled() || !libraries_have_changed()) return;
  void* library = loaded_library("/libtorch_cpu.so");
  if (!library || found.exchange(true)) return;
  allocator::load(library);
  const std::string problem = observe(library);
  torch_is_attached = problem.empty();
  if (!problem.empty())
    report_loss("no-operators", 0,
                "this PyTorch is not understood, so no operators are recorded: " + problem);
}

void on_launch(const Work& work) {
  if ((recording() || bursts::is_held()) && !bursts::is_forked_child())
    Observer::of_this_thread().launch(work);
}

void begin_graph_capture() {
  attach();
  if (torch_is_attached) bursts::hold();
}

void end_graph_capture() { bursts::release(); }

void forget_graph_captures() { bursts::release_all(); }

}  // namespace rafter::inject::operators
