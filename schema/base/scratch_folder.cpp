#include "schema/base/scratch_folder.hpp"

#include <cstdlib>

#include "schema/base/error.hpp"
#include "schema/base/process.hpp"
#include "schema/base/signal_block.hpp"

namespace memtally {

ScratchFolder::ScratchFolder(Path parent) {
  if (parent.empty()) parent = environment("TMPDIR").empty() ? "/tmp" : environment("TMPDIR");
  std::string name = parent / "memtally-XXXXXX";
  const auto block = SignalBlock::of_endings();
  if (::mkdtemp(name.data()) == nullptr) throw_errno("cannot write in " + parent.string());
  path_.emplace(name);
}

}  // namespace memtally
