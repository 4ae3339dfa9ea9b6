#include "schema/base/sqlite.hpp"

#include <sqlite3.h>

#include "schema/base/text.hpp"

namespace memtally {
namespace {

[[noreturn]] void fail(sqlite3* connection) {
  const int code = sqlite3_errcode(connection);
  const std::string message = sqlite3_errmsg(connection);
  if (code == SQLITE_BUSY) throw DatabaseBusy("another program has it locked");
  if (code == SQLITE_FULL) throw Error("the disk is full");
  if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR) {
    throw Error("it is damaged (" + message + ")");
  }
  const int system_error =
      code == SQLITE_IOERR || code == SQLITE_CANTOPEN ? sqlite3_system_errno(connection) : 0;
  throw Error(system_error != 0 ? message + " (" + errno_text(system_error) + ")" : message);
}

constexpr std::size_t rows_at_a_time = 32;

std::string with_more_rows(std::string sql) {
  const std::size_t begin = sql.find('(', sql.find("VALUES"));
  const std::size_t end = sql.find(')', begin) + 1;
  const std::string row = ", " + sql.substr(begin, end - begin);
  for (std::size_t i = 1; i < rows_at_a_time; ++i) sql.insert(end, row);
  return sql;
}

}  // namespace

void Rows::Reset::operator()(sqlite3_stmt* statement) const { sqlite3_reset(statement); }

bool Rows::step() {
  const int result = sqlite3_step(statement_.get());
  if (result != SQLITE_ROW && result != SQLITE_DONE) fail(sqlite3_db_handle(statement_.get()));
  return result == SQLITE_ROW;
}

void Rows::bind_integer(int index, std::int64_t value) { sqlite3_bind_int64(statement_.get(), index, value); }

void Rows::bind_null(int index) { sqlite3_bind_null(statement_.get(), index); }

void Rows::bind(int index, std::string_view text) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): SQLITE_TRANSIENT is such a cast.
  sqlite3_bind_text64(statement_.get(), index, text.empty() ? "" : text.data(), text.size(), SQLITE_TRANSIENT,
                      SQLITE_UTF8);
}

std::int64_t Rows::integer(int index) const { return sqlite3_column_int64(statement_.get(), index); }

bool Rows::is_null(int index) const { return sqlite3_column_type(statement_.get(), index) == SQLITE_NULL; }

void Rows::read(int index, std::string& text) const {
  const auto* bytes = reinterpret_cast<const char*>(sqlite3_column_text(statement_.get(), index));
  text.assign(bytes != nullptr ? bytes : "",
              static_cast<std::size_t>(sqlite3_column_bytes(statement_.get(), index)));
}

void Database::Close::operator()(sqlite3* connection) const { sqlite3_close_v2(connection); }

void Database::Close::operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }

Database::Database() { open(":memory:", SQLITE_OPEN_READWRITE, nullptr); }

Database::Database(const Path& path, Access access) {
  if (access == Access::read_without_side_files) {
    std::string uri = "file:";
    for (const char letter : std::filesystem::absolute(path).string()) uri += "%" + hexadecimal({&letter, 1});
    open(uri + "?immutable=1", SQLITE_OPEN_READONLY | SQLITE_OPEN_URI, nullptr);
    return;
  }
  const bool locks = has_reliable_locks(path);
  // An absolute name cannot be mistaken for a URI or for ":memory:".
  open(std::filesystem::absolute(path), access == Access::read ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE,
       locks ? nullptr : "unix-none");
  // This keeps the write-ahead log's index on the heap, and not in a shared mapping.
  if (!locks) run_script("PRAGMA locking_mode = EXCLUSIVE");
}

