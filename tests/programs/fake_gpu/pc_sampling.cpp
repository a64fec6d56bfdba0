// PC sampling, by the rules of CUPTI's header and of NVIDIA's sample. Samples are those that fake_stall()
// describes, for each launch while it is enabled. Cubins are read by the real CUPTI.
#include <cupti_pcsampling.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "gpu.h"

namespace {

struct Address {
  uint64_t crc, offset;
  uint32_t symbol;
  const char* function;
  std::string reason;
  uint32_t samples;
};

struct Sampler {
  bool enabled = false, broken = false;
  CUpti_PCSamplingData* standing = nullptr;
  std::set<uint32_t> reasons;
  // CUPTI's threads decode late, so the last launch's samples come only when sampling is disabled.
  std::deque<Address> decoded, late;
};

struct Sampling {
  Sampler samplers[8];
  std::multimap<std::string, Address> stalls;
  std::vector<std::string> names{"smsp__pcsamp_sample_count", "smsp__pcsamp_samples_data_dropped"};
  int turns = 0;
  uint32_t period = 0;

  Sampling() {
    for (const char* reason :
         {"barrier", "long_scoreboard", "short_scoreboard", "misc", "selected", "wait"}) {
      for (const char* part : {"", "_not_issued"})
        names.push_back(std::string("smsp__pcsamp_warps_issue_stalled_") + reason + part);
    }
  }
};
Sampling& sampling = *new Sampling();

// The indices are not the places in the list.
constexpr uint32_t kFirstIndex = 100;

bool counter_lock_is_held(int device) {
  CUuuid uuid{};
  cuDeviceGetUuid_v2(&uuid, device);
  sockaddr_un address{AF_UNIX};
  int length = std::sprintf(address.sun_path + 1, "rafter-sampling-") + 1;
  for (const char byte : uuid.bytes) length += std::sprintf(address.sun_path + length, "%02x", byte & 0xff);
  const int probe = socket(AF_UNIX, SOCK_DGRAM, 0);
  const bool held =
      connect(probe, reinterpret_cast<sockaddr*>(&address), sizeof address.sun_family + length) == 0;
  return close(probe), held;
}

void fill(CUpti_PCSamplingData& data, const Sampler& sampler, std::deque<Address>& addresses) {
  REQUIRE(data.size == sizeof data && data.collectNumPcs > 0);
  for (data.totalNumPcs = 0; !addresses.empty() && data.totalNumPcs < data.collectNumPcs;
       addresses.pop_front()) {
    const Address& from = addresses.front();
    CUpti_PCSamplingPCData& into = data.pPcData[data.totalNumPcs++];
    into.cubinCrc = from.crc;
    into.pcOffset = from.offset;
    into.functionIndex = from.symbol;
    into.functionName = const_cast<char*>(from.function);
    into.stallReasonCount = 0;
    for (uint32_t at = 0; at < sampling.names.size(); ++at) {
      const bool counts = at == 0 || sampling.names[at].find("stalled_" + from.reason) != std::string::npos;
      if (counts && (sampler.reasons.contains(kFirstIndex + at) || has_quirk("all-reasons")))
        into.stallReason[into.stallReasonCount++] = {kFirstIndex + at, from.samples};
    }
  }
  data.remainingNumPcs = addresses.size();
}

}  // namespace

bool is_sampling(int device) { return sampling.samplers[device].enabled; }

void sample(int device, const char* kernel) {
  Sampler& sampler = sampling.samplers[device];
  if (!sampler.enabled) return;
  REQUIRE(sampler.standing && counter_lock_is_held(device));
  sampler.decoded.insert(sampler.decoded.end(), sampler.late.begin(), sampler.late.end());
  sampler.late.clear();
  for (auto [stall, end] = sampling.stalls.equal_range(kernel); stall != end; ++stall)
    sampler.late.push_back(stall->second);
  sampler.standing->remainingNumPcs = sampler.decoded.size();
}

EXPORT CUptiResult cuptiGetCubinCrc(CUpti_GetCubinCrcParams* p) { return really("cuptiGetCubinCrc", p); }
EXPORT CUptiResult cuptiGetSassToSourceCorrelation(CUpti_GetSassToSourceCorrelationParams* p) {
  return really("cuptiGetSassToSourceCorrelation", p);
}

EXPORT void fake_stall(const char* cubin, size_t size, const char* kernel, uint32_t symbol, uint32_t offset,
                       const char* reason, uint32_t samples) {
  CUpti_GetCubinCrcParams crc{CUpti_GetCubinCrcParamsSize, size, cubin};
  REQUIRE(cuptiGetCubinCrc(&crc) == CUPTI_SUCCESS);
  sampling.stalls.emplace(kernel, Address{crc.cubinCrc, offset, symbol, strdup(kernel), reason, samples});
}

EXPORT int fake_pc_turns() { return sampling.turns; }
EXPORT uint32_t fake_pc_period() { return sampling.period; }
EXPORT int fake_is_sampling(int device) { return is_sampling(device); }

