#include <algorithm>

#include "analysis/long_run/long_run.h"
#include "analysis/quality.h"
#include "analysis/ranks/finish_part.h"
#include "analysis/selection.h"
#include "base/error.h"
#include "capture/schema/rebase.h"
#include "cli/command.h"
#include "cli/shared/kept_source.h"
#include "cli/shared/output.h"
#include "import/formats/formats.h"
#include "import/open/merge.h"
#include "import/open/nodes.h"
#include "import/open/open_capture.h"

namespace rafter::cli {
namespace {

// Takes an unfinished capture away again. Its folder was empty or absent, so nothing else is lost.
class NewFolder {
 public:
  explicit NewFolder(fs::path path) : path_(std::move(path)), existed_(fs::exists(path_)) {
    capture::create_capture_folder(path_);
  }
  NewFolder(const NewFolder&) = delete;
  ~NewFolder() {
    if (kept_) return;
    std::error_code ignored;
    for (const capture::TableSchema& table : capture::schema()) fs::remove_all(path_ / table.name, ignored);
    for (const char* name : {"parts", "summaries", "timeline"}) fs::remove_all(path_ / name, ignored);
    if (!existed_) fs::remove(path_, ignored);
  }
  void keep() { kept_ = true; }

 private:
  fs::path path_;
  bool existed_;
  bool kept_ = false;
};

class Import : public Command {
  std::vector<Option> options() override {
    return {{"source",
             &sources_,
             "Files or folders, gzipped or not, from rocprofv3 (CSV, JSON, rocpd), rocprof v1 and v2, rpd, "
             "ROCm Compute Profiler, Nsight Systems (SQLite, cuda_gpu_trace CSV), Nsight Compute (CSV), "
             "nvprof, JAX, PyTorch, or any Chrome trace; or Rafter captures, to merge or rewrite",
             {},
             true},
            {"--nodes", &scope_.nodes, "Pool these nodes' workload folders, or with no names all"},
            {"--with-source", &with_source_, "Keep the text of the user's source files in the capture"},
            {"-o,--output", &output_, "A new or empty folder for the capture", {}, true}};
  }

  int run() override {
    const auto captures = std::ranges::count_if(
        sources_, [](const std::string& source) { return capture::is_capture(source); });
    if (captures > 0 && captures < std::ssize(sources_))
      fail("Rafter captures merge only with each other. Import the other sources first.");
    NewFolder folder(output_);
    captures > 0 ? merge() : convert();
    folder.keep();

    const auto capture = import::open_capture(output_);
    warn_of_losses(analysis::losses(*capture));
    if (with_source_) keep_source(output_);
    notice(fmt::format("wrote {}: {} dispatches, {} transfers, {} calls, {} ranges", output_,
                       capture->row_count("dispatches"), capture->row_count("transfers"),
                       capture->row_count("calls"), capture->row_count("ranges")));
    return 0;
  }

  void merge() const {
    const auto finish = [&](auto& writer, auto ranks) {
      analysis::finish_part(output_, writer, std::move(ranks), true);
    };
    import::merge_captures(sources_, output_, finish);
  }

  void convert() const {
    capture::PartWriter writer(output_, 0);
    int ranked = 0;
    capture::Rebase counter(
        writer, {.process = [&](const capture::Process& process) { ranked += process.rank.has_value(); }});
    if (scope_.nodes) {
      import::read_nodes(nodes(), counter);
    } else if (const auto ranks = import::rank_folders(sources_[0]); sources_.size() == 1 && !ranks.empty()) {
      import::read_nodes(ranks, counter);
    } else {
      capture::Tables tables(counter);
      import::read_together({sources_.begin(), sources_.end()}, tables);
      tables.flush();
    }
    analysis::finish_part(output_, writer, {}, ranked > 1);
    capture::Manifest manifest = capture::Manifest::create();
    manifest.write(output_);
    // A report of summaries must not have to read the events for these.
    const auto capture = import::open_capture(output_);
    if (ranked < 2 && analysis::event_count(*capture) <= analysis::kMostEventsReadWhole) return;
    const analysis::Selection whole(*capture, {});
    manifest.start_ns = whole.start_ns();
    manifest.end_ns = whole.end_ns();
    manifest.write(output_);
  }

  std::vector<fs::path> nodes() const {
    if (sources_.size() > 1) fail("--nodes takes the one folder that holds the nodes' workloads.");
    std::vector<fs::path> folders = import::node_folders(sources_[0], scope_);
    if (folders.empty()) fail("--nodes: {} holds no ROCm Compute Profiler workload.", sources_[0]);
    return folders;
  }

  import::Scope scope_;
  Words sources_;
  std::string output_;
  bool with_source_ = false;
};

}  // namespace

std::unique_ptr<Command> import_command() { return std::make_unique<Import>(); }

}  // namespace rafter::cli
