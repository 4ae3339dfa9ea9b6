#include "tools/output.hpp"

#include <unistd.h>

#include "schema/format.hpp"
#include "schema/merge.hpp"

namespace memtally {
namespace {

[[noreturn]] void throw_exists(const Path& path) {
  throw Error(path.string() + " exists already. Choose another name with -o, or replace it with --force");
}

}  // namespace

void merge_inputs(std::vector<Input>& inputs, const Path& output, bool replace) {
  for (Input& input : inputs) {
    if (!input.recording().is_running()) continue;
    input.edit([](Database& database) {
      store_notice(database, "the process was still running when this file was made, so its rest is missing",
                   true);
    });
  }
  const Path draft = draft_beside(output);
  if (!create_database(draft, std::nullopt, 0)) throw_exists(draft);
  try {
    Database database(draft, Database::Access::write);
    // A draft that fails is thrown away, so it needs no journal.
    database.run_script("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF");
    for (const Input& input : inputs) input.blame([&] { merge_into(database, input.recording().path()); });
    flush_to_disk(draft);
    publish(draft, output, replace);
  } catch (...) {
    remove_recording(draft);
    throw;
  }
}

void publish(const Path& finished, const Path& output, bool replace) {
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
  if (replace) return;
  if (name_is_taken(output)) throw_exists(output);
  // SQLite would read an earlier run's log into the new file.
  for (const char* suffix : side_file_suffixes) {
    if (name_is_taken(with_suffix(output, suffix))) throw_exists(with_suffix(output, suffix));
  }
}

}  // namespace memtally
