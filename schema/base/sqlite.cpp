#include "schema/base/sqlite.hpp"

#include <sqlite3.h>

#include <algorithm>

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

constexpr std::size_t rows_per_batch = 32;

/// Repeats the row of an INSERT, with anonymous parameters, which SQLite numbers from left to right.
std::string sql_for_batch(std::string sql) {
  const std::size_t begin = sql.find('(', sql.find("VALUES"));
  const std::size_t end = sql.find(')', begin) + 1;
  std::string row = sql.substr(begin, end - begin);
  for (std::size_t at = 0; (at = row.find(':', at)) != std::string::npos;)
    row.replace(at, row.find_first_of(" ,)", at) - at, "?");
  std::string rows = row;
  for (std::size_t i = 1; i < rows_per_batch; ++i) rows.append(", ").append(row);
  return sql.replace(begin, end - begin, rows);
}

using NameIndices = std::vector<PreparedStatement::NameIndex>;

template <class Named>
bool has_same_names(const NameIndices& known, std::initializer_list<Named> given) {
  return std::equal(known.begin(), known.end(), given.begin(), given.end(),
                    [](const auto& one, const Named& other) { return one.name == other.name; });
}

/// Returns SQLite's index for each of `given`, which is 0 for a name that the statement does not use.
template <class Named>
const NameIndices& parameter_indices(PreparedStatement& statement, std::initializer_list<Named> given) {
  if (!statement.parameters.empty() && has_same_names(statement.parameters, given))
    return statement.parameters;
  sqlite3_stmt* handle = statement.handle.get();
  NameIndices found;
  found.reserve(given.size());
  for (const Named& each : given)
    found.push_back(
        {each.name, sqlite3_bind_parameter_index(handle, (std::string(":") + each.name).c_str())});
  for (int index = 1; index <= sqlite3_bind_parameter_count(handle); ++index) {
    if (std::ranges::count(found, index, &PreparedStatement::NameIndex::index) != 1)
      throw Error("parameter " + std::to_string(index) +
                  " needs exactly one value in: " + sqlite3_sql(handle));
  }
  return statement.parameters = std::move(found);
}

int column_index(sqlite3_stmt* handle, const char* name) {
  for (int index = 0; index < sqlite3_column_count(handle); ++index) {
    if (sqlite3_stricmp(sqlite3_column_name(handle, index), name) == 0) return index;
  }
  throw Error(std::string("there is no column ") + name + " in: " + sqlite3_sql(handle));
}

const NameIndices& column_indices(PreparedStatement& statement, std::initializer_list<Column> given) {
  if (has_same_names(statement.columns, given)) return statement.columns;
  statement.columns.clear();
  for (const Column& each : given)
    statement.columns.push_back({each.name, column_index(statement.handle.get(), each.name)});
  return statement.columns;
}

void bind_parameter(sqlite3_stmt* handle, int index, const Parameter& parameter) {
  if (const auto* number = std::get_if<std::int64_t>(&parameter.value)) {
    sqlite3_bind_int64(handle, index, *number);
  } else if (const auto* text = std::get_if<std::string_view>(&parameter.value)) {
    const char* bytes = text->empty() ? "" : text->data();
    // NOLINTNEXTLINE(performance-no-int-to-ptr): SQLITE_TRANSIENT is such a cast.
    sqlite3_bind_text64(handle, index, bytes, text->size(), SQLITE_TRANSIENT, SQLITE_UTF8);
  } else {
    sqlite3_bind_null(handle, index);
  }
}

}  // namespace

std::int64_t Column::integer_at(sqlite3_stmt* row, int index) { return sqlite3_column_int64(row, index); }

bool Column::is_null_at(sqlite3_stmt* row, int index) {
  return sqlite3_column_type(row, index) == SQLITE_NULL;
}

void Column::read_value(sqlite3_stmt* row, int index, std::string& text) {
  const auto* bytes = reinterpret_cast<const char*>(sqlite3_column_text(row, index));
  text.assign(bytes != nullptr ? bytes : "", static_cast<std::size_t>(sqlite3_column_bytes(row, index)));
}

void PreparedStatement::Finalize::operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }

