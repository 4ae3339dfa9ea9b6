#include "tools/open/draft.hpp"

#include "schema/store/format.hpp"

namespace memtally {

Draft::Draft(const Path& output, const std::optional<Permissions>& permissions)
    : path_(draft_beside(output)), permissions_(permissions), file_(create_file(path(), permissions)) {
  if (!file_) throw_errno("cannot write " + output.string());
}

void Draft::seal() const {
  if (permissions_) set_permissions(path(), *permissions_);
}

}  // namespace memtally
