#pragma once

#include "record/sampler/program.h"
#include "record/sampler/session.h"
#include "record/sampler/shared.h"

namespace rafter::record::sampler {

// Takes the bursts of one GPU.
class GpuSampler {
 public:
  GpuSampler(std::string uuid, int pid, Feed& feed, Shared& shared)
      : uuid_(std::move(uuid)), pid_(pid), feed_(feed), shared_(shared) {}

  // Before run(), if the program is waiting. Throws an Error only if the GPU cannot be found.
  // Unless `takes_counters`, they are left alone until the program opens this GPU.
  void prepare_early(bool takes_counters);
  // Until the program ends or sampling fails, when the side file gets the reason.
  void run();
  // Whether the side file has a burst or a reason.
  bool has_reported() const { return reported_; }
  const char* why_nothing_yet() const;

 private:
  void prepare(bool fewer_counters);
  // These three throw a PermanentError if the program wants the counters.
  void yield_to_program() const;
  // These two return false if the program has ended.
  bool lock_counters();
  bool sleep_until(int64_t ns);
  bool is_wanted_for_pc_samples() const;
  void release_counters();

  void open_early_session();
  void await_program();
  void sample_first_launches();
  void sample_until_end();
  void take_burst(counters::sampled::Plan plan);
  void recover(const Error& error);
  void lose(double samples, const std::string& reason);

  std::string uuid_;
  int pid_;
  Feed& feed_;
  Shared& shared_;
  Descriptor lock_;
  std::optional<Device> device_;
  CounterSets sets_;
  counters::sampled::Scheduler scheduler_{1};
  std::optional<Session> session_;
  int bursts_of_session_ = 0;
  int64_t last_burst_ns_ = 0;
  bool awaits_program_ = false;
  bool restarts_ = true;
  bool fewer_counters_ = false;
  bool has_sampled_ = false;
  int failures_ = 0;
  std::atomic<bool> reported_{false}, waited_for_turn_{false};
};

}  // namespace rafter::record::sampler
