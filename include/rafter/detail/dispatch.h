/* Chooses the back end at the first annotation. All state is private to the translation unit, so any
 * number of libraries, built with any versions of this header, can share a process. */
#ifndef RAFTER_DETAIL_DISPATCH_H
#define RAFTER_DETAIL_DISPATCH_H

/* The casts that C needs would draw warnings in the user's C++ build. */
#pragma GCC diagnostic push
#ifdef __cplusplus
#pragma GCC diagnostic ignored "-Wold-style-cast"
#endif

#include <errno.h>

#include "vendors.h"

#ifndef RAFTER_DOMAIN
#define RAFTER_DOMAIN ""
#endif

enum { RAFTER_UNDECIDED_, RAFTER_NO_TOOL_, RAFTER_HAS_TOOL_ };

typedef struct rafter_choice_ {
  int state;
  const rafter_backend* backend;
  uintptr_t domain;
} rafter_choice_;

static inline rafter_choice_* rafter_tool_(void) {
  static rafter_choice_ choice;
  return &choice;
}

/* Atomic, because another thread may still be storing the same values. */
#define RAFTER_CHOSEN_(choice, field) __atomic_load_n(&(choice)->field, __ATOMIC_RELAXED)
static inline uintptr_t rafter_domain_(void) { return RAFTER_CHOSEN_(rafter_tool_(), domain); }
static inline const rafter_backend* rafter_backend_(void) { return RAFTER_CHOSEN_(rafter_tool_(), backend); }

/* In the library that Rafter preloads. Unlike dlopen(), it is safe in a signal handler. */
extern const rafter_backend* rafter_preloaded_(void) __asm__("rafter_preloaded_backend_v1")
    __attribute__((weak, visibility("default")));

static inline const rafter_backend* rafter_own_backend_(void) {
  rafter_nvtx_function own;
  if (rafter_preloaded_) return rafter_preloaded_();
  own = rafter_symbol_(rafter_named_library_("RAFTER_COLLECTOR"), "rafter_backend_v1");
  return own ? ((const rafter_backend* (*)(void))own)() : RAFTER_NULL_;
}

/* Threads that race here all reach the same answer. Waiting for one could deadlock inside dlopen(). */
__attribute__((noinline, cold, unused)) static int rafter_choose_(void) {
  const int program_errno = errno;
  const rafter_backend* backend = rafter_own_backend_();
  if (!backend) backend = rafter_nvtx_backend_();
  if (!backend) backend = rafter_roctx_backend_();
  if (backend) {
    __atomic_store_n(&rafter_tool_()->domain, backend->domain(RAFTER_DOMAIN), __ATOMIC_RELAXED);
    __atomic_store_n(&rafter_tool_()->backend, backend, __ATOMIC_RELAXED);
  }
  __atomic_store_n(&rafter_tool_()->state, backend ? RAFTER_HAS_TOOL_ : RAFTER_NO_TOOL_, __ATOMIC_RELEASE);
  errno = program_errno;
  return backend ? 1 : 0;
}

static inline int rafter_has_tool_(void) {
  const int state = __atomic_load_n(&rafter_tool_()->state, __ATOMIC_ACQUIRE);
  if (__builtin_expect(state == RAFTER_NO_TOOL_, 1)) return 0;
  return state == RAFTER_HAS_TOOL_ || rafter_choose_();
}

#ifdef __cplusplus
/* Holds its unit's choice, since the linker keeps only one copy of these inline functions. */
class rafter_scope_ {
 public:
  explicit rafter_scope_(const rafter_choice_* choice) : choice_(choice) {}
  rafter_scope_(const rafter_scope_&) = delete;
  rafter_scope_& operator=(const rafter_scope_&) = delete;
  ~rafter_scope_() {
    if (const rafter_backend* backend = RAFTER_CHOSEN_(choice_, backend))
      backend->pop(RAFTER_CHOSEN_(choice_, domain));
  }

 private:
  const rafter_choice_* choice_;
};
#endif

#pragma GCC diagnostic pop

#endif
