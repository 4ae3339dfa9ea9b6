// writer_speed allocations|training: the writer's rows a second, and those of a bare insert of the same rows.
#include <sqlite3.h>

#include <cstdio>

#include "schema/store/format.hpp"
#include "schema/store/recovery.hpp"

using namespace memtally;

namespace {

constexpr std::uint64_t rounds = 500'000;
constexpr std::uint64_t base = std::uint64_t{0x7F00} << 32U;

void push_allocations(Ring& ring, Time time) {
  ring.push(event::Pool{.time = time, .reserved_bytes = 1U << 25U, .id = 1, .device = 0});
  for (std::uint64_t i = 0; i < rounds; ++i, time += 2000) {
    ring.push(event::Allocation{.time = time,
                                .key = base,
                                .bytes = 4096,
                                .thread = 4121,
                                .stack = 9,
                                .api = 5,
                                .detail = 400,
                                .stream = 13,
                                .context = 1,
                                .pool = 1,
                                .device = 0});
    ring.push(event::FreeBegun{.time = time + 900, .key = base, .thread = 4121, .stack = 11});
    ring.push(event::FreeEnded{.time = time + 1200, .thread = 4121, .succeeded = 1});
  }
}

/// Steps of 500 tensors from 250 stacks, with a launch for each, at 100,000 events a second.
void push_training(Ring& ring, Time time) {
  constexpr std::uint64_t tensors = 500;
  ring.push(event::Allocation{.time = time, .key = base, .bytes = tensors << 20U, .device = 0});
  for (std::uint64_t step = 0; step < rounds / tensors; ++step) {
    for (std::uint64_t i = 0; i < tensors; ++i, time += 20'000) {
      ring.push(event::BlockTaken{.time = time,
                                  .address = base + (i << 20U),
                                  .bytes = 512 * (i + 1),
                                  .thread = 4121,
                                  .stack = static_cast<StackId>(1 + i / 2),
                                  .pool = 3,
                                  .device = 0});
      ring.push(event::Launch{.time = time,
                              .shape = {128, 1, 1, 256, 1, 1},
                              .name = 7,
                              .thread = 4121,
                              .stream = 7,
                              .context = 1,
                              .correlation = static_cast<std::uint32_t>(step * tensors + i),
                              .device = 0});
    }
    for (std::uint64_t i = tensors; i-- > 0; time += 10'000)
      ring.push(event::BlockReturned{.time = time, .address = base + (i << 20U)});
  }
}

double seconds_to_write(const Path& path, bool is_training) {
  RingCounters counters{};
  std::vector<Slot> slots(std::size_t{1} << 22U);
  Ring ring(counters, slots);
  const ProcessIdentity process = identify_this_process();
  (is_training ? push_training : push_allocations)(ring, process.recording_start);
  create_database(path, process, INT64_MAX);
  Database database(path, Database::Access::write);
  enable_wal(database);
  Writer writer(database, ring);
  const Time start = now();
  while (writer.drain_batch(0) != 0) {
  }
  return static_cast<double>(now() - start) / 1e9;
}

using Connection = std::unique_ptr<sqlite3, int (*)(sqlite3*)>;
using Statement = std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>;

Statement prepare(const Connection& connection, const std::string& sql) {
  sqlite3_stmt* statement = nullptr;
  if (sqlite3_prepare_v2(connection.get(), sql.c_str(), -1, &statement, nullptr) != SQLITE_OK)
    throw Error(sqlite3_errmsg(connection.get()));
  return {statement, sqlite3_finalize};
}

/// One prepared statement, in transactions of 16,384 rows, with the same journal.
double seconds_to_insert(const Path& source, const Path& target, const std::string& table,
                         std::size_t& rows) {
  const auto open = [](const Path& path) {
    sqlite3* connection = nullptr;
    sqlite3_open_v2(path.c_str(), &connection, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nullptr);
    return Connection(connection, sqlite3_close_v2);
  };
  const Connection reader = open(source);
  const Statement select = prepare(reader, "SELECT * FROM " + table);
  const int columns = sqlite3_column_count(select.get());
  std::vector<std::int64_t> values;
  while (sqlite3_step(select.get()) == SQLITE_ROW) {
    for (int i = 0; i < columns; ++i) values.push_back(sqlite3_column_int64(select.get(), i));
  }

  const Connection writer = open(target);
  const auto run = [&](const char* sql) { sqlite3_exec(writer.get(), sql, nullptr, nullptr, nullptr); };
  run("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 8000; BEGIN");
  std::string marks = "?";
  for (int i = 1; i < columns; ++i) marks += ", ?";
  const Statement insert = prepare(writer, "INSERT INTO " + table + " VALUES (" + marks + ")");
  const Time start = now();
  for (auto value = values.begin(); value != values.end();) {
    for (int i = 1; i <= columns; ++i) sqlite3_bind_int64(insert.get(), i, *value++);
    if (sqlite3_step(insert.get()) != SQLITE_DONE) throw Error(sqlite3_errmsg(writer.get()));
    sqlite3_reset(insert.get());
    if (++rows % 16384 == 0) run("COMMIT; BEGIN");
  }
  run("COMMIT");
  return static_cast<double>(now() - start) / 1e9;
}

}  // namespace

int main(int count, char** words) {
  const bool is_training = count > 1 && std::string_view(words[1]) == "training";
  const ScratchFolder folder(".");
  const double writer = seconds_to_write(folder.path() / "writer.db", is_training);
  create_database(folder.path() / "bare.db", std::nullopt, 0);
  std::size_t rows = 0;
  double bare = 0;
  for (const char* table :
       {"CUPTI_ACTIVITY_KIND_MEMORY", "FrameworkBlock", "Launch", "Timeline", "SiteTimeline", "SiteProgress"})
    bare += seconds_to_insert(folder.path() / "writer.db", folder.path() / "bare.db", table, rows);
  std::printf("{\"writer\": %.0f, \"bare\": %.0f}\n", static_cast<double>(rows) / writer,
              static_cast<double>(rows) / bare);
  return rows > (is_training ? 2 * rounds : rounds) ? 0 : 1;
}
