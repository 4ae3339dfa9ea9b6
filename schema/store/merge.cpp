#include "schema/store/merge.hpp"

#include "sql/merge.hpp"

namespace memtally {

void merge_into(Database& target, const Path& source, const std::vector<std::int64_t>& process_keys) {
  if (process_keys.empty()) return;
  target.run(sql::attach_source, {{"path", std::filesystem::absolute(source).string()}});
  // A Transaction would take the write lock on the source as well, so this is a plain BEGIN.
  target.run("BEGIN");
  target.run_script(sql::clear_wanted);
  for (const std::int64_t key : process_keys) target.run(sql::insert_wanted, {{"processKey", key}});
  target.run_script(sql::merge_source);
  std::size_t all = 0;
  target.query(sql::count_source_processes).next({{"count", all}});
  if (all != process_keys.size()) target.run_script(sql::delete_unwanted_rows);
  target.run("COMMIT");
  target.run(sql::detach_source);
}

void copy_summaries(Database& target, const Path& source) {
  target.run(sql::attach_source, {{"path", std::filesystem::absolute(source).string()}});
  target.run("BEGIN");
  target.run_script(sql::copy_summaries);
  target.run("COMMIT");
  target.run(sql::detach_source);
}

}  // namespace memtally
