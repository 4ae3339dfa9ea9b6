#include "tools/input.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "schema/foreign.hpp"
#include "schema/format.hpp"
#include "schema/reader.hpp"
#include "tools/names/resolver.hpp"
#include "tools/progress.hpp"

namespace memtally {
namespace {

namespace fs = std::filesystem;

constexpr int lock_patience_ms = 5000;

std::vector<fs::directory_entry> entries_of(const Path& folder) {
  std::error_code error;
  const fs::directory_iterator listing(folder, error);
  if (error) throw Error(folder.string() + ": " + error.message());
  std::vector<fs::directory_entry> entries(begin(listing), end(listing));
  std::erase_if(entries, [](const auto& entry) { return entry.path().filename().string().starts_with('.'); });
  std::sort(entries.begin(), entries.end());
  return entries;
}

/// A broken file named *.db is taken too, so that it is reported rather than passed over.
bool is_recording(const fs::directory_entry& entry) {
  const Path extension = entry.path().extension();
  return entry.is_regular_file() && extension != earlier_path("any").extension() &&
         (extension == ".db" || has_recording_marks(entry));
}

bool is_unrecorded(const fs::directory_entry& entry) {
  return entry.path().extension() == unrecorded_extension;
}

std::vector<Path> find_in(const Path& folder, bool (*wanted)(const fs::directory_entry&)) {
  std::vector<Path> files;
  for (const fs::directory_entry& entry : entries_of(folder)) {
    if (wanted(entry)) files.push_back(entry);
    if (!entry.is_directory() || entry.path().extension() != ".parts") continue;
    for (const fs::directory_entry& part : entries_of(entry)) {
      if (wanted(part)) files.push_back(part);
    }
  }
  return files;
}

/// False for a file that is not another tool's.
bool add_foreign(Inputs& inputs, const Path& file) {
  std::vector<Path> recordings;
  std::shared_ptr<const ScratchFolder> folder;
  try {
    if (!foreign_tool(file)) return false;
    folder = std::make_shared<ScratchFolder>();
    Progress progress("Converting " + file.filename().string(), 100);
    recordings = convert_foreign(
        file, folder->path(), [&](double share) { progress.reach(static_cast<std::uint64_t>(share * 100)); });
  } catch (const std::exception& error) {
    throw Error(file.string() + ": " + error.what());
  }
  for (const Path& recording : recordings) inputs.files.emplace_back(file, recording, folder);
  return true;
}

/// A process that outlives `memtally run`, or starts CUDA after it, records into the parts folder.
void note_parts_left_out(Inputs& inputs) {
  std::error_code ignored;
  std::set<Path> given;
  for (const Input& input : inputs.files) given.insert(fs::canonical(input.name(), ignored));
  const auto is_given = [&](const Path& part) { return given.contains(fs::canonical(part, ignored)); };
  for (const Input& input : inputs.files) {
    const Path folder = parts_folder(input.name());
    if (::access((folder / ".").c_str(), R_OK) != 0 || std::ranges::all_of(recordings_in(folder), is_given))
      continue;
    inputs.gaps.push_back("the job went on after " + input.name().string() + " was saved. Give " +
                          folder.string() + " as well");
  }
}

}  // namespace

Input::Input(Path name, const Path& converted, std::shared_ptr<const ScratchFolder> folder)
    : name_(std::move(name)),
      folder_(std::move(folder)),
      recording_(std::make_unique<SettledRecording>(converted)) {}

Input::Input(const Path& path, NameResolver& resolver, Look look) : name_(path) {
  blame([&] { recording_ = std::make_unique<SettledRecording>(path, look); });
  std::vector<ResolvedModule> resolved;
  read([&](Database& database) { resolved = resolver.resolve(read_unresolved_modules(database)); });
  if (!resolved.empty()) edit([&](Database& database) { store_symbols(database, resolved); });
}

void Input::read(const std::function<void(Database&)>& reader) const {
  blame([&] {
    Database database(recording_->path(), Database::Access::read);
    database.wait_for_locks(lock_patience_ms);
    database.run("BEGIN");
    reader(database);
  });
}

void Input::edit(const std::function<void(Database&)>& change) {
  blame([&] { recording_->edit(change); });
}

void Input::blame(const std::function<void()>& work) const {
  try {
    work();
  } catch (const std::exception& error) {
    throw Error(name_.string() + ": " + error.what());
  }
}

std::map<std::string, const Input*> Inputs::best_copies() const {
  std::map<std::string, const Input*> best;
  std::map<std::string, std::tuple<std::uint64_t, bool, bool, std::ptrdiff_t>> merits;
  for (const Input& input : files) {
    input.read([&](Database& database) {
      const std::vector<ProcessRecord> processes = read_processes(database);
      if (processes.empty()) throw Error("it holds no process");
      for (const ProcessRecord& process : processes) {
        const std::tuple merit{
            process.events, process.ended != Ended::running, process.exit_status.has_value(),
            -std::ranges::count_if(read_notices(database, process.key), &NoticeRecord::is_gap)};
        const std::string& id = process.identity.recording_id;
        if (best.contains(id) && merit <= merits[id]) continue;
        best[id] = &input;
        merits[id] = merit;
      }
    });
  }
  return best;
}

bool is_being_run(const Path& argument) {
  const auto is_locked = [](const Path& folder) {
    const Descriptor handle(folder, O_RDONLY | O_DIRECTORY);
    return handle && ::flock(handle.get(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  };
  std::error_code ignored;
  if (!fs::is_directory(argument, ignored)) return is_locked(parts_folder(argument));
  return is_locked(argument) || std::ranges::any_of(entries_of(argument), [&](const Path& entry) {
           return entry.extension() == ".parts" && is_locked(entry);
         });
}

std::vector<Path> unrecorded_in(const Path& folder) { return find_in(folder, is_unrecorded); }

std::string explain_unrecorded(const Path& mark) {
  const std::string pid = mark.stem().extension().string();
  return "a process is missing: pid " + pid.substr(pid.empty() ? 0 : 1) +
         " could not make its recording, most likely for lack of disk space";
}

std::vector<Path> recordings_in(const Path& folder) { return find_in(folder, is_recording); }

std::vector<Path> files_meant_by(const Path& argument, std::vector<std::string>& gaps) {
  std::error_code ignored;
  const Path folder = name_is_taken(argument) ? argument : parts_folder(argument);
  if (!fs::is_directory(folder, ignored)) return {argument};
  for (const Path& mark : unrecorded_in(folder)) gaps.push_back(explain_unrecorded(mark));
  std::vector<Path> files = recordings_in(folder);
  if (files.empty()) throw Error(folder.string() + ": the folder holds no recording");
  return files;
}

Inputs open_inputs(const std::vector<std::string>& arguments) {
  NameResolver resolver;
  Inputs inputs;
  std::vector<Path> files;
  for (const std::string& argument : arguments)
    std::ranges::move(files_meant_by(argument, inputs.gaps), std::back_inserter(files));
  Progress progress("Opening recordings", files.size());
  for (const Path& file : files) {
    if (!add_foreign(inputs, file)) inputs.files.emplace_back(file, resolver);
    progress.step();
  }
  note_parts_left_out(inputs);
  return inputs;
}

}  // namespace memtally
