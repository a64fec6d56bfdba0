#include "inject/nvtx/schemas.h"

#include <span>
#include <string>

#include "inject/runtime/definitions.h"
#include "inject/runtime/handle_map.h"

namespace rafter::inject::nvtx {
namespace {

// A program may choose an id between these, which is unique within its domain. The tool gives out the rest.
constexpr uint64_t kFirstStaticId = 1 << 24;
constexpr uint64_t kFirstDynamicId = uint64_t{1} << 32;

constinit HandleMap<const Schema*> schemas;

const void* key_of(protocol::StringId domain, uint64_t id) {
  // The top bit keeps the two kinds of id apart.
  return reinterpret_cast<const void*>(id < kFirstDynamicId ? uint64_t{domain} << 32 | id
                                                            : uint64_t{1} << 63 | id);
}

uint64_t add(protocol::StringId domain, uint64_t wanted_id, Schema&& schema) {
  static std::atomic<uint64_t> next_id{kFirstDynamicId};
  const uint64_t id = wanted_id >= kFirstStaticId && wanted_id < kFirstDynamicId ? wanted_id : next_id++;
  schemas.set(key_of(domain, id),
              std::pmr::polymorphic_allocator<>(cold_memory()).new_object<Schema>(std::move(schema)));
  return id;
}

}  // namespace

uint64_t register_schema(protocol::StringId domain, const api::SchemaAttributes* attributes) {
  enum { kEntries = 1 << 4, kSize = 1 << 6, kAlignment = 1 << 7, kId = 1 << 8 };
  enum { kStatic = 1, kDynamic = 2 };
  const uint64_t valid = attributes ? attributes->valid_fields : 0;
  if (!(valid & kEntries) || !attributes->entries) return 0;
  const ColdLock lock;
  Schema schema;
  if (attributes->type == kStatic || attributes->type == kDynamic) schema.kind = Schema::Kind::structure;
  if (valid & kSize && attributes->type != kDynamic) schema.size = attributes->size;
  if (valid & kAlignment) schema.pack_alignment = attributes->pack_alignment;
  for (const api::Entry& entry : std::span(attributes->entries, attributes->entry_count)) {
    const std::string index = std::to_string(schema.entries.size());
    const std::string_view name = entry.name && *entry.name ? entry.name : index.c_str();
    schema.entries.push_back({entry.flags, entry.type, entry.length, entry.offset, intern(name)});
  }
  return add(domain, valid & kId ? attributes->id : 0, std::move(schema));
}

uint64_t register_enum(protocol::StringId domain, const api::EnumAttributes* attributes) {
  enum { kEntries = 1 << 2, kSize = 1 << 4, kId = 1 << 5 };
  const uint64_t valid = attributes ? attributes->valid_fields : 0;
  if (!(valid & kEntries) || !attributes->entries) return 0;
  const ColdLock lock;
  Schema schema{Schema::Kind::enumeration, valid & kSize ? attributes->size : sizeof(int)};
  for (const api::Enumerator& entry : std::span(attributes->entries, attributes->entry_count)) {
    if (entry.name) schema.enumerators.emplace_back(entry.value, intern(entry.name));
  }
  return add(domain, valid & kId ? attributes->id : 0, std::move(schema));
}

const Schema* find_schema(protocol::StringId domain, uint64_t id) {
  return id < kFirstStaticId ? nullptr : schemas.find(key_of(domain, id));
}

}  // namespace rafter::inject::nvtx
