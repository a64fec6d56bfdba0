#include "record/sampler/device.h"

#include <utility>

#include "gpu/nvidia/driver.h"
#include "record/sampler/cupti.h"

namespace rafter::record::sampler {
namespace {

template <class... Args>
void ask(const char* name, Args... args) {
  void* function = gpu::driver_function(name);
  if (!function) fail("libcuda.so.1 was not found, or has no {}", name);
  if (const CUresult result = reinterpret_cast<CUresult (*)(Args...)>(function)(args...))
    fail("{} answered error {}", name, static_cast<int>(result));
}

void initialise(int pid) {
  static bool done = false;
  if (done) return;
  load_cupti(pid);
  ask("cuInit", 0U);
  auto profiler = CUPTI_PARAMS(CUpti_Profiler_Initialize_Params);
  CUPTI_CALL(cuptiProfilerInitialize, profiler);
  done = true;
}

std::string uuid_of(CUdevice device) {
  CUuuid uuid{};
  ask("cuDeviceGetUuid_v2", &uuid, device);
  std::string text;
  for (const char byte : uuid.bytes) text += fmt::format("{:02x}", byte & 0xff);
  return text;
}

}  // namespace

std::string Device::identity_of(int ordinal, int pid) {
  initialise(pid);
  CUdevice device = 0;
  ask("cuDeviceGet", &device, ordinal);
  return uuid_of(device);
}

int Device::count() {
  int count = 0;
  ask("cuDeviceGetCount", &count);
  return count;
}

Device::Device(const std::string& uuid, int pid) {
  initialise(pid);
  for (const int gpus = count();; ++index) {
    if (std::cmp_greater_equal(index, gpus))
      fail("the driver does not list this GPU; a MIG slice cannot be sampled");
    ask("cuDeviceGet", &handle, static_cast<int>(index));
    if (uuid_of(handle) == uuid) break;
  }
  const auto attribute = [&](CUdevice_attribute which) {
    int value = 0;
    ask("cuDeviceGetAttribute", &value, which, handle);
    return value;
  };
  sms = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  clock_khz = attribute(CU_DEVICE_ATTRIBUTE_CLOCK_RATE);
  memory_clock_khz = attribute(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE);
  bus_bits = attribute(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH);
  counts_in_cycles = 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                         attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR) <=
                     80;
}

void Device::survey_counters() {
  auto name = CUPTI_PARAMS(CUpti_Device_GetChipName_Params, .deviceIndex = index);
  CUPTI_CALL(cuptiDeviceGetChipName, name);
  chip = name.pChipName ? name.pChipName : "";
  auto image = CUPTI_PARAMS(CUpti_PmSampling_GetCounterAvailability_Params, .deviceIndex = index);
  CUPTI_CALL(cuptiPmSamplingGetCounterAvailability, image);
  availability.resize(image.counterAvailabilityImageSize);
  image.pCounterAvailabilityImage = availability.data();
  CUPTI_CALL(cuptiPmSamplingGetCounterAvailability, image);
}

std::string Device::why_unsupported() const {
  auto support = CUPTI_PARAMS(CUpti_Profiler_DeviceSupported_Params, .cuDevice = handle,
                              .api = CUPTI_PROFILER_PM_SAMPLING);
  if (cupti.cuptiProfilerDeviceSupported(&support) != CUPTI_SUCCESS) return "";
  const std::pair<CUpti_Profiler_Support_Level, const char*> conditions[] = {
      {support.architecture, "on this architecture"},
      {support.sli, "with SLI"},
      {support.vGpu, "on this virtual GPU"},
      {support.confidentialCompute, "with confidential computing"},
      {support.cmp, "on a mining processor"},
      {support.wsl, "under WSL"}};
  for (const auto& [level, where] : conditions) {
    if (level == CUPTI_PROFILER_CONFIGURATION_UNSUPPORTED || level == CUPTI_PROFILER_CONFIGURATION_DISABLED)
      return std::string("CUPTI cannot sample ") + where;
  }
  return "";
}

}  // namespace rafter::record::sampler
