// opencl_worker PLATFORM set-arg|enqueue|timed-queue|time-events|steps serves turns.py. With a COUNT, it
// launches that many.
#include <rafter/rafter.h>

#include <thread>
#include <vector>

#include "opencl_session.h"
#include "resident.h"
#include "worker.h"

namespace {

constexpr int kBatch = 2000;
constexpr int kArgumentBatch = 200'000;
constexpr int kLayers = 100;
constexpr int kTurnsInKernel = 20'000;
constexpr int kStepBatch = 4;

void enqueue(const Session& session, long count) {
  for (long done = 1; done <= count; ++done) {
    session.launch(session.queue, session.kernel);
    if (done % kBatch == 0) check(clFinish(session.queue));
  }
}

// A launch-bound step: ranges round small kernels, and then a wait.
void step(const Session& session, cl_kernel kernel) {
  RAFTER_SCOPE("step");
  for (int layer = 0; layer < kLayers; ++layer) {
    RAFTER_SCOPE("layer");
    check(clSetKernelArg(kernel, 1, sizeof kTurnsInKernel, &kTurnsInKernel));
    session.launch(session.queue, kernel);
  }
  check(clFinish(session.queue));
}

void time_own_events(const Session& session, cl_command_queue queue) {
  static std::vector<cl_event> events(kBatch);
  for (cl_event& event : events) session.launch(queue, session.kernel, {}, &event);
  check(clFinish(queue));
  for (cl_event event : events) {
    cl_ulong time = 0;
    check(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof time, &time, nullptr));
    check(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof time, &time, nullptr));
    clReleaseEvent(event);
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  Session session(argv[1]);
  const std::string mode = argv[2];
  if (mode == "set-arg") {
    serve_turns([&] {
      return time_per_operation(kArgumentBatch, [&] {
        for (int value = 0; value < kArgumentBatch; ++value)
          clSetKernelArg(session.kernel, 1, sizeof value, &value);
      });
    });
  } else if (mode == "steps") {
    cl_kernel kernel = session.make_kernel("spin", 0);
    serve_turns([&] {
      return time_per_operation(kStepBatch * kLayers, [&] {
        for (int done = 0; done < kStepBatch; ++done) step(session, kernel);
      });
    });
  } else if (mode == "enqueue" || mode == "timed-queue") {
    if (mode == "timed-queue") session.queue = session.make_queue(CL_QUEUE_PROFILING_ENABLE);
    serve_turns([&] { return time_per_operation(kBatch, [&] { enqueue(session, kBatch); }); });
  } else if (mode == "time-events") {
    cl_command_queue queue = session.make_queue(CL_QUEUE_PROFILING_ENABLE);
    serve_turns([&] { return time_per_operation(kBatch, [&] { time_own_events(session, queue); }); });
  } else if (mode.starts_with("paced-")) {
    // 25,000 kernels a second, which is the pace of a launch-bound PyTorch program.
    auto next = std::chrono::steady_clock::now();
    print_memory_over(std::stol(mode.substr(mode.find('-') + 1)), [&](long count) {
      for (; count > 0; count -= 250) {
        enqueue(session, 250);
        std::this_thread::sleep_until(next += std::chrono::milliseconds(10));
      }
    });
  } else {
    print_memory_over(std::stol(mode), [&](long count) { enqueue(session, count); });
  }
}