void Rows::Reset::operator()(PreparedStatement* statement) const { sqlite3_reset(statement->handle.get()); }

bool Rows::next(std::initializer_list<Column> columns) {
  sqlite3_stmt* handle = statement_->handle.get();
  const int result = sqlite3_step(handle);
  if (result != SQLITE_ROW && result != SQLITE_DONE) fail(sqlite3_db_handle(handle));
  // The names are checked even if there is no row, so that a misspelling shows in any test.
  auto place = column_indices(*statement_, columns).begin();
  if (result == SQLITE_DONE) return false;
  for (const Column& column : columns) column.read(handle, (place++)->index);
  return true;
}

void Database::Close::operator()(sqlite3* connection) const { sqlite3_close_v2(connection); }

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
  // SQLite's memory statistics take a lock for each allocation. Turning them off cannot affect the host
  // program, since this copy of SQLite is linked statically.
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

void Database::prepare(const char* sql, PreparedStatement& statement) {
  sqlite3_stmt* handle = nullptr;
  if (sqlite3_prepare_v2(connection_.get(), sql, -1, &handle, nullptr) != SQLITE_OK) fail(connection_.get());
  statement.handle.reset(handle);
}

PreparedStatement& Database::prepared(const char* sql) {
  PreparedStatement& statement = statements_[sql];
  if (!statement.handle) prepare(sql, statement);
  return statement;
}

Rows Database::query(const char* sql, std::initializer_list<Parameter> parameters) {
  PreparedStatement& statement = prepared(sql);
  auto place = parameter_indices(statement, parameters).begin();
  for (const Parameter& parameter : parameters) {
    if (const int index = (place++)->index; index != 0)
      bind_parameter(statement.handle.get(), index, parameter);
  }
  return Rows(statement);
}

void Database::run_script(const char* sql) {
  if (sqlite3_exec(connection_.get(), sql, nullptr, nullptr, nullptr) != SQLITE_OK) fail(connection_.get());
}

void Database::insert_batched(const char* sql, std::initializer_list<IntegerParameter> row) {
  Batch& batch = batches_[sql];
  if (batch.one_row == nullptr) {
    PreparedStatement& statement = prepared(sql);
    const auto width = static_cast<std::size_t>(sqlite3_bind_parameter_count(statement.handle.get()));
    batch.values.resize(rows_per_batch * width);
    batch.one_row = &statement;
  }
  auto place = parameter_indices(*batch.one_row, row).begin();
  std::int64_t* values = &batch.values[batch.row_count * (batch.values.size() / rows_per_batch)];
  for (const IntegerParameter& parameter : row) {
    if (const int index = (place++)->index; index != 0) values[index - 1] = parameter.value;
  }
  if (++batch.row_count == rows_per_batch) insert_full_batch(sql, batch);
}

void Database::insert_full_batch(const char* sql, Batch& batch) {
  batch.row_count = 0;
  if (!batch.all_rows.handle) prepare(sql_for_batch(sql).c_str(), batch.all_rows);
  for (std::size_t i = 0; i < batch.values.size(); ++i) {
    if (batch.bound.empty() || batch.bound[i] != batch.values[i])
      sqlite3_bind_int64(batch.all_rows.handle.get(), static_cast<int>(i + 1), batch.values[i]);
  }
  batch.bound.swap(batch.values);
  batch.values.resize(batch.bound.size());
  Rows(batch.all_rows).next();
}

void Database::insert_partial_batches() {
  for (auto& [sql, batch] : batches_) {
    const auto width = static_cast<int>(batch.values.size() / rows_per_batch);
    auto value = batch.values.begin();
    for (; batch.row_count > 0; --batch.row_count) {
      for (int index = 1; index <= width; ++index)
        sqlite3_bind_int64(batch.one_row->handle.get(), index, *value++);
      Rows(*batch.one_row).next();
    }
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
    for (auto& entry : database_->batches_) entry.second.row_count = 0;
    database_->run("ROLLBACK");
  } catch (const std::exception&) {
    // After some errors SQLite has rolled back by itself.
  }
}

void Transaction::commit() {
  database_->insert_partial_batches();
  database_->run("COMMIT");
  database_ = nullptr;
}

}  // namespace memtally
