#include "inject/emit/emitter.hpp"

#include "inject/host/log.hpp"
#include "schema/base/process.hpp"

namespace memtally {
namespace {

/// Strings with the same length and 64-bit hash are taken to be equal, so that the table need not keep them.
LookupTable::Key string_key(std::string_view text) {
  return {std::hash<std::string_view>()(text), text.size()};
}

}  // namespace

TextId Emitter::intern(std::string_view text) {
  if (text.empty()) return 0;
  const LookupTable::Key key = string_key(text);
  if (const auto known = string_ids_.find(key)) return static_cast<TextId>(*known);

  const std::scoped_lock lock(mutex_);
  if (const auto known = string_ids_.find(key)) return static_cast<TextId>(*known);
  event::Text piece{.id = ++last_string_id_};
  for (text = text.substr(0, longest_string); !text.empty(); text.remove_prefix(piece.length)) {
    piece.length = static_cast<std::uint32_t>(text.copy(piece.bytes.data(), piece.bytes.size()));
    if (!push(piece)) return 0;
  }
  string_ids_.set(key, piece.id);
  return piece.id;
}

void Emitter::add_notice(const std::string& message) {
  log::detail(message);
  push(event::Notice{.time = now(), .message = intern(message)});
}

void Emitter::add_gap(const std::string& message) {
  // A message that is interned already has been printed before.
  if (!string_ids_.find(string_key(message))) log::warn(message);
  push(event::Notice{.time = now(), .message = intern(message), .is_gap = 1});
}

void Emitter::stop(const std::string& reason) noexcept {
  if (stopped_.exchange(true)) return;
  try {
    add_gap("recording stopped early: " + reason);
  } catch (const std::exception&) {
    count_lost_event();
  }
}

}  // namespace memtally
