#include "schema/store/job_store.hpp"

#include "schema/base/secrets.hpp"
#include "sql/job.hpp"

namespace memtally {
namespace {

std::vector<std::string> texts_in(Rows rows, const char* column) {
  std::vector<std::string> values;
  for (std::string value; rows.next({{column, value}});) values.push_back(value);
  return values;
}

}  // namespace

std::vector<StoredProcess> load_processes(Database& database) {
  std::vector<StoredProcess> processes;
  StoredProcess process;
  Rows rows = database.query(sql::select_stored_processes);
  while (rows.next({{"_id_", process.key},
                    {"recordingId", process.recording_id},
                    {"command", process.command},
                    {"isRunning", process.is_running}}))
    processes.push_back(process);
  return processes;
}

std::vector<std::string> peek_recording_ids(const Path& file) {
  try {
    Database database(file, Database::Access::read_without_side_files);
    return texts_in(database.query(sql::select_recording_ids), "recordingId");
  } catch (const Error&) {
    return {};
  }
}

std::vector<std::string> read_notices_by_prefix(Database& database, std::string_view prefix) {
  return texts_in(database.query(sql::select_notices_by_prefix, {{"prefix", prefix}}), "message");
}

void delete_notices_by_prefix(Database& database, std::string_view prefix) {
  database.run(sql::delete_notices_by_prefix, {{"prefix", prefix}});
}

void mask_stored_commands(Database& database) {
  for (const StoredProcess& process : load_processes(database)) {
    const std::string masked = mask_secrets_in_command(process.command);
    if (masked != process.command)
      database.run(sql::update_command, {{"id", process.key}, {"command", masked}});
  }
}

}  // namespace memtally
