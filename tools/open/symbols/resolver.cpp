#include "tools/open/symbols/resolver.hpp"

#include <sys/stat.h>

#include <cstdlib>

#include "tools/analysis/function_name.hpp"
#include "tools/open/progress.hpp"
#include "tools/open/symbols/module_file.hpp"

namespace memtally {
namespace {

// Each open module holds a descriptor or two.
constexpr std::size_t max_open_files = 200;

bool is_the_recorded_file(const UnresolvedModule& module, const ModuleFile& file, const struct stat& status) {
  if (!module.build_id.empty()) return module.build_id == file.build_id();
  const auto& changed = status.st_mtim;
  return static_cast<Time>(changed.tv_sec) * 1'000'000'000 + static_cast<Time>(changed.tv_nsec) <=
         module.recorded;
}

}  // namespace

NameResolver::NameResolver() {
  // With this set, as it is on some distributions, libdw would ask a server about every library.
  ::unsetenv("DEBUGINFOD_URLS");
}

NameResolver::~NameResolver() = default;

const std::vector<Symbol>& NameResolver::File::symbols_at(std::uint64_t offset) {
  const auto [entry, is_new] = known.try_emplace(offset);
  if (!is_new) return entry->second;
  // A frame holds the address to return to; the call is just before it.
  entry->second = contents->symbols_at(offset - 1);
  for (Symbol& symbol : entry->second) {
    symbol.is_cuda = is_cuda_runtime(symbol);
    symbol.function = readable_function_name(symbol.function);
  }
  return entry->second;
}

std::vector<ResolvedModule> NameResolver::resolve(const std::vector<UnresolvedModule>& modules) {
  std::vector<ResolvedModule> resolved;
  Progress progress("Looking up names", modules.size());
  for (const UnresolvedModule& module : modules) {
    progress.step();
    struct stat status {};
    if (::stat(module.path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) continue;
    if (files_.size() >= max_open_files) files_.clear();
    File& file = files_[module.path];
    if (!file.contents) file.contents = std::make_unique<ModuleFile>(module.path);
    if (!file.contents->is_open() || !is_the_recorded_file(module, *file.contents, status)) continue;

    ResolvedModule& names = resolved.emplace_back(ResolvedModule{.id = module.id});
    for (const std::uint64_t offset : module.offsets)
      names.addresses.push_back({offset, file.symbols_at(offset)});
  }
  return resolved;
}

}  // namespace memtally
