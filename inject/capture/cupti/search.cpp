#include "inject/capture/cupti/search.hpp"

#include <sys/auxv.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <sstream>

#include "schema/base/process.hpp"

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
    // Red Hat has lib64, and Debian dist-packages. The pip of both puts what is for /usr into /usr/local.
    for (const Path& library :
         {prefix / "lib", prefix / "lib64", prefix / "local/lib", prefix / "local/lib64"}) {
      for (const Path& python : entries_starting(library, "python3")) {
        add_site_packages(python / "site-packages");
        add_site_packages(python / "dist-packages");
      }
    }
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

/// Where `pip install --user` puts packages.
Path user_prefix() {
  const std::string chosen = environment("PYTHONUSERBASE");
  return chosen.empty() ? Path(environment("HOME")) / ".local" : Path(chosen);
}

/// The environment of the python3 that a shell would start.
Path prefix_of_python_on_path() {
  std::istringstream folders(environment("PATH"));
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (const Path python = Path(folder) / "python3"; name_is_taken(python))
      return python.parent_path().parent_path();
  }
  return {};
}

/// The prefix of a program that was started as PREFIX/bin/NAME, or nothing. Links are not followed, since a
/// virtual environment's python is a link out of it.
Path prefix_started_from(const char* name) {
  if (name == nullptr || !Path(name).has_parent_path()) return {};
  // The program may have changed its directory since, but seldom changes PWD.
  std::error_code ignored;
  for (const Path& base : {Path(environment("PWD")), std::filesystem::current_path(ignored)}) {
    const Path program = (base / name).lexically_normal();
    if (program.is_absolute() && program.parent_path().filename() == "bin" && name_is_taken(program))
      return program.parent_path().parent_path();
  }
  return {};
}

/// In the order of sys.path.
void add_running_python(Folders& folders) {
  // For a script, the first names its interpreter and the second the script.
  const std::array prefixes{prefix_started_from(program_invocation_name),
                            prefix_started_from(at_address<const char>(::getauxval(AT_EXECFN)))};
  const bool is_virtual = std::ranges::any_of(
      prefixes, [](const Path& prefix) { return !prefix.empty() && name_is_taken(prefix / "pyvenv.cfg"); });
  const std::string python = own_executable().filename();
  if (python.starts_with("python3.") && !is_virtual && environment("PYTHONNOUSERSITE").empty())
    folders.add_site_packages(user_prefix() / "lib" / python / "site-packages");
  for (const Path& prefix : prefixes) folders.add_python_prefix(prefix);
}

}  // namespace

std::vector<Path> cupti_folders(const std::vector<LoadedModule>& modules) {
  Folders folders;
  constexpr std::string_view packages = "-packages/";
  for (const LoadedModule& module : modules) {
    const std::size_t at = module.path.find(packages);
    if (at != std::string::npos) folders.add_site_packages(module.path.substr(0, at + packages.size()));
  }
  add_running_python(folders);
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
  // Where memtally was installed, in an environment or with --target, pip or conda may have put CUPTI too.
  const Path own_prefix = own_path().parent_path().parent_path();
  folders.add_python_prefix(own_prefix);
  folders.add_site_packages(own_prefix);
  folders.add_toolkit(own_prefix);
  folders.add({});
  for (const Path& root : entries_starting("/usr/local", "cuda")) folders.add_toolkit(root);
  folders.add_toolkit("/opt/cuda");
  folders.add_python_prefix(prefix_of_python_on_path());
  folders.add_python_prefix(user_prefix());
  return folders.list();
}

}  // namespace memtally
