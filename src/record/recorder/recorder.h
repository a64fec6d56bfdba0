#pragma once

#include <functional>
#include <list>

#include "record/recorder/environment.h"
#include "record/recorder/log.h"
#include "record/recorder/recorded_process.h"

namespace rafter::record {

// Takes pools from any number of processes and keeps a segment for each.
class Recorder {
 public:
  // `segments` is an empty folder that only this recorder writes to.
  Recorder(fs::path segments, TimeWindow window, Log& log);
  // Writes nothing, and keeps its processes standing by for another recorder to take over.
  Recorder(TimeWindow window, Log& log) : window_(window), log_(log), stands_by_(true) {}

  RecorderAccess listen();
  void set_window(TimeWindow window) { window_ = window; }
  // Is called with each process that begins a segment from now on, and the segment's path.
  void on_segment(std::function<void(RecordedProcess&, const fs::path&)> call) {
    on_segment_ = std::move(call);
  }
  // For one that has ended, before its files are deleted.
  void forget_segment();
  void adopt(const Descriptor& pool, pid_t pid);

  // Copies what there is, after waiting a few milliseconds unless `wake_up` becomes readable.
  void step(int wake_up = -1);
  bool has_processes() const { return !processes_.empty(); }

  // Takes the other's socket and processes, which must be standing by. Their segments there end.
  void take_over(Recorder& other);
  // After the window has opened, waits for the processes that have to start CUPTI first.
  void await_cuda();
  // After the window has closed on processes that stand by, waits for the work that they launched in it.
  void await_launched_work();

  void forget_cuda_memory();

  // Takes no new processes, gives the living ones `patience_ns` to end, and closes every segment.
  void finish(int64_t patience_ns);

 private:
  // Stops while `most_waiting` connections have yet to send their message.
  void accept_pools(size_t most_waiting);
  // False if the message has not come yet.
  bool receive(const Descriptor& connection);
  void begin_segment(RecordedProcess& process);
  void end_segment(RecordedProcess& process, bool still_running);
  void count_segments();
  int wait_ms() const;
  void store_note(const char* note, pid_t pid);
  void forget_notes_of_ended();
  void note_running_descendants();
  void note_hidden_children();
  template <class Predicate>
  void finish_if(Predicate predicate, bool still_running = false);

  fs::path segments_;
  TimeWindow window_;
  Log& log_;
  bool stands_by_ = false;
  RecorderAccess access_;
  Descriptor lock_;
  Descriptor listener_;
  Symbolizer symbolizer_{segments_};
  std::list<Descriptor> connections_;
  std::list<RecordedProcess> processes_;
  // Of processes that cannot be recorded, with their ids and start times. Every capture that is taken from a
  // standby gets those of the processes that still run.
  std::map<std::string, std::pair<pid_t, std::optional<int64_t>>> standing_notes_;
  std::function<void(RecordedProcess&, const fs::path&)> on_segment_;
  int adopted_ = 0;
  int forgotten_ = 0;
  bool busy_ = false;
  int64_t next_liveness_check_ns_ = 0, next_search_ns_ = 0;
};

}  // namespace rafter::record
