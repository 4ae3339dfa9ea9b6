#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <unordered_map>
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

/// One execution of a prepared statement. Unsigned values are stored by their bits.
class Rows {
 public:
  /// Reads the next row into `columns`; false when there is none.
  template <class... Columns>
  bool next(Columns&... columns) {
    if (!step()) return false;
    [[maybe_unused]] int index = 0;
    (read(index++, columns), ...);
    return true;
  }

 private:
  friend class Database;
  struct Reset {
    void operator()(sqlite3_stmt* statement) const;
  };

  explicit Rows(sqlite3_stmt* statement) : statement_(statement) {}
  bool step();

  void bind_integer(int index, std::int64_t value);
  void bind_null(int index);
  void bind(int index, std::string_view text);
  void bind(int index, Integer auto value) { bind_integer(index, static_cast<std::int64_t>(value)); }
  template <class T>
  void bind(int index, const std::optional<T>& value) {
    value ? bind(index, *value) : bind_null(index);
  }

  [[nodiscard]] std::int64_t integer(int index) const;
  [[nodiscard]] bool is_null(int index) const;
  void read(int index, std::string& text) const;
  template <Integer T>
  void read(int index, T& value) const {
    value = static_cast<T>(integer(index));
  }
  template <class T>
  void read(int index, std::optional<T>& value) const {
    value.reset();
    if (!is_null(index)) read(index, value.emplace());
  }

  std::unique_ptr<sqlite3_stmt, Reset> statement_;
};

/// A SQLite connection for one thread. It runs no trigger or view, since a file may come from anywhere.
class Database {
 public:
  enum class Access {
    read,
    write,
    read_without_side_files,  ///< Takes no lock and touches nothing, but may see a state that is not whole.
  };

  /// An empty database in memory.
  Database();
  /// Opens a file that exists. Where locks cannot be relied on, it takes none.
  Database(const Path& path, Access access);

  /// `sql` must be a constant: it is prepared once and found again by its address.
  template <class... Values>
  Rows query(const char* sql, const Values&... values) {
    Rows rows(prepared(sql));
    [[maybe_unused]] int index = 0;
    (rows.bind(++index, values), ...);
    return rows;
  }
  template <class... Values>
  void run(const char* sql, const Values&... values) {
    query(sql, values...).step();
  }
  void run_script(const char* sql);
  /// The same as run(), for many rows of whole numbers, within a Transaction. They are inserted several at a
  /// time, which takes a third less, so no other statement sees them before the commit. `sql` has one "VALUES
  /// (?, ...)".
  template <Integer... Values>
  void insert_soon(const char* sql, Values... values) {
    const std::array row{static_cast<std::int64_t>(values)...};
    add_row(sql, row);
  }

  void wait_for_locks(int milliseconds);
  /// The bytes of a file that holds this database.
  [[nodiscard]] std::string image() const;
  /// Overwrites `target` with a consistent copy.
  void copy_to(Database& target) const;

 private:
  struct Close {
    void operator()(sqlite3* connection) const;
    void operator()(sqlite3_stmt* statement) const;
  };

  struct Waiting {
    std::string sql;  ///< For a full set of rows.
    std::size_t columns = 0;
    std::vector<std::int64_t> values;
    std::vector<std::int64_t> bound;  ///< Bindings last, and most stay the same.
  };
  friend class Backup;
  friend class Transaction;

  void add_row(const char* sql, std::span<const std::int64_t> row);
  void insert_waiting_rows();
  void open(const std::string& name, int flags, const char* vfs);
  sqlite3_stmt* prepared(const char* sql);

  std::unique_ptr<sqlite3, Close> connection_;
  std::unordered_map<const char*, std::unique_ptr<sqlite3_stmt, Close>> statements_;
  std::unordered_map<const char*, Waiting> waiting_;
};

/// Copies a database in steps. What `source` itself commits between them reaches the copy too.
class Backup {
 public:
  Backup(const Database& source, Database& target);
  Backup(const Backup&) = delete;
  Backup& operator=(const Backup&) = delete;
  ~Backup();

  /// Copies so many pages, or all if that is negative. True once the copy is whole.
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
