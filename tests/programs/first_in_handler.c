/* Makes every first annotation in a signal handler: of the process, of a thread and of a forked child. A
 * handler may have interrupted malloc(), so the program fails if one of them allocates. */
#define _GNU_SOURCE
#define RAFTER_DOMAIN "a domain with a name that is not short"
#include <pthread.h>
#include <rafter/rafter.h>
#include <signal.h>
#include <sys/wait.h>
#ifdef WITH_NVTX
#include <nvtx3/nvToolsExt.h>
#endif

static __thread volatile int in_handler;

#define CHECKED(result, name, parameters, arguments) \
  result __libc_##name parameters;                   \
  result name parameters {                           \
    if (in_handler) abort();                         \
    return __libc_##name arguments;                  \
  }

/* NOLINTBEGIN(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name) */
CHECKED(void*, malloc, (size_t size), (size))
CHECKED(void*, calloc, (size_t count, size_t size), (count, size))
CHECKED(void*, realloc, (void* old, size_t size), (old, size))
/* NOLINTEND(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name) */

static void annotate(int number) {
  (void)number;
  in_handler = 1;
#ifdef WITH_NVTX
  nvtxDomainHandle_t domain = nvtxDomainCreateW(L"a wide domain with a name that is not short");
  nvtxEventAttributes_t event = {NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE};
  event.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
  event.message.registered = nvtxDomainRegisterStringA(domain, "window");
  const nvtxRangeId_t window = nvtxDomainRangeStartEx(domain, &event);
  nvtxRangePushW(L"a range with a name that is not short");
  nvtxRangePop();
  nvtxDomainRangeEnd(domain, window);
#else
  const rafter_range window = RAFTER_RANGE_START("window");
  RAFTER_THREAD_NAME("handling");
  RAFTER_RANGE_PUSH("a range with a name that is not short");
  RAFTER_WORK(1, 1);
  RAFTER_COUNTER("level", 1);
  RAFTER_RANGE_POP();
  RAFTER_RANGE_END(window);
#endif
  in_handler = 0;
}

static void* interrupt(void* unused) {
  raise(SIGUSR1);
  return unused;
}

int main(void) {
  pthread_t thread;
  int status = 0;
  /* Past its first keys, the C library allocates. */
  for (pthread_key_t key = 0; key < 64;) pthread_key_create(&key, NULL);
  signal(SIGUSR1, annotate);
  interrupt(NULL);
  pthread_create(&thread, NULL, interrupt, NULL);
  pthread_join(thread, NULL);
  if (fork() == 0) return interrupt(NULL) != NULL;
  wait(&status);
  return status != 0;
}
