#include "base/names.h"

// Otherwise libiberty declares basename() in a way that clashes with glibc's.
#define HAVE_DECL_BASENAME 1
#include <demangle.h>
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"

namespace rafter {
namespace {

constexpr std::string_view kAnonymous = "(anonymous namespace)::";

bool is_identifier(char c) { return std::isalnum(static_cast<unsigned char>(c)) || c == '_'; }

std::string without(std::string_view name, std::string_view noise) {
  std::string result;
  for (size_t at = 0; (at = name.find(noise)) != std::string_view::npos;
       name.remove_prefix(at + noise.size()))
    result += name.substr(0, at);
  return result += name;
}

std::string_view without_parameters(std::string_view name) {
  if (!name.ends_with(')')) return name;
  int open = 0;
  for (size_t i = name.size(); i-- > 1;) {
    open += (name[i] == ')') - (name[i] == '(');
    if (open == 0) return name.substr(0, i);
  }
  return name;
}

std::string shorten(const std::string& name, size_t width) {
  if (display_width(name) <= width) return name;
  std::string simple = simplify_name(name, 99);
  return display_width(simple) <= width ? simple : ellipsize(without_namespaces(simple), width);
}

// Where to show `text` from, so that position `at` is within `room` characters and an ellipsis. Libraries
// spell a kernel's variant in one long identifier, which is then entered at an underscore.
size_t start_of_word(const std::string& text, size_t at, size_t room) {
  size_t start = at;
  while (start > 0 && (is_identifier(text[start - 1]) || (text[start - 1] & 0x80))) --start;
  if (at - start + 2 <= room) return start;
  const size_t underscore = text.rfind('_', at - 1);
  if (underscore != std::string::npos && at - underscore + 1 <= room) return underscore + 1;
  while (at > 0 && (text[at] & 0xc0) == 0x80) --at;
  return at;
}

// Keeps the head of each name and the place where it first differs from the most similar other one.
std::string show_difference(const std::string& name, const std::set<std::string>& alike, size_t width) {
  const auto bare = [](std::string_view text) {
    return without_namespaces(without(without(text, "void "), kAnonymous));
  };
  const std::string own = bare(name);
  size_t shared = 0;
  for (const std::string& other_name : alike) {
    if (other_name == name) continue;
    const std::string other = bare(other_name);
    const size_t same = std::mismatch(own.begin(), own.end(), other.begin(), other.end()).first - own.begin();
    shared = std::max(shared, same);
  }
  shared = start_of_word(own, shared, width - width / 2);
  if (shared <= width / 2) return ellipsize(own, width);
  return ellipsize(ellipsize(own, width / 2) + own.substr(shared), width);
}

}  // namespace

std::string without_namespaces(std::string_view name) {
  std::string result;
  for (size_t i = 0; i < name.size(); ++i) {
    if (name.substr(i).starts_with("::") && !result.empty() && is_identifier(result.back())) {
      while (!result.empty() && is_identifier(result.back())) result.pop_back();
      ++i;
    } else {
      result += name[i];
    }
  }
  return result;
}

std::string without_anonymous_namespaces(std::string_view name) { return without(name, kAnonymous); }

void check_name_length(std::string_view name) {
  if (name.size() <= limits::kNameBytes) return;
  fail("the name '{}' is longer than {} MiB, which is Rafter's limit. Is a closing quote missing?",
       ellipsize(printable(name.substr(0, 200)), 40), limits::kNameBytes >> 20);
}

std::string demangle(std::string_view name) {
  std::string mangled(name), plain;
  if (!name.starts_with("_Z")) return mangled;
  // A mangled name refers back to its own parts, so 300 bytes can stand for terabytes. This form of the
  // demangler allocates nothing, so an exception may pass through it.
  const auto append = [](const char* piece, size_t size, void* text) {
    if (static_cast<std::string*>(text)->append(piece, size).size() > limits::kNameBytes)
      throw std::length_error("demangled name");
  };
  // libiberty's own limit, which guards the stack, is 1,024 bytes. cuDNN has names of twice that.
  constexpr size_t kLongestSafeName = 4096;
  const int options = DMGL_PARAMS | (name.size() <= kLongestSafeName ? DMGL_NO_RECURSE_LIMIT : 0);
  try {
    return cplus_demangle_v3_callback(mangled.c_str(), options, append, &plain) ? plain : mangled;
  } catch (const std::length_error&) {
    return mangled;
  }
}

std::string simplify_name(std::string_view name, int depth) {
  if (name.starts_with("void ")) name.remove_prefix(5);
  std::string result;
  int level = 0;
  for (const char c : without(without_parameters(name), kAnonymous)) {
    if (c == '>' && level > 0) --level;
    if (level <= depth) result += c;
    if (c == '<' && level++ == depth) result += "…";
  }
  return result;
}

std::vector<std::string> shorten_names(const std::vector<std::string>& names, size_t width) {
  std::map<std::string, std::set<std::string>> by_short_form;
  for (const std::string& name : names) by_short_form[shorten(name, width)].insert(name);

  std::map<std::string, std::string> chosen;
  std::set<std::string> taken;
  for (const auto& [short_form, alike] : by_short_form) {
    int number = 1;
    // Comparing every pair of a large family would take longer than the report.
    const bool compare = alike.size() > 1 && alike.size() <= 64;
    for (const std::string& name : alike) {
      const std::string candidate = compare ? show_difference(name, alike, width) : short_form;
      std::string unique = candidate;
      while (!taken.insert(unique).second) {
        // Not #2, which is how reports refer to a kernel's rank.
        const std::string suffix = fmt::format(" ({})", ++number);
        unique = ellipsize(candidate, width - std::min(width, suffix.size())) + suffix;
      }
      chosen[name] = unique;
    }
  }

  std::vector<std::string> result;
  result.reserve(names.size());
  for (const std::string& name : names) result.push_back(chosen[name]);
  return result;
}

}  // namespace rafter
