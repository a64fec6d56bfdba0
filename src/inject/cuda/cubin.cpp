#include "inject/cuda/cubin.h"

#include <elf.h>

#include <algorithm>
#include <cstring>

namespace rafter::inject::cuda {
namespace {

// In a symbol's st_other.
constexpr uint8_t kIsKernel = 0x10;
// From this version of the format on, the architecture is in the second byte of the flags.
constexpr uint8_t kNewAbi = 8;

// The section .nv.callgraph is pairs of words. A pair of 0 and one of these starts each of its lists.
enum CallGraphList : int32_t { kCalls = -1, kAddressTaken = -2, kCallsThroughPointer = -3 };

template <class Item>
Item item(std::string_view table, size_t index) {
  Item copy{};
  if (index < table.size() / sizeof copy) std::memcpy(&copy, &table[index * sizeof copy], sizeof copy);
  return copy;
}

std::string_view text_at(std::string_view strings, size_t offset) {
  strings.remove_prefix(std::min(offset, strings.size()));
  return strings.substr(0, strings.find('\0'));
}

}  // namespace

Cubin::Cubin(std::string_view bytes) {
  const auto header = item<Elf64_Ehdr>(bytes, 0);
  if (!bytes.starts_with(ELFMAG) || header.e_ident[EI_CLASS] != ELFCLASS64) return;
  architecture = header.e_flags >> (header.e_ident[EI_ABIVERSION] >= kNewAbi ? 8 : 0) & 0xff;
  const auto part = [&](uint64_t offset, uint64_t size) {
    return bytes.substr(std::min(offset, bytes.size()), size);
  };
  const std::string_view sections = part(header.e_shoff, UINT64_MAX);
  const auto contents = [&](size_t index) {
    const auto section = item<Elf64_Shdr>(sections, index);
    return part(section.sh_offset, section.sh_size);
  };
  // With 65,280 sections or more, the first one's header holds these two.
  const auto first = item<Elf64_Shdr>(sections, 0);
  const size_t count =
      std::min(header.e_shnum ? header.e_shnum : first.sh_size, sections.size() / sizeof first);
  const std::string_view titles =
      contents(header.e_shstrndx == SHN_XINDEX ? first.sh_link : header.e_shstrndx);
  for (size_t index = 0; index < count; ++index) {
    constexpr std::string_view kCode = ".text.";
    const auto section = item<Elf64_Shdr>(sections, index);
    const std::string_view title = text_at(titles, section.sh_name);
    if (section.sh_type == SHT_SYMTAB) symbols_ = contents(index), names_ = contents(section.sh_link);
    if (title == ".nv.callgraph") call_graph_ = contents(index);
    if (section.sh_type == SHT_PROGBITS && title.starts_with(kCode))
      functions.push_back({title.substr(kCode.size()), contents(index)});
  }
}

uint32_t Cubin::symbol_count() const { return symbols_.size() / sizeof(Elf64_Sym); }

std::string_view Cubin::name(uint32_t symbol) const {
  return text_at(names_, item<Elf64_Sym>(symbols_, symbol).st_name);
}

bool Cubin::is_kernel(uint32_t symbol) const {
  const auto entry = item<Elf64_Sym>(symbols_, symbol);
  return ELF64_ST_TYPE(entry.st_info) == STT_FUNC && entry.st_other & kIsKernel;
}

std::multimap<uint32_t, uint32_t> Cubin::callers() const {
  struct Pair {
    uint32_t symbol;
    int32_t other;
  };
  std::multimap<uint32_t, uint32_t> found;
  int32_t list = kCalls;
  for (size_t at = 0; at < call_graph_.size() / sizeof(Pair); ++at) {
    const auto [symbol, other] = item<Pair>(call_graph_, at);
    if (symbol == 0) {
      list = other;
    } else if (list == kCalls) {
      found.emplace(other, symbol);
    } else if (list == kAddressTaken && !is_kernel(symbol)) {
      found.emplace(symbol, 0);
    } else if (list == kCallsThroughPointer) {
      found.emplace(0, symbol);
    }
  }
  return found;
}

}  // namespace rafter::inject::cuda
