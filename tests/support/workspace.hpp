// Runs the installed product in a folder of its own, on the fake driver or, with MEMTALLY_TEST_ON_GPU, on the
// real one.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <map>
#include <nlohmann/json.hpp>
#include <ostream>
#include <string>
#include <utility>
#include <vector>

#include "schema/store/recovery.hpp"
#include "tests/support/catch.hpp"

using Json = nlohmann::json;
using Words = std::vector<std::string>;
using Environment = std::map<std::string, std::string>;
using memtally::Path;

inline constexpr std::uint64_t kib = 1024;
inline constexpr std::uint64_t mib = 1024 * kib;

bool on_gpu();
/// With MEMTALLY_TEST_CAPTURE=direct, Workspace records by direct capture unless a test asks for CUPTI.
bool captures_directly();
/// A file of the test kit.
std::string kit(const std::string& name);
inline std::string memtally_path() { return kit("prefix/bin/memtally"); }
inline std::string library_path() { return kit("prefix/lib/libmemtally.so"); }

Words operator+(Words first, const Words& second);
inline Words scenario(const Words& arguments) { return Words{kit("bin/scenarios")} + arguments; }
inline Words script(const std::string& name, const Words& arguments = {}) {
  return Words{"python3", kit("scripts/" + name)} + arguments;
}
/// Lets a script import the fake torch and cupy, unless it runs on a GPU.
inline Environment with_frameworks(Environment variables = {}) {
  if (!on_gpu()) variables["PYTHONPATH"] += ":" + kit("fake/site-packages");
  return variables;
}

/// Keeps a run from capturing directly, also where CUPTI fails.
inline Environment with_cupti_capture(Environment variables = {}) {
  variables["MEMTALLY_CAPTURE"] = "cupti";
  return variables;
}
/// The MiB that memtally takes with each context.
inline int own_mib() { return captures_directly() ? 0 : 12; }

struct Outcome {
  int status = -1;  ///< 128+N after signal N.
  std::string out;
  std::string err;

  /// The line that the program marked with this label, or another number that it printed so.
  [[nodiscard]] int marked_line(const std::string& label) const;
  [[nodiscard]] long error_lines() const;
};

/// A program that is running, in a process group of its own. The group is killed if the test leaves it
/// behind.
class Job {
 public:
  Job(pid_t pid, Path log) : pid_(pid), log_(std::move(log)) {}
  Job(Job&& other) noexcept
      : pid_(std::exchange(other.pid_, 0)), log_(std::move(other.log_)), ended_(other.ended_) {}
  Job& operator=(Job&&) = delete;
  ~Job();

  [[nodiscard]] pid_t pid() const { return pid_; }
  Outcome wait();

 private:
  pid_t pid_;
  Path log_;
  bool ended_ = false;
};

enum class Way { run, injection, preload };
inline constexpr std::initializer_list<Way> every_way{Way::run, Way::injection, Way::preload};
std::ostream& operator<<(std::ostream& stream, Way way);

struct Figures {
  std::uint64_t peak = 0;
  std::uint64_t total = 0;
  std::uint64_t count = 0;
  std::uint64_t live_at_end = 0;

  bool operator==(const Figures&) const = default;
};
Figures figures_of(const Json& usage);
std::ostream& operator<<(std::ostream& stream, const Figures& figures);

class Workspace {
 public:
  Workspace();
  ~Workspace();

  [[nodiscard]] Path path(const std::string& name = "") const { return scratch_.path() / "work" / name; }
  /// The names in a folder, sorted.
  [[nodiscard]] Words files(const std::string& folder = "") const;
  [[nodiscard]] std::string read(const std::string& name) const;
  void write(const std::string& name, const std::string& bytes) const;
  void wait_for(const std::string& name) const;
  static void wait_until(const std::function<bool()>& is_so);

  Job start(const Words& command, const Environment& variables = {});
  Outcome run(const Words& command, const Environment& variables = {}) {
    return start(command, variables).wait();
  }
  Outcome memtally(const Words& arguments, const Environment& variables = {});
  /// Records to app.db, unless the variables say otherwise.
  Job start_recording(const Words& command, Way way, Environment variables = {});
  Outcome record(const Words& command, Way way = Way::run, const Environment& variables = {});
  /// The same, for a program that must succeed and about which memtally must have nothing to say.
  Outcome record_cleanly(const Words& command, Way way = Way::run, const Environment& variables = {});

  /// The output of a command with --json, which must succeed in silence.
  Json json(const Words& arguments);
  Json report(const Words& arguments = {"app.db"}) { return json(Words{"report"} + arguments); }
  std::string text_report() { return memtally({"report", "app.db"}).out; }
  /// The report on app.db, which must be complete and hold one process, which is returned.
  Json only_process();
  /// The first GPU of that process.
  Json only_device() { return only_process().at("devices").at(0); }
  /// Rows as a SQLite browser would give them, with | between the columns.
  [[nodiscard]] Words sql(const std::string& query, const std::string& file = "app.db") const;

 private:
  memtally::ScratchFolder scratch_;
  int jobs_ = 0;
};

/// A connection of some other program's.
class Browser {
 public:
  explicit Browser(const Path& file);
  Words query(const std::string& sql);

 private:
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_;
};
