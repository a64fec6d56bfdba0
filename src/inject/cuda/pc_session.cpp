#include "inject/cuda/pc_session.h"

#include <array>

#include "inject/cuda/detach.h"
#include "inject/cuda/pc_files.h"

namespace rafter::inject::cuda {
namespace {

// The records of samples grew with CUDA 12.4, and CUPTI steps through them by its own size.
constexpr uint32_t kCuptiWithLongerRecords = 22;
// It must hold every address that was sampled in the last moments of a turn, or the rest is discarded.
constexpr size_t kStandingAddresses = 1 << 15;
constexpr size_t kFetchedAddresses = 1 << 12;
// Of the GPU's memory, where CUPTI would take 512 MB. It empties the buffer ten times a second. The smaller
// is what Nsight Compute takes, and the larger is what Triton's profiler takes for a period of 2^10.
constexpr size_t kDeviceBytes = 32 << 20, kDeviceBytesWhenFine = 128 << 20;
constexpr uint32_t kCoarsePeriod = 14;
constexpr size_t kScratchBytes = 16 << 20;
constexpr int kMostFetches = 4096;

constexpr std::string_view kStallPrefix = "smsp__pcsamp_warps_issue_stalled_";

template <class Params>
CUptiResult call_by_name(const char* name, CUptiResult (*)(Params*), Params params) {
  auto* const function = reinterpret_cast<CUptiResult (*)(Params*)>(cupti_function(name));
  return function ? function(&params) : CUPTI_ERROR_NOT_SUPPORTED;
}

// Every block of parameters starts with its size, a null pointer and the context.
#define PC_CALL(name, Params, ...)                           \
  call_by_name(#name, static_cast<decltype(&name)>(nullptr), \
               Params{Params##Size, nullptr, context_ __VA_OPT__(, ) __VA_ARGS__})
#define PC_CHECK(name, ...) succeeded(#name, PC_CALL(name, __VA_ARGS__))

bool records_are_as_compiled() {
  uint32_t version = 0;
  if (void* get = cupti_function("cuptiGetVersion"))
    reinterpret_cast<decltype(&cuptiGetVersion)>(get)(&version);
  return (version >= kCuptiWithLongerRecords) == (CUPTI_API_VERSION >= kCuptiWithLongerRecords);
}

}  // namespace

void PcSession::Buffer::reset(size_t address_count, size_t reason_count) {
  reasons.resize(address_count * reason_count);
  addresses.assign(address_count, {.size = sizeof(CUpti_PCSamplingPCData)});
  for (size_t at = 0; at < address_count; ++at) addresses[at].stallReason = &reasons[at * reason_count];
  data = {.size = sizeof data, .collectNumPcs = address_count, .pPcData = addresses.data()};
}

bool PcSession::succeeded(const char* function, CUptiResult result) {
  if (result == CUPTI_SUCCESS) return true;
  const bool may_be_taken =
      !enabled_ && (result == CUPTI_ERROR_HARDWARE_BUSY || result == CUPTI_ERROR_UNKNOWN);
  if (!std::exchange(failed_, true)) {
    report_lost_pc_samples(0,
                           std::string("PC sampling stopped: in ") + function + ", " + describe(result) +
                               (may_be_taken ? " Another tool may hold the GPU's counters. If that is DCGM, "
                                               "`dcgmi profile --pause` frees them."
                                             : ""));
  }
  return false;
}

// CUPTI also lists totals, and a part of each reason as a reason of its own. Those would count twice.
void PcSession::choose_reasons() {
  size_t count = 0;
  if (!PC_CHECK(cuptiPCSamplingGetNumStallReasons, CUpti_PCSamplingGetNumStallReasonsParams, &count)) return;
  std::vector<uint32_t> indices(count);
  std::vector<std::array<char, CUPTI_STALL_REASON_STRING_SIZE + 1>> texts(count);
  std::vector<char*> names;
  names.reserve(count);
  for (auto& text : texts) names.push_back(text.data());
  if (!PC_CHECK(cuptiPCSamplingGetStallReasons, CUpti_PCSamplingGetStallReasonsParams, count, indices.data(),
                names.data()))
    return;
  reason_indices_.clear();
  for (size_t at = 0; at < count; ++at) {
    const std::string_view name = names[at];
    if (!name.starts_with(kStallPrefix) || name.ends_with("_not_issued")) continue;
    reason_names_[indices[at]] = name.substr(kStallPrefix.size());
    reason_indices_.push_back(indices[at]);
  }
  if (reason_indices_.empty()) succeeded("cuptiPCSamplingGetStallReasons", CUPTI_ERROR_NOT_SUPPORTED);
  // With room for every reason, in case CUPTI gives more than it is asked for.
  standing_.reset(kStandingAddresses, count);
  fetched_.reset(kFetchedAddresses, count);
}

void PcSession::configure(uint32_t period) {
  const CUpti_PCSamplingConfigurationInfo wanted[] = {
      {.attributeType = CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_STALL_REASON,
       .attributeData = {.stallReasonData = {reason_indices_.size(), reason_indices_.data()}}},
      {.attributeType = CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_SAMPLING_PERIOD,
       .attributeData = {.samplingPeriodData = {period}}},
      {.attributeType = CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_HARDWARE_BUFFER_SIZE,
       .attributeData = {.hardwareBufferSizeData = {period < kCoarsePeriod ? kDeviceBytesWhenFine
                                                                           : kDeviceBytes}}},
      {.attributeType = CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_SCRATCH_BUFFER_SIZE,
       .attributeData = {.scratchBufferSizeData = {kScratchBytes}}},
      {.attributeType = CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_SAMPLING_DATA_BUFFER,
       .attributeData = {.samplingDataBufferData = {&standing_.data}}},
      {.attributeType = CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_COLLECTION_MODE,
       .attributeData = {.collectionModeData = {CUPTI_PC_SAMPLING_COLLECTION_MODE_CONTINUOUS}}}};
  std::vector settings(std::begin(wanted), std::end(wanted));
  PC_CHECK(cuptiPCSamplingSetConfigurationAttribute, CUpti_PCSamplingConfigurationInfoParams, settings.size(),
           settings.data());
  for (const auto& setting : settings)
    succeeded("cuptiPCSamplingSetConfigurationAttribute", setting.attributeStatus);
}

void PcSession::enable(uint32_t period) {
  if (!records_are_as_compiled()) {
    failed_ = true;
    return report_lost_pc_samples(0,
                                  "no PC samples were taken: the program's CUPTI and the build of Rafter "
                                  "must both be of CUDA 12.4 or later");
  }
  enabled_ = PC_CHECK(cuptiPCSamplingEnable, CUpti_PCSamplingEnableParams);
  if (!failed_) choose_reasons();
  if (!failed_) configure(period);
  if (failed_) disable();
}

// The names of functions may be shared with activity records, so they are never freed.
void PcSession::write(const CUpti_PCSamplingData& data) {
  if (data.droppedSamples > 0) {
    report_lost_pc_samples(data.droppedSamples,
                           "the GPU dropped PC samples. Give a longer interval, like --pc-sampling=100us");
  }
  // A few are of the driver's own kernels.
  constexpr uint64_t kTolerableOneIn = 20;
  if (data.nonUsrKernelsTotalSamples * kTolerableOneIn > data.totalSamples) {
    report_lost_pc_samples(
        data.nonUsrKernelsTotalSamples,
        has_used_graphs()
            ? "CUPTI did not say which kernel some PC samples are of, as happens for kernels that run in "
              "CUDA graphs. Launch them directly for one run"
            : "some PC samples were outside the program's code, as when new warps wait in the code that "
              "CUPTI adds to time a kernel. The shares of lines are of the other samples");
  }
  std::string lines, function;
  for (size_t at = 0; at < std::min(data.totalNumPcs, data.collectNumPcs); ++at) {
    const CUpti_PCSamplingPCData& address = data.pPcData[at];
    std::string own = "function\t" + gpu_ + "\t" + std::to_string(address.cubinCrc) + "\t" +
                      std::to_string(address.functionIndex) + "\t" +
                      (address.functionName ? address.functionName : "") + "\n";
    if (own != function) lines += function = std::move(own);
    for (size_t index = 0; index < address.stallReasonCount; ++index) {
      const CUpti_PCSamplingStallReason reason = address.stallReason[index];
      const auto name = reason_names_.find(uint32_t{reason.pcSamplingStallReasonIndex});
      if (name == reason_names_.end() || reason.samples == 0) continue;
      lines += "pc\t" + std::to_string(address.pcOffset) + "\t" + name->second + "\t" +
               std::to_string(reason.samples) + "\n";
    }
  }
  if (!lines.empty()) append_pc_samples(folder_, lines);
}

void PcSession::collect() {
  for (int fetch = 0; enabled_ && !failed_ && fetch < kMostFetches; ++fetch) {
    fetched_.data = {.size = sizeof fetched_.data,
                     .collectNumPcs = fetched_.addresses.size(),
                     .pPcData = fetched_.addresses.data()};
    const CUptiResult result = PC_CALL(cuptiPCSamplingGetData, CUpti_PCSamplingGetDataParams, &fetched_.data);
    if (result == CUPTI_ERROR_OUT_OF_MEMORY) {
      return report_lost_pc_samples(
          0, "PC samples overflowed the GPU's buffer. Give a longer interval, like --pc-sampling=100us");
    }
    if (!succeeded("cuptiPCSamplingGetData", result)) return;
    write(fetched_.data);
    if (fetched_.data.totalNumPcs == 0 || (fetched_.data.remainingNumPcs == 0 && !has_samples_waiting()))
      return;
  }
}

void PcSession::disable() {
  if (!enabled_) return;
  collect();
  // Only what is lost from here on is still to be reported.
  standing_.data.droppedSamples = standing_.data.nonUsrKernelsTotalSamples = 0;
  if (!PC_CHECK(cuptiPCSamplingDisable, CUpti_PCSamplingDisableParams)) return;
  enabled_ = false;
  if (failed_) return;
  write(standing_.data);
  if (standing_.data.remainingNumPcs > 0)
    report_lost_pc_samples(0, "CUPTI discarded the PC samples of some instructions at the end of a turn");
}

#undef PC_CHECK
#undef PC_CALL

}  // namespace rafter::inject::cuda
