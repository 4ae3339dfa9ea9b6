#include "schema/base/marks.hpp"

#include <fcntl.h>

namespace memtally {
namespace {

constexpr const char* deleted_extension = ".deleted";

}  // namespace

Path no_room_mark(const Path& database, std::int64_t pid) {
  return with_suffix(database, "." + std::to_string(pid) + unrecorded_extension);
}

Path deletion_mark(const Path& database, std::int64_t pid) {
  return no_room_mark(with_suffix(database, deleted_extension), pid);
}

bool leave_mark(const Path& mark) { return Descriptor(mark, O_WRONLY | O_CREAT | O_EXCL) || errno == EEXIST; }

std::string explain_mark(const Path& mark) {
  const std::string dotted_pid = mark.stem().extension().string();
  const std::string pid = dotted_pid.substr(dotted_pid.empty() ? 0 : 1);
  const Path rest = mark.stem().stem();
  if (rest.extension() == deleted_extension) {
    return "a process is missing: the recording of pid " + pid + ", " + rest.stem().string() +
           ", was deleted or moved during the job";
  }
  return "a process is missing: pid " + pid +
         " could not make its recording, most likely for lack of disk space or of file descriptors";
}

}  // namespace memtally
