#pragma once

#include <cstring>
#include <functional>
#include <optional>
#include <vector>

#include "base/files.h"
#include "protocol/records.h"
#include "protocol/segment.h"

namespace rafter::capture::segments {

// One record, which may be shorter than its kind should be.
class RecordView {
 public:
  RecordView(protocol::Header header, std::string_view bytes) : header_(header), bytes_(bytes) {}

  protocol::Kind kind() const { return header_.kind; }

  // What is missing reads as zero.
  template <class Record>
  Record as() const {
    Record record{};
    if (bytes_.size() >= sizeof record) std::memcpy(&record, bytes_.data(), sizeof record);
    return record;
  }

  std::string_view bytes() const { return bytes_; }

  // The bytes after the record's fixed part.
  template <class Record>
  std::string_view tail() const {
    return bytes_.substr(std::min(sizeof(Record), bytes_.size()));
  }

  template <class Record>
  std::string_view text() const {
    return tail<Record>().substr(0, tail<Record>().find('\0'));
  }

 private:
  protocol::Header header_;
  std::string_view bytes_;
};

struct Block {
  protocol::BlockType type;
  uint32_t thread_id;
  std::string_view payload;
  // The position after it.
  uint64_t end = 0;

  template <class Payload>
  Payload as() const {
    return RecordView({}, payload).as<Payload>();
  }

  // False if the program had overwritten some of them, so that the rest cannot be found.
  template <class Visit>
  bool for_each_record(Visit visit) const {
    std::string_view rest = type == protocol::BlockType::records ? payload : "";
    for (protocol::Header header; rest.size() >= sizeof header; rest.remove_prefix(header.size)) {
      std::memcpy(&header, rest.data(), sizeof header);
      if (header.size < sizeof header || header.size > rest.size()) break;
      visit(RecordView(header, rest.substr(0, header.size)));
    }
    return rest.empty();
  }
};

// Visits the whole blocks at the start of `bytes`, and returns their length.
size_t visit_blocks(std::string_view bytes, bool verify, const std::function<void(const Block&)>& visit);

// One process's blocks as they were when it was opened, however the files grow or go afterwards. A position
// counts the bytes of the sound blocks before it.
class Segment {
 public:
  explicit Segment(const fs::path& path);

  // Takes in what has been written since. If `is_whole`, that may be in further files.
  void grow(bool is_whole);
  // Leaves out whatever has not been read yet, until it grows again.
  void end_here();
  // Checks and visits a few more blocks. False if there are none. Only if `is_whole` does it pass over
  // damage.
  bool read_more(bool is_whole, const std::function<void(const Block&)>& visit);
  uint64_t position() const { return position_; }
  // Visits blocks that read_more() has, from one position to another.
  void read_again(uint64_t from, uint64_t to, const std::function<void(const Block&)>& visit) const;

  const fs::path& path() const { return path_; }
  uint64_t size() const;

 private:
  struct File {
    fs::path path;
    Descriptor descriptor;
    uint64_t size = 0;
    uint64_t readable = 0;
  };

  size_t read(const File& file, uint64_t offset, uint64_t end, bool verify,
              const std::function<void(const Block&)>& visit) const;

  fs::path path_;
  std::vector<File> files_;
  size_t current_ = 0;
  uint64_t position_ = 0;
  mutable std::vector<char> buffer_;
};

}  // namespace rafter::capture::segments
