// What arithmetic a kernel's code contains.
#pragma once

#include <array>
#include <string_view>

#include "protocol/records.h"

namespace rafter::protocol {

struct Opcode {
  // The lowest nine bits of the instruction, from sm_70 to sm_90. Later chips use some of them differently.
  uint16_t number;
  std::string_view name;
};

// For the HADD2 that converts to FP32. No instruction has this number.
constexpr uint16_t kConversion = 0x200;

// Segments hold counts in this order: add at the end.
inline constexpr Opcode kOpcodes[] = {{0x2b, "DFMA"},   {0x29, "DADD"},   {0x28, "DMUL"},
                                      {0x2a, "DSETP"},  {0x23, "FFMA"},   {0x21, "FADD"},
                                      {0x20, "FMUL"},   {0x31, "HFMA2"},  {0x35, "HFMA2.MMA"},
                                      {0x30, "HADD2"},  {0x32, "HMUL2"},  {0x3c, "HMMA"},
                                      {0x37, "IMMA"},   {0x3d, "BMMA"},   {0x3f, "DMMA"},
                                      {0x7a, "QMMA"},   {0x1f0, "HGMMA"}, {0x1f1, "IGMMA"},
                                      {0x1f2, "BGMMA"}, {0x1f3, "QGMMA"}, {kConversion, "HADD2.F32"}};

struct KernelOpcodes {
  static constexpr Kind kKind = Kind::kernel_opcodes;
  struct Count {
    uint32_t all, predicated;
  };
  Header header;
  StringId kernel;
  std::array<Count, std::size(kOpcodes)> counts;
};

static_assert(sizeof(KernelOpcodes) % kRecordAlignment == 0);

}  // namespace rafter::protocol
