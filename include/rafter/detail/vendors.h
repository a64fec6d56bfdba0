/* Back ends that pass annotations on to NVIDIA's and AMD's tools. */
#ifndef RAFTER_DETAIL_VENDORS_H
#define RAFTER_DETAIL_VENDORS_H

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "backend.h"
#include "nvtx.h"

#ifdef __cplusplus
#define RAFTER_NULL_ nullptr
#else
#define RAFTER_NULL_ NULL
#endif

/* Strict C99 hides syscall(), and a second declaration would draw warnings elsewhere. */
extern long rafter_syscall_(long number, ...) __asm__("syscall");

/* ISO C has no cast from an object pointer to a function pointer. */
static inline rafter_nvtx_function rafter_symbol_(void* library, const char* name) {
  rafter_nvtx_function function = RAFTER_NULL_;
  void* address = library ? dlsym(library, name) : RAFTER_NULL_;
  if (library && !address) dlerror(); /* It must not show as an error of the program's. */
  memcpy(&function, &address, sizeof function);
  return function;
}

static inline void* rafter_open_(const char* path, int flags) {
  void* library = dlopen(path, RTLD_LAZY | flags);
  if (!library) dlerror();
  return library;
}

/* A library that the environment names, unless the process has privileges that its caller lacks. */
static inline void* rafter_named_library_(const char* variable) {
  const char* path = getuid() == geteuid() && getgid() == getegid() ? getenv(variable) : RAFTER_NULL_;
  return path && *path ? rafter_open_(path, 0) : RAFTER_NULL_;
}

static inline void rafter_ignore_work_(double flops, double bytes) {
  (void)flops;
  (void)bytes;
}

/* ---- NVTX ---- */

typedef struct rafter_nvtx_tables_ {
  rafter_nvtx_function functions[RAFTER_NVTX_MODULES][RAFTER_NVTX_SLOTS];
  rafter_nvtx_function* slots[RAFTER_NVTX_MODULES][RAFTER_NVTX_SLOTS + 1];
} rafter_nvtx_tables_;

static inline rafter_nvtx_tables_* rafter_nvtx_(void) {
  static rafter_nvtx_tables_ tables;
  return &tables;
}

static inline int rafter_nvtx_module_(int module, rafter_nvtx_function*** table, unsigned* size) {
  int slot;
  if (module < 1 || module >= RAFTER_NVTX_MODULES) return 0;
  for (slot = 1; slot < RAFTER_NVTX_SLOTS; ++slot) {
    rafter_nvtx_()->slots[module][slot] = &rafter_nvtx_()->functions[module][slot];
  }
  if (table) *table = rafter_nvtx_()->slots[module];
  if (size) *size = RAFTER_NVTX_SLOTS;
  return 1;
}

static inline void rafter_nvtx_tool_version_(uint32_t version) { (void)version; }

static inline const void* rafter_nvtx_export_(uint32_t id) {
  static const rafter_nvtx_callbacks callbacks = {sizeof(rafter_nvtx_callbacks), rafter_nvtx_module_};
  static const rafter_nvtx_version version = {sizeof(rafter_nvtx_version), RAFTER_NVTX_VERSION, 0,
                                              rafter_nvtx_tool_version_};
  if (id == RAFTER_NVTX_TABLE_CALLBACKS) return &callbacks;
  if (id == RAFTER_NVTX_TABLE_VERSION) return &version;
  return RAFTER_NULL_;
}

static inline rafter_nvtx_attributes rafter_nvtx_named_(const char* name) {
  rafter_nvtx_attributes attributes;
  memset(&attributes, 0, sizeof attributes);
  attributes.version = RAFTER_NVTX_VERSION;
  attributes.size = sizeof attributes;
  attributes.message_type = RAFTER_NVTX_ASCII;
  attributes.message = name;
  return attributes;
}

/* Calls the tool's function of that type, if it gave one; `result` is "x =" or nothing. */
#define RAFTER_NVTX_CALL_(result, module, slot, type, arguments)              \
  do {                                                                        \
    rafter_nvtx_function function_ = rafter_nvtx_()->functions[module][slot]; \
    if (function_) result((type)function_) arguments; /* NOLINT */            \
  } while (0)

