#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "schema/symbols.hpp"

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
  std::map<std::string, std::unique_ptr<ModuleFile>> files_;
};

}  // namespace memtally
