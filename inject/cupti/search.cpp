#include "inject/cupti/search.hpp"

#include <sys/auxv.h>

#include <algorithm>

#include "schema/process.hpp"

namespace memtally {
namespace {

/// The entries of a folder whose names start with `prefix`, the latest version first.
std::vector<Path> entries_starting(const Path& folder, std::string_view prefix) {
  std::vector<Path> entries;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    if (entry->path().filename().string().starts_with(prefix)) entries.push_back(entry->path());
  }
  std::sort(entries.rbegin(), entries.rend());
  return entries;
}

class Folders {
 public:
  void add(const Path& folder) {
    if (std::ranges::count(list_, folder) == 0) list_.push_back(folder);
  }

  void add_site_packages(const Path& packages) {
    // nvidia/cu13/lib, and nvidia/cuda_cupti/lib for CUDA 12.
    for (const Path& package : entries_starting(packages / "nvidia", "cu")) add(package / "lib");
  }

  void add_python_prefix(const Path& prefix) {
    if (!prefix.is_absolute()) return;
    for (const Path& python : entries_starting(prefix / "lib", "python3"))
      add_site_packages(python / "site-packages");
  }

  void add_toolkit(const Path& root) {
    if (root.empty()) return;
    for (const char* folder : {"lib64", "lib", "extras/CUPTI/lib64"}) add(root / folder);
    for (const Path& target : entries_starting(root / "targets", "")) add(target / "lib");
  }

  [[nodiscard]] std::vector<Path> list() const { return list_; }

 private:
  std::vector<Path> list_;
};

}  // namespace

std::vector<Path> cupti_folders(const std::vector<LoadedModule>& modules) {
  Folders folders;
  constexpr std::string_view packages = "-packages/";
  for (const LoadedModule& module : modules) {
    const std::size_t at = module.path.find(packages);
    if (at != std::string::npos) folders.add_site_packages(module.path.substr(0, at + packages.size()));
  }
  // The name that the program was started by, since a virtual environment's python is a link out of it.
  if (const char* program = at_address<const char>(::getauxval(AT_EXECFN))) {
    folders.add_python_prefix(Path(program).parent_path().parent_path());
  }
  for (const LoadedModule& module : modules) {
    if (!module.file_name().starts_with("libcudart")) continue;
    const Path folder = Path(module.absolute_path()).parent_path();
    folders.add(folder);
    folders.add_toolkit(folder.parent_path());
  }
  folders.add_python_prefix(environment("VIRTUAL_ENV"));
  folders.add_python_prefix(environment("CONDA_PREFIX"));
  for (const char* variable : {"CONDA_PREFIX", "CUDA_HOME", "CUDA_PATH"})
    folders.add_toolkit(environment(variable));
  folders.add({});
  for (const Path& root : entries_starting("/usr/local", "cuda")) folders.add_toolkit(root);
  folders.add_toolkit("/opt/cuda");
  return folders.list();
}

}  // namespace memtally
