#pragma once

#include "protocol/pool.h"

namespace rafter::inject {

// A statically linked program can load this library, but crashes at its first use of a thread-local variable.
// In such a program, this notes in the capture that it is not recorded, and returns true.
bool refuse_static_program();
bool is_static_program();

// Arranges for the exit status to be stored in the pool, if this process turns out to need that.
void watch_exit();

// Writes "cannot PROBLEM SUBJECT" and the meaning of errno to standard error.
void say_not_recorded(const char* problem, const char* subject);

// Makes this process's pool and gives it to a recorder, starting one if none can be reached.
// Returns null, having said why on standard error and in the capture, if that fails. Leaves no descriptor
// open, except in an invited process.
protocol::Pool* connect_pool(uint32_t gates, bool ticks_by_counter);

bool has_pool();

// Marks the process as invited, and gives its pool to this recorder, with the time gate closed. Any earlier
// recorder must have gone. False if that fails.
bool join_recorder(const char* socket, const char* key);

// False only if the process stands by, and nothing listens at its recorder's socket any more.
bool recorder_is_there();

}  // namespace rafter::inject
