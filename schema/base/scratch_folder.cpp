#include "schema/base/scratch_folder.hpp"

#include <cstdlib>

#include "schema/base/error.hpp"
#include "schema/base/process.hpp"

namespace memtally {

ScratchFolder::ScratchFolder(Path parent) {
  if (parent.empty()) parent = environment("TMPDIR").empty() ? "/tmp" : environment("TMPDIR");
  std::string name = parent / "memtally-XXXXXX";
  const SignalBlock block;
  if (::mkdtemp(name.data()) == nullptr) throw_errno("cannot write in " + parent.string());
  path_.emplace(name);
}

}  // namespace memtally
