#include "schema/base/process.hpp"

#include <sys/random.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <ctime>
#include <sstream>

#include "schema/base/launcher.hpp"
#include "schema/base/secrets.hpp"
#include "schema/base/text.hpp"

namespace memtally {
namespace {

std::atomic<const std::map<std::string, std::string>*> overridden_variables{nullptr};

constexpr std::uint64_t millisecond = 1'000'000;
constexpr std::uint64_t second = 1'000'000'000;
constexpr std::size_t longest_command = 16384;

std::uint64_t read_clock(clockid_t clock) {
  timespec time{};
  ::clock_gettime(clock, &time);
  return static_cast<std::uint64_t>(time.tv_sec) * second + static_cast<std::uint64_t>(time.tv_nsec);
}

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

/// Returns when a living process started, in clock ticks since boot.
std::optional<std::int64_t> start_ticks(const std::string& process) {
  // The second field is the program's name, which may hold anything.
  const std::string stat = read_file("/proc/" + process + "/stat", 4096);
  const auto name_end = stat.rfind(") ");
  if (name_end == std::string::npos) return std::nullopt;
  const auto fields = split(stat.substr(name_end + 2), ' ');
  constexpr std::size_t start_field = 19;
  if (fields.size() <= start_field || fields[0] == "Z") return std::nullopt;
  return parse_count(fields[start_field]);
}

/// Returns the nanoseconds since this process started, or 0 if the kernel does not say.
std::uint64_t process_age() {
  const auto ticks = static_cast<std::uint64_t>(start_ticks("self").value_or(0));
  const std::uint64_t start = ticks * (second / static_cast<std::uint64_t>(::sysconf(_SC_CLK_TCK)));
  const std::uint64_t uptime = read_clock(CLOCK_BOOTTIME);
  return start == 0 || start > uptime ? 0 : uptime - start;
}

std::string random_id() {
  std::array<std::uint64_t, 2> words{now(), static_cast<std::uint64_t>(::getpid())};
  // Should the kernel refuse, time and pid are unique enough.
  [[maybe_unused]] const ssize_t filled = ::getrandom(words.data(), sizeof words, GRND_NONBLOCK);
  return hexadecimal({reinterpret_cast<const char*>(words.data()), sizeof words});
}

}  // namespace

Time now() {
  static const std::uint64_t offset = read_clock(CLOCK_REALTIME) - read_clock(CLOCK_MONOTONIC);
  return offset + read_clock(CLOCK_MONOTONIC);
}

ProcessIdentity identify_this_process() {
  const auto arguments = mask_secrets(split(read_file("/proc/self/cmdline", longest_command), '\0'));
  const JobPlace place = place_in_job();
  now();  // The first reading is slow, and would fall between the next two.
  const std::uint64_t age = process_age();
  const Time time = now();
  return {.recording_id = random_id(),
          .pid = ::getpid(),
          .host = host_name(),
          .rank = place.rank,
          .program = program_name(arguments),
          .command = shell_quoted(arguments),
          // This is rounded to milliseconds, so that processes that started in the same clock tick get the
          // same time.
          .start = (time - age) / millisecond * millisecond,
          .recording_start = time,
          .world_size = place.world_size,
          .local_world_size = place.local_world_size};
}

Path own_executable() {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/exe", ignored);
}

std::string host_name() {
  std::array<char, 256> name{};
  return ::gethostname(name.data(), name.size() - 1) == 0 ? name.data() : "unknown";
}

std::string boot_id() {
  constexpr std::size_t uuid_length = 36;
  const std::string id = read_file("/proc/sys/kernel/random/boot_id", uuid_length);
  return id.empty() ? host_name().substr(0, uuid_length) : id;
}

std::string process_start_ticks(std::int64_t pid) {
  const auto ticks = start_ticks(std::to_string(pid));
  return ticks ? std::to_string(*ticks) : "";
}

std::string pid_namespace() {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/ns/pid", ignored);
}

std::string shell_quoted(const std::vector<std::string>& arguments) {
  constexpr const char* plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=/.,:@%";
  std::string command;
  for (const std::string& argument : arguments) {
    if (!command.empty()) command += ' ';
    if (!argument.empty() && argument.find_first_not_of(plain) == std::string::npos) {
      command += argument;
      continue;
    }
    command += '\'';
    for (const char letter : argument) command += letter == '\'' ? "'\\''" : std::string(1, letter);
    command += '\'';
  }
  return command;
}

std::string program_name(const std::vector<std::string>& arguments) {
  if (arguments.empty()) return "unknown";
  std::string name = Path(arguments.front()).filename();
  if (!name.starts_with("python")) return name;
  for (std::size_t i = 1; i < arguments.size() && arguments[i] != "-c"; ++i) {
    if (arguments[i - 1] == "-m") return arguments[i];
    if (arguments[i].ends_with(".py")) return Path(arguments[i]).filename();
  }
  return name;
}

void override_environment(std::map<std::string, std::string> variables) {
  overridden_variables = new std::map(std::move(variables));
}

std::string environment(const char* name) {
  if (const auto* variables = overridden_variables.load(); variables != nullptr && variables->contains(name))
    return variables->at(name);
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace memtally
