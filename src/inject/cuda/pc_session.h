// CUPTI's continuous PC sampling on one context. It neither serialises kernels nor waits for them.
#pragma once

#include <cupti_pcsampling.h>

#include <map>
#include <string>
#include <vector>

#include "inject/cuda/cupti.h"

namespace rafter::inject::cuda {

// It reports its own failures as losses. CUPTI has crashed in calls that followed a failure, so after one it
// only tries to disable sampling.
class PcSession {
 public:
  PcSession(CUcontext context, std::string gpu, std::string folder)
      : context_(context), gpu_(std::move(gpu)), folder_(std::move(folder)) {}
  PcSession(const PcSession&) = delete;

  // The GPU's counters must be free. Each SM is sampled every 2^`period` cycles.
  void enable(uint32_t period);
  // Writes the samples that CUPTI has decoded so far.
  void collect();
  void disable();

  // It stays so if CUPTI refuses to disable it.
  bool is_enabled() const { return enabled_; }
  bool has_failed() const { return failed_; }
  bool has_samples_waiting() const { return standing_.data.totalNumPcs + standing_.data.remainingNumPcs > 0; }

 private:
  struct Buffer {
    CUpti_PCSamplingData data{};
    std::vector<CUpti_PCSamplingPCData> addresses;
    std::vector<CUpti_PCSamplingStallReason> reasons;

    void reset(size_t address_count, size_t reason_count);
  };

  bool succeeded(const char* function, CUptiResult result);
  void choose_reasons();
  void configure(uint32_t period);
  void write(const CUpti_PCSamplingData& data);

  CUcontext context_;
  std::string gpu_, folder_;
  bool enabled_ = false, failed_ = false;
  std::map<uint32_t, std::string> reason_names_;
  std::vector<uint32_t> reason_indices_;
  // CUPTI fills the first by itself, when a module is unloaded and when sampling is disabled.
  Buffer standing_, fetched_;
};

}  // namespace rafter::inject::cuda
