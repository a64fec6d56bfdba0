#include "analysis/tracks/open_blocks.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "analysis/tracks/event_reader.h"

namespace rafter::analysis::tracks {
namespace {

// The end of a run that is still being recorded is about this long. It is read again and again.
constexpr int64_t kMostHeldEvents = 1'200'000;

// Pairs of a table and a subquery for some of its rows.
using Sources = std::vector<std::pair<std::string, std::string>>;

// What never ended is still running.
std::string running_in(const Selection& selection) {
  return fmt::format("({} OR end_ns IS NULL AND start_ns < {})", selection.running_condition(),
                     selection.end_ns());
}

Sources selected_rows(const Selection& selection) {
  const Filters& filters = selection.filters();
  const std::string running = running_in(selection);
  const int64_t from = filters.from.empty() ? events::kNoTime : selection.start_ns();
  const int64_t to = filters.to.empty() ? INT64_MAX : selection.end_ns();
  std::string marks = fmt::format("FROM marks WHERE time_ns BETWEEN {} AND {}", from, to);
  // A counter keeps the value that it was given before the selected time.
  if (!filters.from.empty()) {
    marks += fmt::format(
        " UNION ALL (SELECT DISTINCT ON (process_id, name) * FROM marks WHERE time_ns < {} AND "
        "isfinite(value) "
        "ORDER BY time_ns DESC)",
        from);
  }
  const auto at_any_time = [&](const char* table) {
    return std::pair(table, fmt::format("(FROM {}_at_any_time WHERE {})", table, running));
  };
  Sources all{{"dispatches",
               fmt::format("(FROM (SELECT * EXCLUDE (traced_end_ns) REPLACE (traced_end_ns AS end_ns) FROM "
                           "dispatches_at_any_time) WHERE {})",
                           running)},
              at_any_time("transfers"),
              at_any_time("calls"),
              at_any_time("ranges"),
              {"marks", "(" + marks + ")"},
              {"samples", fmt::format("(FROM samples WHERE {} AND {})", running,
                                      filters.devices.empty()
                                          ? "true"
                                          : "device_id IN (SELECT device_id FROM dispatches_at_any_time)")}};
  std::erase_if(all, [&](const auto& source) { return selection.capture().row_count(source.first) == 0; });
  return all;
}

class BlockOpener {
 public:
  BlockOpener(const Selection& selection, const code::Stacks& stacks, BlockStore& store)
      : selection_(selection), capture_(selection.capture()), stacks_(stacks), store_(store) {}

  Blocks open(const Blocks& earlier) {
    const Sources selected = selected_rows(selection_);
    if (count_of(selected) <= kMostEventsInOneBlock) {
      BlockPacker packer(SIZE_MAX, [&](EventBlock whole) { hold(std::move(whole)); });
      for (const auto& [table, rows] : selected) read_events(capture_.database(), table, rows, packer);
      packer.flush();
    } else if (selection_.has_filters() || !open_files(earlier)) {
      blocks_.clear();
      scan(selected, false);
    }
    if (const int64_t samples = capture_.row_count("host_samples"); samples > 0 && !stacks_.empty()) {
      BlockPacker packer = packer_for(samples <= kMostEventsInOneBlock);
      read_host_samples(capture_.database(),
                        fmt::format("(FROM host_samples WHERE {})", running_in(selection_)), stacks_, packer);
      packer.flush();
    }
    return std::move(blocks_);
  }

 private:
  int64_t count_of(const Sources& sources) const {
    int64_t count = 0;
    for (const auto& [table, rows] : sources) count += capture_.row_count(table);
    if (count <= kMostEventsInOneBlock || !selection_.has_filters()) return count;
    count = 0;
    for (const auto& [table, rows] : sources)
      count += capture_.database().query("SELECT count(*) FROM " + rows).rows.at(0).integer(0).value_or(0);
    return count;
  }

