// For the paths that are taken once for each name, device or queue, not once for each event.
#pragma once

#include <pthread.h>

#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <memory_resource>
#include <new>

namespace rafter::inject {

// While it lives, the calling thread runs none of the program's signal handlers, which may record too.
class BlockedSignals {
 public:
  BlockedSignals() {
    sigset_t all;
    ::sigfillset(&all);
    ::pthread_sigmask(SIG_BLOCK, &all, &previous_);
  }
  BlockedSignals(const BlockedSignals&) = delete;
  ~BlockedSignals() { ::pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }

 private:
  sigset_t previous_;
};

// The collectors' one mutex. It is recursive, and safe across fork() and in signal handlers, at the cost of
// two system calls. Never hold it while calling a driver.
class ColdLock {
 public:
  ColdLock() { lock(); }
  ColdLock(const ColdLock&) = delete;
  ~ColdLock() { unlock(); }

  static void lock() { pthread_mutex_lock(&mutex); }
  static void unlock() { pthread_mutex_unlock(&mutex); }
  static void reset_in_child() { mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP; }

 private:
  BlockedSignals blocked_;
  static inline pthread_mutex_t mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
};

// Never destroyed, because programs call GPU APIs from their static destructors.
template <class State>
State& immortal() {
  alignas(State) static char room[sizeof(State)];
  static State* const state = new (room) State();
  return *state;
}

// For whatever an annotation allocates, since a signal handler may make one while its thread is in malloc().
// Needs the ColdLock.
std::pmr::memory_resource* cold_memory();

inline uint64_t number_from(const char* variable, uint64_t otherwise) {
  const char* text = std::getenv(variable);
  return text && *text >= '0' && *text <= '9' ? std::strtoull(text, nullptr, 10) : otherwise;
}

}  // namespace rafter::inject