// After a failure, the real one has crashed in any later call.
// NOLINTBEGIN(bugprone-macro-parentheses): Params is a type.
#define PC_FUNCTION(name, Params)                                                          \
  static CUptiResult name##_body(Params& p, Sampler& sampler);                             \
  EXPORT CUptiResult name(Params* p) {                                                     \
    Sampler& sampler = sampling.samplers[device_of(p->ctx)];                               \
    REQUIRE(p->size == Params##Size && !p->pPriv);                                         \
    REQUIRE(sampler.enabled == (std::strcmp(#name, "cuptiPCSamplingEnable") != 0));        \
    REQUIRE(!sampler.broken || !std::strcmp(#name, "cuptiPCSamplingDisable"));             \
    if (!injected(#name)) return name##_body(*p, sampler);                                 \
    return sampler.broken = injected(#name) != CUPTI_ERROR_OUT_OF_MEMORY, injected(#name); \
  }                                                                                        \
  static CUptiResult name##_body([[maybe_unused]] Params& p, [[maybe_unused]] Sampler& sampler)
// NOLINTEND(bugprone-macro-parentheses)

// It may allocate, and wait for the device.
PC_FUNCTION(cuptiPCSamplingEnable, CUpti_PCSamplingEnableParams) {
  REQUIRE(!must_not_wait() && !holds_counters(device_of(p.ctx)) && counter_lock_is_held(device_of(p.ctx)));
  sampler = {.enabled = true};
  return ++sampling.turns, cuCtxSynchronize(), CUPTI_SUCCESS;
}

PC_FUNCTION(cuptiPCSamplingGetNumStallReasons, CUpti_PCSamplingGetNumStallReasonsParams) {
  return *p.numStallReasons = sampling.names.size(), CUPTI_SUCCESS;
}

PC_FUNCTION(cuptiPCSamplingGetStallReasons, CUpti_PCSamplingGetStallReasonsParams) {
  REQUIRE(p.numStallReasons == sampling.names.size());
  for (uint32_t at = 0; at < p.numStallReasons; ++at) {
    p.stallReasonIndex[at] = kFirstIndex + at;
    std::strncpy(p.stallReasons[at], sampling.names[at].c_str(), CUPTI_STALL_REASON_STRING_SIZE);
  }
  return CUPTI_SUCCESS;
}

PC_FUNCTION(cuptiPCSamplingSetConfigurationAttribute, CUpti_PCSamplingConfigurationInfoParams) {
  size_t device_bytes = 512 << 20;
  for (size_t at = 0; at < p.numAttributes; ++at) {
    const auto& value = p.pPCSamplingConfigurationInfo[at].attributeData;
    switch (p.pPCSamplingConfigurationInfo[at].attributeType) {
      case CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_SAMPLING_PERIOD:
        sampling.period = value.samplingPeriodData.samplingPeriod;
        break;
      case CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_STALL_REASON:
        sampler.reasons.insert(
            value.stallReasonData.pStallReasonIndex,
            value.stallReasonData.pStallReasonIndex + value.stallReasonData.stallReasonCount);
        break;
      case CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_HARDWARE_BUFFER_SIZE:
        device_bytes = value.hardwareBufferSizeData.hardwareBufferSize;
        break;
      case CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_SAMPLING_DATA_BUFFER:
        sampler.standing =
            static_cast<CUpti_PCSamplingData*>(value.samplingDataBufferData.samplingDataBuffer);
        break;
      case CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_COLLECTION_MODE:
        REQUIRE(value.collectionModeData.collectionMode == CUPTI_PC_SAMPLING_COLLECTION_MODE_CONTINUOUS);
        break;
      default: break;
    }
  }
  REQUIRE(sampler.standing && sampling.period >= 5 && sampling.period <= 31 && device_bytes <= 128 << 20);
  return CUPTI_SUCCESS;
}

PC_FUNCTION(cuptiPCSamplingGetData, CUpti_PCSamplingGetDataParams) {
  auto& data = *static_cast<CUpti_PCSamplingData*>(p.pcSamplingData);
  fill(data, sampler, sampler.decoded);
  if (static bool given = false; has_quirk("unplaced") && !std::exchange(given, true))
    data.totalSamples = data.nonUsrKernelsTotalSamples = 1000;
  data.droppedSamples = has_quirk("drops") ? 7 : 0;
  sampler.standing->remainingNumPcs = sampler.decoded.size();
  return CUPTI_SUCCESS;
}

PC_FUNCTION(cuptiPCSamplingDisable, CUpti_PCSamplingDisableParams) {
  REQUIRE(!must_not_wait() && counter_lock_is_held(device_of(p.ctx)));
  if (sampler.standing) fill(*sampler.standing, sampler, sampler.late);
  sampler.enabled = false;
  return CUPTI_SUCCESS;
}