void Database::open(const std::string& name, int flags, const char* vfs) {
  // Its statistics take a lock for each allocation. This copy of SQLite is ours alone.
  [[maybe_unused]] static const int configured = sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
  sqlite3* connection = nullptr;
  const int result = sqlite3_open_v2(name.c_str(), &connection, flags | SQLITE_OPEN_NOMUTEX, vfs);
  connection_.reset(connection);
  if (result != SQLITE_OK) fail(connection);
  for (const int feature :
       {SQLITE_DBCONFIG_ENABLE_TRIGGER, SQLITE_DBCONFIG_ENABLE_VIEW, SQLITE_DBCONFIG_TRUSTED_SCHEMA}) {
    sqlite3_db_config(connection, feature, 0, nullptr);
  }
}

sqlite3_stmt* Database::prepared(const char* sql) {
  auto& statement = statements_[sql];
  if (!statement) {
    sqlite3_stmt* fresh = nullptr;
    if (sqlite3_prepare_v2(connection_.get(), sql, -1, &fresh, nullptr) != SQLITE_OK) fail(connection_.get());
    statement.reset(fresh);
  }
  return statement.get();
}

void Database::run_script(const char* sql) {
  if (sqlite3_exec(connection_.get(), sql, nullptr, nullptr, nullptr) != SQLITE_OK) fail(connection_.get());
}

void Database::add_row(const char* sql, std::span<const std::int64_t> row) {
  Waiting& waiting = waiting_[sql];
  waiting.columns = row.size();
  waiting.values.insert(waiting.values.end(), row.begin(), row.end());
  if (waiting.values.size() < rows_at_a_time * row.size()) return;

  if (waiting.sql.empty()) waiting.sql = with_more_rows(sql);
  Rows rows(prepared(waiting.sql.c_str()));
  for (std::size_t i = 0; i < waiting.values.size(); ++i) {
    if (waiting.bound.empty() || waiting.bound[i] != waiting.values[i])
      rows.bind_integer(static_cast<int>(i + 1), waiting.values[i]);
  }
  waiting.bound.swap(waiting.values);
  waiting.values.clear();
  rows.step();
}

void Database::insert_waiting_rows() {
  for (auto& [sql, waiting] : waiting_) {
    for (auto value = waiting.values.begin(); value != waiting.values.end();) {
      Rows rows(prepared(sql));
      for (std::size_t i = 1; i <= waiting.columns; ++i) rows.bind_integer(static_cast<int>(i), *value++);
      rows.step();
    }
    waiting.values.clear();
  }
}

void Database::wait_for_locks(int milliseconds) { sqlite3_busy_timeout(connection_.get(), milliseconds); }

std::string Database::image() const {
  sqlite3_int64 size = 0;
  const std::unique_ptr<unsigned char, void (*)(void*)> bytes(
      sqlite3_serialize(connection_.get(), "main", &size, 0), sqlite3_free);
  if (!bytes) throw std::bad_alloc();
  return {reinterpret_cast<const char*>(bytes.get()), static_cast<std::size_t>(size)};
}

void Database::copy_to(Database& target) const { Backup(*this, target).step(-1); }

Backup::Backup(const Database& source, Database& target)
    : target_(target.connection_.get()),
      backup_(sqlite3_backup_init(target_, "main", source.connection_.get(), "main")) {
  if (backup_ == nullptr) fail(target_);
}

Backup::~Backup() { sqlite3_backup_finish(backup_); }

bool Backup::step(int pages) {
  if (sqlite3_backup_step(backup_, pages) == SQLITE_OK) return false;
  // Only finishing puts the step's error on the target's connection.
  if (sqlite3_backup_finish(std::exchange(backup_, nullptr)) != SQLITE_OK) fail(target_);
  return true;
}

Transaction::~Transaction() {
  try {
    if (database_ == nullptr) return;
    for (auto& entry : database_->waiting_) entry.second.values.clear();
    database_->run("ROLLBACK");
  } catch (const std::exception&) {
    // After some errors SQLite has rolled back by itself.
  }
}

void Transaction::commit() {
  database_->insert_waiting_rows();
  database_->run("COMMIT");
  database_ = nullptr;
}

}  // namespace memtally
