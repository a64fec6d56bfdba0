// NVTX needs no GPU and no CUPTI: each library that uses it hands over its own table of functions to fill.
#include <alloca.h>
#include <utf8/unchecked.h>

#include <cwchar>
#include <span>

#include "inject/nvtx/payload.h"
#include "inject/runtime/connection.h"
#include "inject/runtime/definitions.h"
#include "inject/runtime/ranges.h"
#include "rafter/detail/nvtx.h"

namespace rafter::inject::nvtx {
namespace {

using Attributes = const rafter_nvtx_attributes*;
// A domain's handle is its string id; a registered string's is the string.
using Domain = void*;

protocol::StringId id_of(Domain domain) { return reinterpret_cast<uintptr_t>(domain); }

// Each with_name() calls `use` with a name in UTF-8, whichever of the three forms it came in.
auto with_name(const char* text, auto use) { return use(text ? text : ""); }

// wchar_t holds a whole code point on Linux, and the program's locale must not matter.
[[gnu::noinline]] auto with_name(const wchar_t* wide, auto use) {
  const size_t length = wide ? ::wcsnlen(wide, protocol::kMaxText) : 0;
  char* const text = static_cast<char*>(alloca(std::min(4 * length, protocol::kMaxText + 4) + 1));
  char* end = text;
  for (const wchar_t character : std::span(wide, length)) {
    if (end - text > static_cast<ptrdiff_t>(protocol::kMaxText)) break;
    const auto point =
        static_cast<uint32_t>(character) > 0x10FFFF ? 0xFFFD : static_cast<uint32_t>(character);
    end = utf8::unchecked::append(point, end);
  }
  *end = '\0';
  return use(text);
}

auto with_name(Attributes attributes, auto use) {
  const int32_t type = attributes ? attributes->message_type : 0;
  if (type == RAFTER_NVTX_WIDE) return with_name(static_cast<const wchar_t*>(attributes->message), use);
  const bool is_text = type == RAFTER_NVTX_ASCII || type == RAFTER_NVTX_REGISTERED;
  return with_name(is_text ? static_cast<const char*>(attributes->message) : "", use);
}

// An event's attributes hold one number, or point to the payload extension's data.
constexpr auto kExtendedPayload = static_cast<int32_t>(0xDFBD0009);

// The entry type of the attributes' number, or 0 if they hold none.
uint64_t number_type(Attributes attributes) {
  constexpr uint64_t kTypes[] = {0, kUint64, kInt64, kDouble, kUint32, kInt32, kFloat};
  const auto index = static_cast<uint32_t>(attributes ? attributes->payload_type : 0);
  return index < std::size(kTypes) ? kTypes[index] : 0;
}

// Not inlined, so that events without a payload do not pay for its room on the stack.
[[gnu::noinline]] auto with_payload(Domain domain, const char* name, const api::Data* data, size_t count,
                                    auto record) {
  const Payload payload(id_of(domain), {data, data ? count : 0});
  return record(*name ? name : payload.message(), payload.record());
}

// Calls `record` with the event's name and its payload.
template <class Form>
auto with_event(Domain domain, Form form, auto record) {
  return with_name(form, [&](const char* name) {
    if constexpr (std::is_same_v<Form, Attributes>) {
      if (form && form->payload_type == kExtendedPayload) {
        const auto* data = reinterpret_cast<const api::Data*>(form->payload.integer);
        return with_payload(domain, name, data, std::max(form->reserved, 0), record);
      }
      if (const uint64_t type = number_type(form)) {
        const api::Data number{type, SIZE_MAX, &form->payload};
        return with_payload(domain, name, &number, 1, record);
      }
    }
    return record(name, std::string_view());
  });
}

template <class Number>
double number_in(Attributes attributes) {
  Number number;
  std::memcpy(&number, &attributes->payload, sizeof number);
  return static_cast<double>(number);
}

// Each of these makes the function that records one kind of event, given its name and payload.
auto marker(Domain domain) {
  return [=](const char* name, std::string_view payload) { mark(id_of(domain), name, payload); };
}

auto pusher(Domain domain) {
  return [=](const char* name, std::string_view payload) {
    const int depth = range_depth(id_of(domain));
    push_range(id_of(domain), name, payload);
    return depth;
  };
}

auto popper(Domain domain) {
  return [=](const char* /*name*/, std::string_view payload) {
    return pop_range(id_of(domain), payload) ? range_depth(id_of(domain)) : -1;
  };
}

auto starter(Domain domain) {
  return [=](const char* name, std::string_view payload) {
    return start_range(id_of(domain), name, 0, payload);
  };
}

// A mark with a number is a counter.
template <class Form>
void domain_mark(Domain domain, Form form) {
  if constexpr (std::is_same_v<Form, Attributes>) {
    const auto count_it = [&](double value) {
      with_name(form, [&](const char* name) { count(id_of(domain), name, value); });
    };
    switch (number_type(form)) {
      case kUint64: return count_it(number_in<uint64_t>(form));
      case kInt64: return count_it(number_in<int64_t>(form));
      case kDouble: return count_it(number_in<double>(form));
      case kUint32: return count_it(number_in<uint32_t>(form));
      case kInt32: return count_it(number_in<int32_t>(form));
      case kFloat: return count_it(number_in<float>(form));
      default: break;
    }
  }
  with_event(domain, form, marker(domain));
}

template <class Form>
int domain_push(Domain domain, Form form) {
  return with_event(domain, form, pusher(domain));
}

int domain_pop(Domain domain) { return popper(domain)("", {}); }

template <class Form>
uint64_t domain_start(Domain domain, Form form) {
  return with_event(domain, form, starter(domain));
}

void domain_end(Domain domain, uint64_t id) { end_range(id_of(domain), id); }

template <auto Recorder>
auto payload_event(Domain domain, const api::Data* data, size_t count) {
  return with_payload(domain, "", data, count, Recorder(domain));
}

void end_with_payload(Domain domain, uint64_t id, const api::Data* data, size_t count) {
  with_payload(domain, "", data, count, [=](const char* /*name*/, std::string_view payload) {
    end_range(id_of(domain), id, payload);
  });
}

template <auto Register, class Description>
uint64_t register_in(Domain domain, const Description* description) {
  return Register(id_of(domain), description);
}

void skip_deferred_events() {
  static std::atomic<bool> reported{false};
  if (!reported.exchange(true))
    report_loss("unseen-annotations", 0, "NVTX events that carry their own timestamps are not recorded");
}

template <class Form>
Domain create_domain(Form form) {
  return reinterpret_cast<Domain>(uintptr_t{with_name(form, define_domain)});
}

template <class Form>
const char* register_string(Domain /*domain*/, Form form) {
  return with_name(form, keep);
}

template <class Form>
void name_os_thread(uint32_t thread_id, Form form) {
  with_name(form, [&](const char* name) { name_thread(thread_id, name); });
}

template <auto InDomain, class... Args>
auto in_default_domain(Args... args) {
  return InDomain(nullptr, args...);
}

class Module {
 public:
  Module(const rafter_nvtx_callbacks& callbacks, int module) {
    if (!callbacks.get_module(module, &table_, &size_)) size_ = 0;
  }