static inline uintptr_t rafter_nvtx_domain_(const char* name) {
  uintptr_t domain = 0;
  if (*name)
    RAFTER_NVTX_CALL_(domain =, RAFTER_NVTX_DOMAINS, RAFTER_NVTX_DOMAIN_CREATE, uintptr_t(*)(const char*),
                      (name));
  return domain;
}

static inline void rafter_nvtx_push_(uintptr_t domain, const char* name) {
  const rafter_nvtx_attributes attributes = rafter_nvtx_named_(name);
  RAFTER_NVTX_CALL_((void), RAFTER_NVTX_DOMAINS, RAFTER_NVTX_DOMAIN_PUSH, int (*)(uintptr_t, const void*),
                    (domain, &attributes));
}

static inline void rafter_nvtx_pop_(uintptr_t domain) {
  RAFTER_NVTX_CALL_((void), RAFTER_NVTX_DOMAINS, RAFTER_NVTX_DOMAIN_POP, int (*)(uintptr_t), (domain));
}

static inline uint64_t rafter_nvtx_start_(uintptr_t domain, const char* name, uint64_t id) {
  const rafter_nvtx_attributes attributes = rafter_nvtx_named_(name);
  RAFTER_NVTX_CALL_(id =, RAFTER_NVTX_DOMAINS, RAFTER_NVTX_DOMAIN_START, uint64_t(*)(uintptr_t, const void*),
                    (domain, &attributes));
  return id;
}

static inline void rafter_nvtx_end_(uintptr_t domain, uint64_t id) {
  RAFTER_NVTX_CALL_((void), RAFTER_NVTX_DOMAINS, RAFTER_NVTX_DOMAIN_END, void (*)(uintptr_t, uint64_t),
                    (domain, id));
}

static inline void rafter_nvtx_send_mark_(uintptr_t domain, rafter_nvtx_attributes attributes) {
  RAFTER_NVTX_CALL_((void), RAFTER_NVTX_DOMAINS, RAFTER_NVTX_DOMAIN_MARK, void (*)(uintptr_t, const void*),
                    (domain, &attributes));
}

static inline void rafter_nvtx_mark_(uintptr_t domain, const char* name) {
  rafter_nvtx_send_mark_(domain, rafter_nvtx_named_(name));
}

static inline void rafter_nvtx_counter_(uintptr_t domain, const char* name, double value) {
  rafter_nvtx_attributes attributes = rafter_nvtx_named_(name);
  attributes.payload_type = RAFTER_NVTX_DOUBLE;
  attributes.payload.real = value;
  rafter_nvtx_send_mark_(domain, attributes);
}

static inline void rafter_nvtx_name_thread_(const char* name) {
  RAFTER_NVTX_CALL_((void), RAFTER_NVTX_CORE, RAFTER_NVTX_NAME_THREAD, void (*)(uint32_t, const char*),
                    ((uint32_t)rafter_syscall_(SYS_gettid), name));
}

/* NVTX has no pause. NVIDIA's tools listen to the CUDA driver's, if the program uses that. */
static inline void rafter_nvtx_set_paused_(int paused) {
  void* driver = rafter_open_("libcuda.so.1", RTLD_NOLOAD);
  const rafter_nvtx_function function = rafter_symbol_(driver, paused ? "cuProfilerStop" : "cuProfilerStart");
  if (function) function();
  if (driver) dlclose(driver);
}

static inline const rafter_backend* rafter_nvtx_backend_(void) {
  static const rafter_backend backend = {
      rafter_nvtx_domain_,      rafter_nvtx_push_,      rafter_nvtx_pop_,     rafter_nvtx_start_,
      rafter_nvtx_end_,         rafter_nvtx_mark_,      rafter_nvtx_counter_, rafter_ignore_work_,
      rafter_nvtx_name_thread_, rafter_nvtx_set_paused_};
  const rafter_nvtx_function attach =
      rafter_symbol_(rafter_named_library_("NVTX_INJECTION64_PATH"), "InitializeInjectionNvtx2");
  return attach && ((int (*)(const void* (*)(uint32_t)))attach)(rafter_nvtx_export_) ? &backend
                                                                                     : RAFTER_NULL_;
}

/* ---- ROCTx, which has no domains and no counters ---- */

typedef struct rafter_roctx_functions_ {
  rafter_nvtx_function push, pop, start, stop, mark, name_thread, pause, resume;
} rafter_roctx_functions_;

static inline rafter_roctx_functions_* rafter_roctx_(void) {
  static rafter_roctx_functions_ functions;
  return &functions;
}

