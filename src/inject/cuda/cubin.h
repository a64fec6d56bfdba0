#pragma once

#include <cstdint>
#include <map>
#include <string_view>
#include <vector>

namespace rafter::inject::cuda {

// A module's code, which is an ELF file. Whatever lies outside it reads as zeros.
class Cubin {
 public:
  explicit Cubin(std::string_view bytes);

  uint32_t symbol_count() const;
  std::string_view name(uint32_t symbol) const;
  bool is_kernel(uint32_t symbol) const;

  // From callee to caller. Calls through a pointer go by way of the null symbol, 0.
  std::multimap<uint32_t, uint32_t> callers() const;

  struct Function {
    std::string_view name, instructions;
  };
  std::vector<Function> functions;
  // 90 for sm_90.
  uint32_t architecture = 0;

 private:
  std::string_view symbols_, names_, call_graph_;
};

}  // namespace rafter::inject::cuda
