#include "inject/session/lease.hpp"

#include <sstream>
#include <utility>

#include "schema/base/attach.hpp"
#include "schema/base/error.hpp"

namespace memtally {

std::map<std::string, std::string> Lease::variables() const {
  constexpr std::size_t longest_lease = 65536;
  std::map<std::string, std::string> variables;
  std::istringstream lines(read_file(path_, longest_lease));
  for (std::string name; std::getline(lines, name, '=');) std::getline(lines, variables[name], '\0');
  if (variables.empty()) throw Error("cannot read " + path_.string());
  return variables;
}

bool Lease::has_ended() {
  std::error_code gone;
  const auto renewal = std::filesystem::last_write_time(path_, gone);
  const auto time = std::chrono::steady_clock::now();
  if (std::exchange(last_renewal_, renewal) != renewal) seen_at_ = time;
  return gone || time - seen_at_ > lease_timeout;
}

}  // namespace memtally
