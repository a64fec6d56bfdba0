// The layouts that a program registers for its NVTX payloads. The structs in `api` are those of
// nvToolsExtPayload.h, so that the build needs none of NVIDIA's headers.
#pragma once

#include <vector>

#include "inject/runtime/cold.h"
#include "protocol/records.h"

namespace rafter::inject::nvtx {

namespace api {

struct Data {
  uint64_t schema;
  size_t size;  // SIZE_MAX leaves it to the tool
  const void* bytes;
};

struct Entry {
  uint64_t flags, type;
  const char *name, *description;
  uint64_t length, offset;
  const void *semantics, *reserved;
};

struct SchemaAttributes {
  uint64_t valid_fields;
  const char* name;
  uint64_t type, flags;
  const Entry* entries;
  size_t entry_count, size, pack_alignment;
  uint64_t id;
};

struct Enumerator {
  const char* name;
  uint64_t value;
  int8_t is_flag;
};

struct EnumAttributes {
  uint64_t valid_fields;
  const char* name;
  const Enumerator* entries;
  size_t entry_count, size;
  uint64_t id;
};

}  // namespace api

struct Schema {
  struct Entry {
    uint64_t flags, type;
    uint64_t length;  // of an array or string, or the index of the entry that holds it
    uint64_t offset;  // 0 after the first entry means that it follows the one before
    protocol::StringId name;
  };
  enum class Kind { structure, enumeration, unsupported };

  Kind kind = Kind::unsupported;
  size_t size = 0;  // 0 if the program did not say
  size_t pack_alignment = 0;
  std::pmr::vector<Entry> entries{cold_memory()};
  std::pmr::vector<std::pair<uint64_t, protocol::StringId>> enumerators{cold_memory()};
};

// Both return the id by which payloads refer to it, or 0 if the attributes are not valid.
uint64_t register_schema(protocol::StringId domain, const api::SchemaAttributes* attributes);
uint64_t register_enum(protocol::StringId domain, const api::EnumAttributes* attributes);

// Takes no lock. Null if there is none.
const Schema* find_schema(protocol::StringId domain, uint64_t id);

}  // namespace rafter::inject::nvtx
