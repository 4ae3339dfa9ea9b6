#include "tests/support/workspace.hpp"

#include <fcntl.h>
#include <linux/capability.h>
#include <sqlite3.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <fstream>
#include <sstream>
#include <thread>

#include "schema/base/process.hpp"

namespace fs = std::filesystem;

namespace {

std::string slurp(const Path& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return bytes.str();
}

[[noreturn]] void become(Words command, const Environment& variables, const Path& folder, const Path& log) {
  setpgid(0, 0);
  // So that permissions hold for root too.
  for (const int power : {CAP_DAC_OVERRIDE, CAP_DAC_READ_SEARCH}) prctl(PR_CAPBSET_DROP, power);
  for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGPIPE}) std::signal(signal, SIG_DFL);
  dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  dup2(open(memtally::with_suffix(log, ".out").c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600), STDOUT_FILENO);
  dup2(open(memtally::with_suffix(log, ".err").c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600), STDERR_FILENO);
  const std::string sanitizer = memtally::environment("MEMTALLY_TEST_SANITIZER");
  const std::string sanitizer_options = memtally::environment("MEMTALLY_TEST_SANITIZER_OPTIONS");
  if (!on_gpu()) {
    const std::string search_path = memtally::environment("PATH");
    clearenv();
    setenv("PATH", search_path.c_str(), 1);
    setenv("LD_LIBRARY_PATH", (kit("fake/driver") + ":" + kit("fake/nvml")).c_str(), 1);
    setenv("CUDA_HOME", kit("fake/toolkit").c_str(), 1);
  }
  for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
  // An instrumented library needs the sanitizer's runtime in its process from the start. That is slow to
  // start, so the commands that only read go without.
  if (!sanitizer.empty() && (command.front() != memtally_path() || std::ranges::count(command, "run") != 0)) {
    setenv("LD_PRELOAD", (sanitizer + ":" + memtally::environment("LD_PRELOAD")).c_str(), 1);
    for (const char* name : {"ASAN_OPTIONS", "UBSAN_OPTIONS"}) setenv(name, sanitizer_options.c_str(), 1);
  }
  std::vector<char*> words;
  for (std::string& word : command) words.push_back(word.data());
  words.push_back(nullptr);
  if (chdir(folder.c_str()) == 0) execvp(words.front(), words.data());
  _exit(127);
}

}  // namespace

bool on_gpu() { return !memtally::environment("MEMTALLY_TEST_ON_GPU").empty(); }

bool captures_directly() { return memtally::environment("MEMTALLY_TEST_CAPTURE") == "direct"; }

std::string kit(const std::string& name) {
  return fs::read_symlink("/proc/self/exe").parent_path().parent_path() / name;
}

Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

int Outcome::marked_line(const std::string& label) const {
  const std::size_t at = ("\n" + out).find("\n" + label + " ");
  REQUIRE(at != std::string::npos);
  return std::stoi(out.substr(at + label.size()));
}

long Outcome::error_lines() const { return std::ranges::count(err, '\n'); }

Job::~Job() {
  if (pid_ == 0) return;
  kill(-pid_, SIGKILL);
  if (!ended_) waitpid(pid_, nullptr, 0);
}

Outcome Job::wait() {
  int status = 0;
  waitpid(pid_, &status, 0);
  ended_ = true;
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
          slurp(memtally::with_suffix(log_, ".out")), slurp(memtally::with_suffix(log_, ".err"))};
}

std::ostream& operator<<(std::ostream& stream, Way way) {
  return stream << std::array{"memtally run", "CUDA_INJECTION64_PATH", "LD_PRELOAD"}.at(
             static_cast<std::size_t>(way));
}

Figures figures_of(const Json& usage) {
  return {usage.at("peak_bytes"), usage.at("total_bytes"), usage.at("count"), usage.at("live_at_end_bytes")};
}

std::ostream& operator<<(std::ostream& stream, const Figures& figures) {
  return stream << "peak " << figures.peak << ", total " << figures.total << ", count " << figures.count
                << ", live " << figures.live_at_end;
}

Workspace::Workspace() { fs::create_directory(path()); }

