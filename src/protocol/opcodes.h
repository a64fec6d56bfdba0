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

// Segments hold their counts in this order, so the list cannot change.
inline constexpr Opcode kOpcodes[] = {{0x2b, "DFMA"},   {0x29, "DADD"},   {0x28, "DMUL"},
                                      {0x2a, "DSETP"},  {0x23, "FFMA"},   {0x21, "FADD"},
                                      {0x20, "FMUL"},   {0x31, "HFMA2"},  {0x35, "HFMA2.MMA"},
                                      {0x30, "HADD2"},  {0x32, "HMUL2"},  {0x3c, "HMMA"},
                                      {0x37, "IMMA"},   {0x3d, "BMMA"},   {0x3f, "DMMA"},
                                      {0x7a, "QMMA"},   {0x1f0, "HGMMA"}, {0x1f1, "IGMMA"},
                                      {0x1f2, "BGMMA"}, {0x1f3, "QGMMA"}, {kConversion, "HADD2.F32"},
                                      {0x24, "IMAD"}};

// The records of older captures end before the count of IMAD.
struct KernelOpcodes {
  static constexpr Kind kKind = Kind::kernel_opcodes;
  struct Count {
    uint32_t all, predicated;
  };
  // A guess at how often they run, against the kernel's other instructions.
  struct Weight {
    uint32_t all;
    // Of FP32 instructions, those that follow another so closely that they take the heavy half of the pipe.
    uint32_t back_to_back;
  };
  Header header;
  StringId kernel;
  std::array<Count, std::size(kOpcodes)> counts;
  std::array<Weight, std::size(kOpcodes)> weights;
};

static_assert(sizeof(KernelOpcodes) % kRecordAlignment == 0);

}  // namespace rafter::protocol