  template <class Function>
  void set(unsigned index, Function* function) {
    if (index < size_ && table_[index]) *table_[index] = reinterpret_cast<rafter_nvtx_function>(function);
  }

 private:
  rafter_nvtx_function** table_ = nullptr;
  unsigned size_ = 0;
};

// What an extension hands over, as in nvtxExtTypes.h.
struct Extension {
  struct Table {
    size_t id, size;
    intptr_t* functions;
  };

  uint16_t nvtx_version, struct_size, module, compatibility;
  size_t table_count;
  Table* tables;
};

}  // namespace

RAFTER_EXPORT int InitializeInjectionNvtx2(const void* (*export_table)(uint32_t)) {
  const auto* callbacks =
      static_cast<const rafter_nvtx_callbacks*>(export_table(RAFTER_NVTX_TABLE_CALLBACKS));
  if (!callbacks || refuse_static_program()) return 0;
  start();
  prepare_payloads();
  using Ascii = const char*;
  using Wide = const wchar_t*;

  // Each of these is followed by its forms for a string and a wide string.
  Module core(*callbacks, RAFTER_NVTX_CORE);
  core.set(RAFTER_NVTX_MARK, in_default_domain<domain_mark<Attributes>, Attributes>);
  core.set(RAFTER_NVTX_MARK + 1, in_default_domain<domain_mark<Ascii>, Ascii>);
  core.set(RAFTER_NVTX_MARK + 2, in_default_domain<domain_mark<Wide>, Wide>);
  core.set(RAFTER_NVTX_START, in_default_domain<domain_start<Attributes>, Attributes>);
  core.set(RAFTER_NVTX_START + 1, in_default_domain<domain_start<Ascii>, Ascii>);
  core.set(RAFTER_NVTX_START + 2, in_default_domain<domain_start<Wide>, Wide>);
  core.set(RAFTER_NVTX_PUSH, in_default_domain<domain_push<Attributes>, Attributes>);
  core.set(RAFTER_NVTX_PUSH + 1, in_default_domain<domain_push<Ascii>, Ascii>);
  core.set(RAFTER_NVTX_PUSH + 2, in_default_domain<domain_push<Wide>, Wide>);
  core.set(RAFTER_NVTX_END, in_default_domain<domain_end, uint64_t>);
  core.set(RAFTER_NVTX_POP, in_default_domain<domain_pop>);
  core.set(RAFTER_NVTX_NAME_THREAD, name_os_thread<Ascii>);
  core.set(RAFTER_NVTX_NAME_THREAD + 1, name_os_thread<Wide>);

  Module domains(*callbacks, RAFTER_NVTX_DOMAINS);
  domains.set(RAFTER_NVTX_DOMAIN_MARK, domain_mark<Attributes>);
  domains.set(RAFTER_NVTX_DOMAIN_START, domain_start<Attributes>);
  domains.set(RAFTER_NVTX_DOMAIN_END, domain_end);
  domains.set(RAFTER_NVTX_DOMAIN_PUSH, domain_push<Attributes>);
  domains.set(RAFTER_NVTX_DOMAIN_POP, domain_pop);
  domains.set(RAFTER_NVTX_DOMAIN_REGISTER, register_string<Ascii>);
  domains.set(RAFTER_NVTX_DOMAIN_REGISTER + 1, register_string<Wide>);
  domains.set(RAFTER_NVTX_DOMAIN_CREATE, create_domain<Ascii>);
  domains.set(RAFTER_NVTX_DOMAIN_CREATE + 1, create_domain<Wide>);
  return 1;
}

// NCCL ends some ranges through the payload extension, so without it they would stay open for good.
RAFTER_EXPORT int InitializeInjectionNvtxExtension(const Extension* extension) {
  constexpr uint16_t kPayloadModule = 2;
  constexpr uint16_t kFirstWithTheseLayouts = 0x0103;
  if (extension->module != kPayloadModule || extension->compatibility < kFirstWithTheseLayouts ||
      extension->table_count == 0 || refuse_static_program())
    return 0;
  start();
  prepare_payloads();
  const auto set = [&table = extension->tables[0]](size_t index, auto* function) {
    if (index < table.size) table.functions[index] = reinterpret_cast<intptr_t>(function);
  };
  // The indices are the NVTX3EXT_CBID_ constants.
  set(0, register_in<register_schema, api::SchemaAttributes>);
  set(1, register_in<register_enum, api::EnumAttributes>);
  set(2, payload_event<marker>);
  set(3, payload_event<pusher>);
  set(4, payload_event<popper>);
  set(5, payload_event<starter>);
  set(6, end_with_payload);
  set(16, skip_deferred_events);
  set(17, skip_deferred_events);
  return 1;
}

}  // namespace rafter::inject::nvtx
