#include "tools/open/merged_file.hpp"

#include <unistd.h>

#include "schema/base/signal_block.hpp"
#include "schema/events/ring_file.hpp"
#include "schema/query/recording.hpp"
#include "schema/store/format.hpp"
#include "schema/store/job_store.hpp"
#include "schema/store/merge.hpp"
#include "tools/open/job_gaps.hpp"
#include "tools/open/progress.hpp"

namespace memtally {
namespace {

[[noreturn]] void throw_exists(const Path& path) {
  throw Error(path.string() + " exists already. Choose another name with -o, or replace it with --force");
}

void merge_best_copies(Database& target, const Inputs& inputs) {
  const auto best = inputs.best_copies();
  Progress progress("Merging", inputs.files.size());
  for (const Input& input : inputs.files) {
    progress.step();
    std::vector<std::int64_t> keys;
    input.read([&](const Recording& recording) {
      for (const ProcessRecord& process : recording.processes()) {
        if (best.at(process.identity.recording_id) == &input) keys.push_back(process.key);
      }
    });
    input.with_name_in_errors([&] { merge_into(target, input.file().path(), keys); });
  }
}

}  // namespace

void merge_inputs(Inputs& inputs, const Draft& draft) {
  for (Input& input : inputs.files) {
    // A file of an earlier format or of another tool has not had this yet.
    if (input.file().path() != input.name()) input.store_sites();
    if (!input.file().is_running()) continue;
    input.edit([](Database& database) {
      store_notice(database, "the process was still running when this file was made, so its rest is missing",
                   true);
    });
  }
  if (!write_all(draft.descriptor(), empty_database_image()))
    throw_errno("cannot write in " + std::filesystem::absolute(draft.path()).parent_path().string());
  Database database(draft.path(), Database::Access::write);
  // A draft that fails is thrown away, so it needs no journal. A masked secret must not stay in a free page.
  database.run_script("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA secure_delete = ON");
  merge_best_copies(database, inputs);
  mask_stored_commands(database);
  for (const std::string& gap : inputs.gaps) store_notice(database, gap, true);
  store_job_gaps(database, inputs);
  flush_to_disk(draft.path());
  draft.seal();
}

void publish(const Path& finished, const Path& output, bool replace) {
  const auto block = SignalBlock::of_endings();
  if (!replace) {
    if (!rename_without_replacing(finished, output)) throw_exists(output);
    return;
  }
  if (::rename(finished.c_str(), output.c_str()) != 0) throw_errno("cannot create " + output.string());
  for (const char* suffix : side_file_suffixes) ::unlink(with_suffix(output, suffix).c_str());
}

void check_output(const Path& output, bool replace) {
  std::error_code ignored;
  if (!output.has_filename() ||
      (name_is_taken(output) && !std::filesystem::is_regular_file(output, ignored))) {
    throw Error(output.string() + " is not a file. Give -o a name such as app.db");
  }
  if (name_is_taken(output) && std::filesystem::file_size(output, ignored) != 0 &&
      !has_recording_marks(output)) {
    throw Error(output.string() + " exists, and is not a recording. Choose another name with -o");
  }
  if (is_being_written(output))
    throw Error("a process is recording into " + output.string() + ". Choose another name with -o");
  if (replace) return;
  if (name_is_taken(output)) throw_exists(output);
  // SQLite would read an earlier run's log into the new file.
  for (const char* suffix : side_file_suffixes) {
    if (name_is_taken(with_suffix(output, suffix))) throw_exists(with_suffix(output, suffix));
  }
}

}  // namespace memtally