  void hold(EventBlock events) {
    const auto block = std::make_shared<Block>();
    block->outline = outline_of(events);
    block->held = std::make_shared<const EventBlock>(std::move(events));
    blocks_.push_back(block);
  }

  // Without a source, the events go to the scratch file too.
  void spill(EventBlock events, const TableFile* source = nullptr, size_t number = 0) {
    if (!scratch_) scratch_ = std::make_shared<Scratch>();
    const auto block = std::make_shared<Block>();
    std::string bytes;
    static_cast<IndexedBlock&>(*block) = encode_block(events, bytes, scratch_->size);
    if (source)
      block->source = *source;
    else
      block->spilled = append_section(encode(events), bytes, scratch_->size);
    block->number_in_source = number;
    (block->scratch = scratch_)->append(bytes);
    blocks_.push_back(block);
  }

  BlockPacker packer_for(bool is_held) {
    if (is_held) return {SIZE_MAX, [this](EventBlock events) { hold(std::move(events)); }};
    return {kRowsInBlock, [this](EventBlock events) { spill(std::move(events)); }};
  }

  void scan(const Sources& sources, bool is_held) {
    BlockPacker packer = packer_for(is_held);
    for (const auto& [table, rows] : sources) {
      read_events(capture_.database(), table, rows, packer);
      packer.flush();
    }
  }

  void open_file(const TableFile& source) {
    std::vector<IndexedBlock> indexed = source.read_index();
    for (size_t number = 0; number < source.blocks(); ++number) {
      if (indexed.empty()) {
        spill(store_.read(source, number), &source, number);
        continue;
      }
      const auto block = std::make_shared<Block>();
      static_cast<IndexedBlock&>(*block) = std::move(indexed[number]);
      block->source = source;
      block->number_in_source = number;
      blocks_.push_back(block);
    }
  }

  // False if the files also hold processes that were not chosen.
  bool open_files(const Blocks& earlier) {
    using FileKey = std::tuple<std::string, std::string, int64_t>;
    const auto key_of = [](const capture::Part::File& file) {
      return FileKey(file.table, file.name, file.bytes);
    };
    std::map<FileKey, Blocks> known;
    for (const auto& block : earlier) {
      if (block->source) known[key_of(block->source->file)].push_back(block);
    }
    Sources unlisted;
    int64_t unlisted_count = 0;
    for (const char* table : kIndexedTables) {
      unlisted_count += capture_.row_count(table);
      for (const capture::Part& part : capture_.attached()) {
        for (const capture::Part::File& file : part.files) {
          if (file.table != table) continue;
          unlisted_count -= file.rows;
          if (const auto found = known.find(key_of(file)); found != known.end())
            blocks_.insert(blocks_.end(), found->second.begin(), found->second.end());
          else
            open_file({capture_.source(), file});
        }
      }
      if (const std::string rows = capture_.unlisted_rows(table); !rows.empty())
        unlisted.emplace_back(table, "(" + rows + ")");
    }
    scan(unlisted, unlisted_count <= kMostHeldEvents && !blocks_.empty());

    std::set<int64_t> chosen{-1};
    for (const capture::Row& row : capture_.database().query("SELECT process_id FROM processes").rows)
      chosen.insert(row.integer(0).value_or(-1));
    return std::ranges::all_of(blocks_, [&](const auto& block) {
      return std::ranges::all_of(
          block->outline.lanes, [&](const LaneOutline& lane) { return chosen.contains(lane.track.process); });
    });
  }

  const Selection& selection_;
  capture::Capture& capture_;
  const code::Stacks& stacks_;
  BlockStore& store_;
  Blocks blocks_;
  std::shared_ptr<Scratch> scratch_;
};

}  // namespace

Blocks open_blocks(const Selection& selection, const code::Stacks& stacks, BlockStore& store,
                   const Blocks& earlier) {
  return BlockOpener(selection, stacks, store).open(earlier);
}

}  // namespace rafter::analysis::tracks
