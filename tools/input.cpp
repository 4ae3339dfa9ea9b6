#include "tools/input.hpp"

#include <algorithm>

#include "schema/format.hpp"
#include "tools/names/resolver.hpp"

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
  return entry.is_regular_file() && (entry.path().extension() == ".db" || has_recording_marks(entry));
}

std::vector<Path> files_meant_by(const Path& argument) {
  std::error_code ignored;
  const Path folder = name_is_taken(argument) ? argument : parts_folder(argument);
  if (!fs::is_directory(folder, ignored)) return {argument};
  std::vector<Path> files = recordings_in(folder);
  if (files.empty()) throw Error(folder.string() + ": the folder holds no recording");
  return files;
}

}  // namespace

Input::Input(const Path& path, NameResolver& resolver) : name_(path) {
  blame([&] { recording_ = std::make_unique<SettledRecording>(path); });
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

std::vector<Path> recordings_in(const Path& folder) {
  std::vector<Path> files;
  for (const fs::directory_entry& entry : entries_of(folder)) {
    if (is_recording(entry)) files.push_back(entry);
    if (!entry.is_directory() || entry.path().extension() != ".parts") continue;
    for (const fs::directory_entry& part : entries_of(entry)) {
      if (is_recording(part)) files.push_back(part);
    }
  }
  return files;
}

std::vector<Input> open_inputs(const std::vector<std::string>& arguments) {
  NameResolver resolver;
  std::vector<Input> inputs;
  for (const std::string& argument : arguments) {
    for (const Path& file : files_meant_by(argument)) inputs.emplace_back(file, resolver);
  }
  return inputs;
}

}  // namespace memtally
