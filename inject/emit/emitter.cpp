#include "inject/emit/emitter.hpp"

#include "inject/host/log.hpp"
#include "schema/process.hpp"

namespace memtally {

TextId Names::id(std::string_view text) {
  if (text.empty()) return 0;
  const LookupTable::Key key{std::hash<std::string_view>()(text), text.size()};
  if (const auto known = ids_.find(key)) return static_cast<TextId>(*known);

  const std::scoped_lock lock(mutex_);
  if (const auto known = ids_.find(key)) return static_cast<TextId>(*known);
  event::Text piece{.id = ++last_id_};
  for (text = text.substr(0, longest); !text.empty(); text.remove_prefix(piece.length)) {
    piece.length = static_cast<std::uint32_t>(text.copy(piece.bytes.data(), piece.bytes.size()));
    if (!ring_.push(piece)) return 0;
  }
  ids_.set(key, piece.id);
  return piece.id;
}

void Names::note(const std::string& message) {
  log::detail(message);
  ring_.push(event::Notice{.time = now(), .message = id(message)});
}

void Names::note_gap(const std::string& message) {
  if (!ids_.find({std::hash<std::string_view>()(message), message.size()})) log::warn(message);
  ring_.push(event::Notice{.time = now(), .message = id(message), .is_gap = 1});
}

}  // namespace memtally
