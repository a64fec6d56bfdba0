// The roofs of a sampled GPU, and the conversion from what its pipes counted to a place under them.
#pragma once

#include "analysis/estimates/sampled_work.h"
#include "analysis/metric_options.h"
#include "analysis/tracing_time.h"

namespace rafter::analysis {

struct SampledFigure {
  std::optional<counters::sampled::Bounded> bounded;
  // Why there is none.
  std::string reason;
};

class SampledModel {
 public:
  // From kMatrix on, one for each counters::sampled::MatrixFormat.
  enum RoofIndex : size_t {
    kDram,
    kL2,
    kFp64,
    kFp32,
    kFp16,
    kMatrix,
    kRoofs = kMatrix + size_t{counters::sampled::kMatrixFormats}
  };

  struct Roof {
    std::string name, title;
    // Bytes or operations a nanosecond; 0 if unknown.
    double ceiling = 0;
    std::string source = "theoretical";
  };

  // Where a kernel or a range lies under the roofs. Work is the total of all its dispatches.
  struct Place {
    // Without what tracing added, then the least that this may be, and then as it was traced.
    double ns = 0, least_ns = 0, traced_ns = 0;
    // Under each roof.
    std::array<SampledFigure, kRoofs> work;
    SampledFigure flops, matrix_flops, l2_bytes, pct_of_roof;
    counters::sampled::PerQuantity<SampledFigure> counts;
    // "upper", "tight" or "matrix".
    std::string bound;
    // Where most of `flops` comes from: "shapes", "instructions" or "pipes".
    std::string source;
    const Roof* limit = nullptr;
    // Of the format that has most of the tensor cycles.
    const Roof* matrix_roof = nullptr;
    double coverage = 0;
    int64_t dispatches = 0, seen = 0;
    SampledFigure fma_pipe_pct, fp64_pipe_pct, tensor_pipe_pct;
    // Why `flops` is too loose a bound to be shown as a rate. Empty if it is not.
    std::string why_no_rate;
    // Its tensor cycles may not be matrix work, so that its operations are not known at all.
    bool is_unsure = false;
    // The pipe whose load is shown in place of a rate.
    const char* shown_pipe = nullptr;
    SampledFigure shown_pipe_pct;

    // Whether the true operations may be any amount fewer.
    bool is_upper_bound() const { return bound != "tight"; }
    counters::sampled::Bounded per_ns(const counters::sampled::Bounded& amount) const {
      return {amount.value / ns, amount.low / traced_ns, amount.high / least_ns};
    }
  };

  // For the selected devices like the one with the most samples.
  SampledModel(const Selection& selection, const MetricOptions& options);

  Place place(const SampledWork& work, const counters::sampled::PerQuantity<bool>& counted) const;
  std::string conversion() const;
  Converter converter() const;
  // For one dispatch, whose counts have been estimated.
  void find_tracing_time(const LaunchShape& launch, SampledWork& one) const;

  std::string device_name;
  // A condition on `device_id`.
  std::string devices;
  std::array<Roof, kRoofs> roofs;

 private:
  void find_flops(const SampledWork& work, const counters::sampled::PerQuantity<bool>& counted,
                  Place& place) const;
  void find_limit(const SampledWork& work, Place& place) const;

  void find_pipe_loads(Place& place) const;
  void withhold_what_is_unknown(const SampledWork& work, Place& place) const;

  // The limits of a kernel whose use of that pipe is not known.
  Roof tensor_pipe_{"tensor_pipe", "Tensor pipe"}, fma_pipe_{"fma_pipe", "FMA pipe"};
  double sms_ = 0;
  // Of all SMs together, in a nanosecond.
  double sm_cycles_ = 0;
  std::string arch_;
  std::optional<counters::sampled::Chip> chip_;
};

}  // namespace rafter::analysis
