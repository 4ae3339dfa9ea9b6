#pragma once

#include <functional>
#include <string>

namespace memtally {

struct ListenAddress {
  std::string host;
  int port = 0;  ///< With 0, the system chooses one.
};

/// Reads 9400, :9400, 0.0.0.0:9400 or [::1]:9400. Without a host, it is localhost. Throws on anything else.
ListenAddress parse_listen_address(const std::string& text);

/// Answers GET /metrics until the command is ended by a signal. Calls of `render` never overlap, and however
/// many scrapes come, they take at most a tenth of one core.
void serve_metrics(const ListenAddress& address, const std::function<std::string()>& render);

}  // namespace memtally
