// The names in the notes of unrecorded.h, which a reader needs on any system.
#pragma once

namespace rafter::protocol::unrecorded {

constexpr const char* kFolder = "unrecorded";

constexpr const char* kStatic = "static";
constexpr const char* kNoPool = "no-pool";  // the detail is errno
constexpr const char* kNoRecorder = "no-recorder";
constexpr const char* kRefused = "refused";
constexpr const char* kPrivileged = "privileged";
constexpr const char* kCleared = "cleared";
constexpr const char* kElsewhere = "elsewhere";
constexpr const char* kUnreadable = "unreadable";
constexpr const char* kOtherTool = "other-tool";
// It started CUDA while `rafter attach` was already recording its relatives.
constexpr const char* kLate = "late";
// Still running after the command, with nothing recorded yet. The detail is the process's start time.
constexpr const char* kRunning = "running";

}  // namespace rafter::protocol::unrecorded