static inline uintptr_t rafter_roctx_domain_(const char* name) {
  (void)name;
  return 0;
}

static inline void rafter_roctx_push_(uintptr_t domain, const char* name) {
  (void)domain;
  ((int (*)(const char*))rafter_roctx_()->push)(name);
}

static inline void rafter_roctx_pop_(uintptr_t domain) {
  (void)domain;
  ((int (*)(void))rafter_roctx_()->pop)();
}

static inline uint64_t rafter_roctx_start_(uintptr_t domain, const char* name, uint64_t id) {
  (void)domain;
  return rafter_roctx_()->start ? ((uint64_t(*)(const char*))rafter_roctx_()->start)(name) : id;
}

static inline void rafter_roctx_end_(uintptr_t domain, uint64_t id) {
  (void)domain;
  if (rafter_roctx_()->stop) ((void (*)(uint64_t))rafter_roctx_()->stop)(id);
}

static inline void rafter_roctx_mark_(uintptr_t domain, const char* name) {
  (void)domain;
  if (rafter_roctx_()->mark) ((void (*)(const char*))rafter_roctx_()->mark)(name);
}

static inline void rafter_roctx_counter_(uintptr_t domain, const char* name, double value) {
  (void)value;
  rafter_roctx_mark_(domain, name);
}

static inline void rafter_roctx_name_thread_(const char* name) {
  if (rafter_roctx_()->name_thread) ((int (*)(const char*))rafter_roctx_()->name_thread)(name);
}

static inline void rafter_roctx_set_paused_(int paused) {
  const rafter_nvtx_function function = paused ? rafter_roctx_()->pause : rafter_roctx_()->resume;
  if (function) ((int (*)(uint64_t))function)(0);
}

/* The start of struct dl_phdr_info, which strict C hides. */
typedef struct rafter_loaded_ {
  uintptr_t address;
  const char* path;
} rafter_loaded_;

extern int rafter_any_loaded_(int (*accept)(rafter_loaded_*, size_t, void*),
                              void* data) __asm__("dl_iterate_phdr");

static inline int rafter_is_roctx_(rafter_loaded_* library, size_t size, void* data) {
  (void)size;
  (void)data;
  return strstr(library->path, "roctx") != RAFTER_NULL_;
}

/* The program's own ROCTx, or under rocprofv3 the one that goes with it. */
static inline void* rafter_roctx_library_(void) {
  const int has_tool = getenv("ROCP_TOOL_LIBRARIES") != RAFTER_NULL_;
  void* library;
  /* A search that fails allocates, which a signal handler may not. */
  if (!has_tool && !rafter_any_loaded_(rafter_is_roctx_, RAFTER_NULL_)) return RAFTER_NULL_;
  library = rafter_open_(RAFTER_NULL_, 0);
  if (rafter_symbol_(library, "roctxRangePushA")) return library;
  library = rafter_open_("librocprofiler-sdk-roctx.so.1", has_tool ? 0 : RTLD_NOLOAD);
  return library ? library : rafter_open_("libroctx64.so.4", RTLD_NOLOAD);
}

static inline const rafter_backend* rafter_roctx_backend_(void) {
  static const rafter_backend backend = {
      rafter_roctx_domain_,      rafter_roctx_push_,      rafter_roctx_pop_,     rafter_roctx_start_,
      rafter_roctx_end_,         rafter_roctx_mark_,      rafter_roctx_counter_, rafter_ignore_work_,
      rafter_roctx_name_thread_, rafter_roctx_set_paused_};
  void* library = rafter_roctx_library_();
  rafter_roctx_functions_* roctx = rafter_roctx_();
  roctx->push = rafter_symbol_(library, "roctxRangePushA");
  roctx->pop = rafter_symbol_(library, "roctxRangePop");
  roctx->start = rafter_symbol_(library, "roctxRangeStartA");
  roctx->stop = rafter_symbol_(library, "roctxRangeStop");
  roctx->mark = rafter_symbol_(library, "roctxMarkA");
  roctx->name_thread = rafter_symbol_(library, "roctxNameOsThread");
  roctx->pause = rafter_symbol_(library, "roctxProfilerPause");
  roctx->resume = rafter_symbol_(library, "roctxProfilerResume");
  return roctx->push && roctx->pop ? &backend : RAFTER_NULL_;
}

#endif
