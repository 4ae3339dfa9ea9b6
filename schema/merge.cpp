#include "schema/merge.hpp"

#include "sql/merge.hpp"

namespace memtally {

void merge_into(Database& target, const Path& source) {
  target.run(sql::attach_source, std::filesystem::absolute(source).string());
  std::int64_t shared = 0;
  std::int64_t all = 0;
  target.query(sql::count_shared_processes).next(shared, all);
  if (shared != 0 && shared != all) throw Error("some of its processes are in an earlier file too");
  if (shared == 0) {
    // Not a Transaction, which would take the write lock on the source as well.
    target.run("BEGIN");
    target.run_script(sql::merge_source);
    target.run("COMMIT");
  }
  target.run(sql::detach_source);
}

}  // namespace memtally
