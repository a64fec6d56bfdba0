// The C++ side of turns.py: run one batch for each turn given, and answer with its nanoseconds per operation.
#pragma once

#include <chrono>
#include <cstdlib>
#include <fstream>
#include <string>
#include <type_traits>

template <class Measure>
void serve_turns(Measure measure) {
  const char* channel = std::getenv("BENCH_CHANNEL");
  if (!channel) std::exit(2);
  std::ifstream turns(std::string(channel) + ".turn");
  std::ofstream answers(std::string(channel) + ".answer");
  for (std::string turn; std::getline(turns, turn);) {
    if constexpr (std::is_invocable_v<Measure, std::string>)
      answers << measure(turn) << std::endl;
    else
      answers << measure() << std::endl;
  }
}

template <class Batch>
double time_per_operation(int operations, Batch batch) {
  const auto start = std::chrono::steady_clock::now();
  batch();
  return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count() /
         operations;
}
