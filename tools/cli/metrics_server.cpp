#include "tools/cli/metrics_server.hpp"

#include <httplib.h>

#include "schema/base/error.hpp"
#include "schema/base/text.hpp"
#include "tools/open/terminal.hpp"
#include "tools/output/metrics/prometheus.hpp"

namespace memtally {
namespace {

/// Keeps an answer for nine times as long as it took to make.
class RestingRenderer {
 public:
  explicit RestingRenderer(const std::function<std::string()>& render) : render_(render) {}

  std::string text() {
    constexpr int rest_factor = 9;
    const std::scoped_lock lock(mutex_);
    const auto start = Clock::now();
    if (start < fresh_until_) return text_;
    text_ = render_();
    fresh_until_ = Clock::now() + (Clock::now() - start) * rest_factor;
    return text_;
  }

 private:
  using Clock = std::chrono::steady_clock;

  const std::function<std::string()>& render_;
  std::mutex mutex_;
  std::string text_;
  Clock::time_point fresh_until_;
};

}  // namespace

ListenAddress parse_listen_address(const std::string& text) {
  constexpr std::int64_t highest_port = 65535;
  const std::string whole(trimmed(text));
  const std::size_t colon = whole.rfind(':');
  std::string host = colon != std::string::npos ? whole.substr(0, colon) : "";
  const auto port = parse_count(whole.substr(colon != std::string::npos ? colon + 1 : 0));
  const bool is_in_brackets = host.starts_with('[') && host.ends_with(']');
  if (!port || *port > highest_port || host.find_first_of(is_in_brackets ? "/" : ":/[]") != std::string::npos)
    throw Error("--listen: '" + text +
                "' is no port or address. Write it as in 9400, 0.0.0.0:9400 or [::1]:9400");
  if (is_in_brackets) host = host.substr(1, host.size() - 2);
  return {host.empty() ? "127.0.0.1" : host, static_cast<int>(*port)};
}

void serve_metrics(const ListenAddress& address, const std::function<std::string()>& render) {
  RestingRenderer renderer(render);
  httplib::Server server;
  server.set_payload_max_length(0);
  // The library's default lets a second server take the same port, and each would get some of the scrapes.
  server.set_socket_options([](int socket) {
    const int yes = 1;
    ::setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  });
  server.Get("/metrics", [&](const httplib::Request& /*request*/, httplib::Response& response) {
    response.set_content(renderer.text(), prometheus_content_type);
  });

  const std::string host =
      address.host.find(':') != std::string::npos ? "[" + address.host + "]" : address.host;
  errno = 0;
  const int port = address.port == 0                                 ? server.bind_to_any_port(address.host)
                   : server.bind_to_port(address.host, address.port) ? address.port
                                                                     : -1;
  if (port < 0) {
    const std::string problem = "cannot listen on " + host + ":" + std::to_string(address.port);
    if (errno == EADDRINUSE || errno == EACCES) throw_errno(problem);
    throw Error(problem + ": that is no address of this machine");
  }
  tell("serving http://" + host + ":" + std::to_string(port) + "/metrics");
  if (!server.listen_after_bind()) throw_errno("the server has stopped");
}

}  // namespace memtally
