#include "lookup.h"

#include <dlfcn.h>
#include <link.h>

#include <cstdlib>
#include <cstring>

#include "protocol/environment.h"

namespace rafter::inject::preload {
namespace {

template <class Accept>
bool any_library(Accept accept) {
  return ::dl_iterate_phdr([](dl_phdr_info* library, size_t,
                              void* data) -> int { return (*static_cast<Accept*>(data))(*library); },
                           &accept);
}

const char* file_of(void* address) {
  Dl_info info{};
  return ::dladdr(address, &info) ? info.dli_fname : nullptr;
}

// Looks in a loaded library and those that it needs. The handle is kept, so the answer stays valid.
void* find_from(const char* path, const char* name) {
  void* library = path ? ::dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
  void* found = library ? ::dlsym(library, name) : nullptr;
  if (found && file_of(found) != file_of(reinterpret_cast<void*>(file_of))) return found;
  if (library) ::dlclose(library);
  return nullptr;
}

}  // namespace

void* next_definition(const char* name) {
#if defined(__x86_64__)
  constexpr const char* kFirstVersion = "GLIBC_2.2.5";
#else
  constexpr const char* kFirstVersion = "GLIBC_2.17";
#endif
  auto* const in_libc = reinterpret_cast<decltype(&::dlsym)>(::dlvsym(RTLD_NEXT, "dlsym", kFirstVersion));
  // The store keeps this from becoming a tail call, which would make the search start at our caller.
  void* volatile found = (in_libc ? in_libc : ::dlsym)(RTLD_NEXT, name);
  return found;
}

void* original(const char* name, void* caller, const char* library) {
  void* found = next_definition(name);
  // Python's modules and their libraries are not in the global scope.
  if (!found) found = find_from(file_of(caller), name);
  if (!found) found = find_from(loaded_library(library), name);
  ::dlerror();
  return found;
}

void* collector_function(const char* name) {
  const char* path = std::getenv(protocol::env::kCollector);
  // A symbol that this process lacks must fail here. Bound later, it would kill the process.
  void* collector = path ? ::dlopen(path, RTLD_NOW) : nullptr;
  return collector ? ::dlsym(collector, name) : nullptr;
}

const char* loaded_library(const char* part) {
  const char* path = nullptr;
  any_library([&](const dl_phdr_info& library) {
    const char* file = std::strrchr(library.dlpi_name, '/');
    if (file && std::strstr(file, part)) path = library.dlpi_name;
    return path != nullptr;
  });
  return path;
}

bool library_contains(const char* path, const char* text) {
  return any_library([&](const dl_phdr_info& library) {
    for (int index = 0; std::strcmp(library.dlpi_name, path) == 0 && index < library.dlpi_phnum; ++index) {
      const auto& segment = library.dlpi_phdr[index];
      const auto* start = reinterpret_cast<const void*>(library.dlpi_addr + segment.p_vaddr);
      const bool is_read_only = segment.p_type == PT_LOAD && (segment.p_flags & (PF_R | PF_W)) == PF_R;
      if (is_read_only && ::memmem(start, segment.p_filesz, text, std::strlen(text))) return true;
    }
    return false;
  });
}

bool owner_contains(void* address, const char* text) {
  Dl_info info{};
  link_map* owner = nullptr;
  return ::dladdr1(address, &info, reinterpret_cast<void**>(&owner), RTLD_DL_LINKMAP) &&
         library_contains(owner->l_name, text);
}

bool owner_exports(void* address, const char* name) {
  void* found = find_from(file_of(address), name);
  ::dlerror();
  return found && file_of(found) == file_of(address);
}

}  // namespace rafter::inject::preload
