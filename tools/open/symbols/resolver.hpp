#pragma once

#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "schema/base/symbols.hpp"

namespace memtally {

class ModuleFile;

/// Names the frames of recordings. Each module's file is read once, however many processes had it.
class NameResolver {
 public:
  NameResolver();
  ~NameResolver();

  /// Leaves out modules whose files are missing or have been rebuilt, so that another machine may try.
  std::vector<ResolvedModule> resolve(const std::vector<UnresolvedModule>& modules);

 private:
  struct File {
    std::unique_ptr<ModuleFile> contents;
    std::unordered_map<std::uint64_t, std::vector<Symbol>> known;

    const std::vector<Symbol>& symbols_at(std::uint64_t offset);
  };

  std::map<std::string, File> files_;
};

}  // namespace memtally