Workspace::~Workspace() {
  // A test may have made folders read-only.
  std::error_code error;
  for (fs::recursive_directory_iterator entry(scratch_.path(), error), end; entry != end;
       entry.increment(error)) {
    if (!entry->is_symlink(error))
      fs::permissions(*entry, fs::perms::owner_all, fs::perm_options::add, error);
  }
}

Words Workspace::files(const std::string& folder) const {
  Words names;
  for (const auto& entry : fs::directory_iterator(path(folder))) names.push_back(entry.path().filename());
  std::ranges::sort(names);
  return names;
}

std::string Workspace::read(const std::string& name) const { return slurp(path(name)); }

void Workspace::write(const std::string& name, const std::string& bytes) const {
  // A ring is read-only.
  std::error_code ignored;
  fs::permissions(path(name), fs::perms::owner_write, fs::perm_options::add, ignored);
  std::ofstream(path(name), std::ios::binary) << bytes;
}

void Workspace::wait_for(const std::string& name) const {
  INFO(name);
  wait_until([&] { return fs::exists(path(name)); });
}

void Workspace::wait_until(const std::function<bool()>& is_so) {
  for (int tries = 0; !is_so(); ++tries) {
    if (tries == 60000) FAIL("it never came to pass");
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

Job Workspace::start(const Words& command, const Environment& variables) {
  const Path log = scratch_.path() / std::to_string(++jobs_);
  const pid_t pid = fork();
  if (pid == 0) become(command, variables, path(), log);
  REQUIRE(pid > 0);
  setpgid(pid, pid);
  return {pid, log};
}

Outcome Workspace::memtally(const Words& arguments, const Environment& variables) {
  return run(Words{memtally_path()} + arguments, variables);
}

Job Workspace::start_recording(const Words& command, Way way, Environment variables) {
  variables.try_emplace("MEMTALLY_OUTPUT", "app.db");
  if (captures_directly()) {
    variables.try_emplace("MEMTALLY_CAPTURE", "direct");
    // The driver's injection comes too late for direct capture.
    if (way == Way::injection) way = Way::preload;
  }
  if (way == Way::run) return start(Words{memtally_path(), "run", "--quiet", "--"} + command, variables);
  variables.try_emplace(way == Way::injection ? "CUDA_INJECTION64_PATH" : "LD_PRELOAD", library_path());
  return start(command, variables);
}

Outcome Workspace::record(const Words& command, Way way, const Environment& variables) {
  return start_recording(command, way, variables).wait();
}

Outcome Workspace::record_cleanly(const Words& command, Way way, const Environment& variables) {
  Outcome outcome = record(command, way, variables);
  INFO(way << ": " << outcome.err);
  REQUIRE(outcome.status == 0);
  CHECK_THAT(outcome.err, !contains("memtally"));
  return outcome;
}

Json Workspace::json(const Words& arguments) {
  const Outcome outcome = memtally(arguments + Words{"--json"});
  INFO(outcome.err);
  REQUIRE(outcome.err.empty());
  REQUIRE(outcome.status == 0);
  return Json::parse(outcome.out);
}

Json Workspace::only_process() {
  const Json job = report();
  INFO(job.at("warnings"));
  CHECK(job.at("complete") == true);
  REQUIRE(job.at("processes").size() == 1);
  return job.at("processes").at(0);
}

Words Workspace::sql(const std::string& query, const std::string& file) const {
  return Browser(path(file)).query(query);
}

Browser::Browser(const Path& file) : connection_(nullptr, sqlite3_close) {
  sqlite3* connection = nullptr;
  const int result = sqlite3_open_v2(file.c_str(), &connection, SQLITE_OPEN_READWRITE, nullptr);
  connection_.reset(connection);
  REQUIRE(result == SQLITE_OK);
  sqlite3_busy_timeout(connection, 10000);
}

Words Browser::query(const std::string& sql) {
  Words rows;
  const auto add_row = [](void* data, int count, char** values, char** /*names*/) {
    std::string& row = static_cast<Words*>(data)->emplace_back();
    for (int i = 0; i < count; ++i)
      row.append(i > 0 ? "|" : "").append(values[i] != nullptr ? values[i] : "NULL");
    return 0;
  };
  const int result = sqlite3_exec(connection_.get(), sql.c_str(), add_row, &rows, nullptr);
  INFO(sql << ": " << sqlite3_errmsg(connection_.get()));
  REQUIRE(result == SQLITE_OK);
  return rows;
}
