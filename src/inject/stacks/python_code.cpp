#include "inject/stacks/python_code.h"

#include <utf8/unchecked.h>

#include <algorithm>
#include <string_view>

#include "inject/stacks/python_interpreter.h"

namespace rafter::inject::stacks::python {
namespace {

constexpr size_t kMostCharacters = 4096;
constexpr size_t kLargestLineTable = 16 << 20;

void append_utf8(std::string& text, uint32_t character) {
  // Python keeps the bytes of a file name that is not UTF-8 as these surrogates.
  const bool is_raw_byte = character >= 0xdc80 && character <= 0xdcff;
  if (is_raw_byte) return text.push_back(static_cast<char>(character));
  utf8::unchecked::append(character, std::back_inserter(text));
}

std::optional<std::string> read_string(const Interpreter& python, uintptr_t string, Memory memory) {
  if (!string) return std::nullopt;
  const auto length = memory.read<size_t>(string + python.object);
  const uint32_t flags = memory.read<uint32_t>(string + python.object + 16) >> python.string.flags_shift;
  const size_t width = flags & 7;
  const bool is_compact = flags & 8;
  const bool is_ascii = flags & 16;
  // A subclass of str, which a file name may be, keeps its characters elsewhere.
  if (is_compact && python.type_of(string, memory) != python.string_type) return std::nullopt;
  if (width != 1 && width != 2 && width != 4) return std::nullopt;
  const uintptr_t characters = !is_compact ? memory.read(string + python.string.other)
                               : is_ascii  ? string + python.string.ascii
                                           : string + python.string.other;
  std::string text;
  for (size_t index = 0; index < std::min(length, kMostCharacters); ++index) {
    uint32_t character = 0;
    memory.copy(&character, characters + index * width, width);
    append_utf8(text, character);
  }
  return text;
}

// Pairs of the bytes until the line changes, and the change.
uint32_t line_in_3_9(std::string_view table, int32_t line, uint32_t instruction) {
  for (uint32_t start = 0; table.size() >= 2; table.remove_prefix(2)) {
    start += static_cast<uint8_t>(table[0]);
    if (start > instruction) break;
    line += static_cast<int8_t>(table[1]);
  }
  return line;
}

// Pairs of a range's bytes and its change of line.
std::optional<uint32_t> line_in_3_10(std::string_view table, int32_t line, uint32_t instruction) {
  for (uint32_t end = 0; table.size() >= 2; table.remove_prefix(2)) {
    const auto change = static_cast<int8_t>(table[1]);
    if (change != INT8_MIN) line += change;
    end += static_cast<uint8_t>(table[0]);
    if (instruction < end) return change == INT8_MIN ? 0 : line;
  }
  return std::nullopt;
}

// Six bits in each byte, lowest first, and the sign in the lowest bit.
int32_t signed_varint(std::string_view bytes) {
  uint32_t value = 0;
  for (size_t index = 0; index < std::min<size_t>(bytes.size(), 5); ++index) {
    value |= (bytes[index] & 63U) << 6 * index;
    if (!(bytes[index] & 64)) break;
  }
  const auto size = static_cast<int32_t>(value >> 1);
  return value & 1 ? -size : size;
}

// Only the first byte of an entry has its top bit set. It holds the entry's form, and its length less 1.
std::optional<uint32_t> line_from_3_11(std::string_view table, uint32_t line, uint32_t instruction) {
  constexpr unsigned kSameLine = 10, kChangeFollows = 13, kNoLine = 15;
  uint32_t end = 0;
  for (size_t at = 0; at < table.size(); ++at) {
    const auto byte = static_cast<uint8_t>(table[at]);
    if (byte < 0x80) continue;
    const unsigned form = byte >> 3 & 15;
    if (form >= kSameLine && form < kChangeFollows) line += form - kSameLine;
    if (form >= kChangeFollows && form < kNoLine) line += signed_varint(table.substr(at + 1));
    end += 2 * ((byte & 7) + 1);
    if (instruction < end) return form == kNoLine ? 0 : line;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Code> Code::read(const void* code, Memory memory) {
  const Interpreter& python = *interpreter;
  const uintptr_t at = address_of(code);
  if (!at || python.type_of(at, memory) != python.code_type) return std::nullopt;
  const auto function = read_string(python, memory.read(at + python.code.name), memory);
  const auto file = read_string(python, memory.read(at + python.code.file), memory);
  // A bytes object has its size, its hash and its content.
  const uintptr_t table = memory.read(at + python.code.lines) + python.object;
  const auto size = memory.read<size_t>(table);
  if (!function || !file || size > kLargestLineTable) return std::nullopt;
  Code copy{*function, *file, std::string(size, '\0'), memory.read<int32_t>(at + python.code.first_line)};
  memory.copy(copy.line_table.data(), table + 16, size);
  if (python.code.first_traceable)
    copy.first_instruction = 2 * memory.read<uint16_t>(at + python.code.first_traceable);
  return copy;
}

std::optional<uint32_t> Code::line_of(uint32_t instruction) const {
  const int version = interpreter.load()->version;
  if (version == 309) return line_in_3_9(line_table, first_line, instruction);
  if (line_table.empty()) return 0;
  if (version == 310) return line_in_3_10(line_table, first_line, instruction);
  return line_from_3_11(line_table, first_line, instruction);
}

}  // namespace rafter::inject::stacks::python
