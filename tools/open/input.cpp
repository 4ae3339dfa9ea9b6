#include "tools/open/input.hpp"

#include <unistd.h>

#include <algorithm>
#include <set>

#include "schema/base/marks.hpp"
#include "schema/import/foreign.hpp"
#include "schema/query/recording.hpp"
#include "schema/store/format.hpp"
#include "schema/store/symbols.hpp"
#include "tools/analysis/attribution.hpp"
#include "tools/analysis/location.hpp"
#include "tools/open/progress.hpp"
#include "tools/open/symbols/resolver.hpp"

namespace memtally {
namespace {

namespace fs = std::filesystem;

/// Throws the true cause if a file is missing because it was deleted while a process recorded into it.
void explain_if_deleted(const Path& file) {
  const std::string marks_start = deletion_mark(file.filename(), 0).stem().stem().string() + ".";
  bool was_deleted = name_is_taken(ring_path(file));
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(fs::absolute(file, ignored).parent_path(), ignored)) {
    const Path name = entry.path().filename();
    was_deleted |= name.extension() == unrecorded_extension && name.native().starts_with(marks_start);
  }
  if (was_deleted)
    throw Error(file.string() + ": no such file. It was deleted or moved before it was finished");
}

/// Converts another tool's file and adds it. Returns false for any other file.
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
    : name_(std::move(name)), folder_(std::move(folder)), file_(std::make_unique<FinishedFile>(converted)) {}

Input::Input(const Path& path, NameResolver& resolver, OpenMode mode) : name_(path) {
  with_name_in_errors([&] { file_ = std::make_unique<FinishedFile>(path, mode); });
  std::vector<ResolvedModule> resolved;
  read([&](const Recording& recording) { resolved = resolver.resolve(recording.unresolved_modules()); });
  if (resolved.empty()) return;
  edit([&](Database& database) { store_symbols(database, resolved); });
  if (mode == OpenMode::whole) store_sites();
}

void Input::store_sites() {
  std::vector<StackSite> sites;
  read([&](const Recording& recording) {
    StackReader stacks(recording);
    std::map<Stack, StackId> first_stacks;
    for (const StackId id : recording.stacks_of_sites()) {
      const Stack stack = stacks.read(id);
      sites.push_back(
          {id, first_stacks.try_emplace(site_key(stack), id).first->second, locate(stack).lines.front()});
    }
  });
  edit([&](Database& database) { store_stack_sites(database, sites); });
}

void Input::read(const std::function<void(const Recording&)>& reader) const {
  with_name_in_errors([&] { reader(Recording(file_->path())); });
}

void Input::edit(const std::function<void(Database&)>& change) {
  with_name_in_errors([&] { file_->edit(change); });
}

void Input::with_name_in_errors(const std::function<void()>& work) const {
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
    input.read([&](const Recording& recording) {
      const std::vector<ProcessRecord> processes = recording.processes();
      if (processes.empty()) throw Error("it holds no process");
      for (const ProcessRecord& process : processes) {
        const std::tuple merit{process.events, process.ended != Ended::running,
                               process.exit_status.has_value(),
                               -std::ranges::count_if(recording.notices(process.key), &NoticeRecord::is_gap)};
        const std::string& id = process.identity.recording_id;
        if (best.contains(id) && merit <= merits[id]) continue;
        best[id] = &input;
        merits[id] = merit;
      }
    });
  }
  return best;
}

std::vector<Path> files_meant_by(const Path& argument, Inputs& inputs) {
  std::error_code ignored;
  const Path folder = name_is_taken(argument) ? argument : parts_folder(argument);
  if (!fs::is_directory(folder, ignored)) {
    if (!name_is_taken(argument)) explain_if_deleted(argument);
    return {argument};
  }
  // A parts folder holds one run, which may be one rank's.
  inputs.has_folder |= fs::canonical(folder, ignored).extension() != parts_extension;
  const std::vector<Path> marks = marks_in(folder);
  const std::vector<UnreadRecording> unread = unread_recordings_in(folder);
  std::vector<Path> files = recordings_in(folder);
  if (files.empty()) {
    std::string cause;
    if (!unread.empty())
      cause = ": " + unread.front().name.filename().string() + " " + unread.front().problem;
    if (!marks.empty()) cause = ": " + explain_mark(marks.front());
    throw Error(folder.string() + ": the folder holds no recording" + cause);
  }
  std::ranges::transform(marks, std::back_inserter(inputs.gaps), explain_mark);
  std::ranges::copy(unread, std::back_inserter(inputs.unread));
  return files;
}

Inputs open_inputs(const std::vector<std::string>& arguments) {
  NameResolver resolver;
  Inputs inputs;
  std::vector<Path> files;
  for (const std::string& argument : arguments)
    std::ranges::move(files_meant_by(argument, inputs), std::back_inserter(files));
  // A shell's * also matches the notes of idle ranks, which are read along with the recordings beside them.
  const auto is_note = [](const Path& file) { return file.extension() == idle_extension; };
  if (!std::ranges::all_of(files, is_note)) std::erase_if(files, is_note);
  Progress progress("Opening recordings", files.size());
  for (const Path& file : files) {
    if (!add_foreign(inputs, file)) inputs.files.emplace_back(file, resolver);
    progress.step();
  }
  note_parts_left_out(inputs);
  return inputs;
}

}  // namespace memtally
