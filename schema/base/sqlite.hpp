#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <unordered_map>
#include <variant>
#include <vector>

#include "schema/base/error.hpp"
#include "schema/base/file.hpp"

struct sqlite3;
struct sqlite3_backup;
struct sqlite3_stmt;

namespace memtally {

/// Another connection holds a lock. Nothing was changed, and the same call may work later.
class DatabaseBusy : public Error {
 public:
  using Error::Error;
};

template <class T>
concept Integer = std::is_integral_v<T> || std::is_enum_v<T>;

// Parameters and columns are named by string literals. A statement looks each name up once, and from then on
// recognises it by its address.

/// The value for `:name` in a statement. An unsigned number is stored by its bits.
struct Parameter {
  Parameter(const char* key, Integer auto number) : name(key), value(static_cast<std::int64_t>(number)) {}
  Parameter(const char* key, std::string_view text) : name(key), value(text) {}
  template <Integer T>
  Parameter(const char* key, const std::optional<T>& number) : name(key) {
    if (number) value = static_cast<std::int64_t>(*number);
  }

  const char* name;
  std::variant<std::monostate, std::int64_t, std::string_view> value;
};

/// A Parameter for Database::insert_batched(), which takes only whole numbers.
struct IntegerParameter {
  IntegerParameter(const char* key, Integer auto number)
      : name(key), value(static_cast<std::int64_t>(number)) {}

  const char* name;
  std::int64_t value;
};

/// A result column, and the variable that it is read into. NULL reads as 0, "" or an empty optional.
class Column {
 public:
  template <class T>
  Column(const char* key, T& variable)
      : name(key), variable_(&variable), read_([](sqlite3_stmt* row, int index, void* target) {
          read_value(row, index, *static_cast<T*>(target));
        }) {}

  void read(sqlite3_stmt* row, int index) const { read_(row, index, variable_); }

  const char* name;

 private:
  static std::int64_t integer_at(sqlite3_stmt* row, int index);
  static bool is_null_at(sqlite3_stmt* row, int index);
  static void read_value(sqlite3_stmt* row, int index, std::string& text);
  template <Integer T>
  static void read_value(sqlite3_stmt* row, int index, T& value) {
    value = static_cast<T>(integer_at(row, index));
  }
  template <class T>
  static void read_value(sqlite3_stmt* row, int index, std::optional<T>& value) {
    value.reset();
    if (!is_null_at(row, index)) read_value(row, index, value.emplace());
  }

  void* variable_;
  void (*read_)(sqlite3_stmt* row, int index, void* target);
};

/// A prepared statement, with SQLite's indices for the names that it was last used with.
struct PreparedStatement {
  struct Finalize {
    void operator()(sqlite3_stmt* statement) const;
  };
  struct NameIndex {
    const char* name;
    int index;
  };

  std::unique_ptr<sqlite3_stmt, Finalize> handle;
  std::vector<NameIndex> parameters;
  std::vector<NameIndex> columns;
};

/// One execution of a prepared statement.
class Rows {
 public:
  /// Reads the next row into `columns`, or returns false if there is none. Throws if a column does not exist.
  bool next(std::initializer_list<Column> columns = {});

 private:
  friend class Database;
  struct Reset {
    void operator()(PreparedStatement* statement) const;
  };

  explicit Rows(PreparedStatement& statement) : statement_(&statement) {}

  std::unique_ptr<PreparedStatement, Reset> statement_;
};

/// A SQLite connection for one thread. It runs no trigger or view, since a file may come from anywhere.
class Database {
 public:
  enum class Access {
    read,
    write,
    /// This takes no lock and creates no file, but ignores the write-ahead log, and may see a write half
    /// done.
    read_without_side_files,
  };

  /// Makes an empty database in memory.
  Database();
  /// Opens a file that exists. Where locks cannot be relied on, it takes none.
  Database(const Path& path, Access access);

  /// `sql` must be a constant, since it is prepared once and found again by its address. Throws if one of its
  /// parameters gets no value. A value that it has no use for is ignored, so that similar statements can
  /// share a call.
  Rows query(const char* sql, std::initializer_list<Parameter> parameters = {});
  void run(const char* sql, std::initializer_list<Parameter> parameters = {}) {
    query(sql, parameters).next();
  }
  void run_script(const char* sql);
  /// Does the same as run() for the writer's frequent rows, in a third less time, by inserting several with
  /// one statement. It must be called within a Transaction, and other statements may not see the row before
  /// the commit. `sql` must have one "VALUES (...)" that holds each parameter once, and no inner brackets.
  void insert_batched(const char* sql, std::initializer_list<IntegerParameter> row);

  void wait_for_locks(int milliseconds);
  /// Returns the bytes of a file that would hold this database.
  [[nodiscard]] std::string image() const;
  /// Overwrites `target` with a consistent copy.
  void copy_to(Database& target) const;

 private:
  struct Close {
    void operator()(sqlite3* connection) const;
  };

  /// The rows that insert_batched() has collected for one statement.
  struct Batch {
    PreparedStatement* one_row = nullptr;
    PreparedStatement all_rows;
    std::size_t row_count = 0;
    std::vector<std::int64_t> values;  ///< Each row's values are in the order of SQLite's parameter indices.
    std::vector<std::int64_t> bound;   ///< SQLite keeps bindings, so only values that differ are bound again.
  };
  friend class Backup;
  friend class Transaction;

  void insert_full_batch(const char* sql, Batch& batch);
  void insert_partial_batches();
  void open(const std::string& name, int flags, const char* vfs);
  void prepare(const char* sql, PreparedStatement& statement);
  PreparedStatement& prepared(const char* sql);

  std::unique_ptr<sqlite3, Close> connection_;
  std::unordered_map<const char*, PreparedStatement> statements_;
  std::unordered_map<const char*, Batch> batches_;
};

/// Copies a database in steps. What `source` itself commits between them reaches the copy too.
class Backup {
 public:
  Backup(const Database& source, Database& target);
  Backup(const Backup&) = delete;
  Backup& operator=(const Backup&) = delete;
  ~Backup();

  /// Copies that many pages, or all if the number is negative. Returns true once the copy is whole.
  bool step(int pages);

 private:
  sqlite3* target_;
  sqlite3_backup* backup_;
};

/// Takes the write lock at once, and rolls back unless committed.
class Transaction {
 public:
  explicit Transaction(Database& database) : database_(&database) { database.run("BEGIN IMMEDIATE"); }
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;
  ~Transaction();

  void commit();

 private:
  Database* database_;
};

}  // namespace memtally
