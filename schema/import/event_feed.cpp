#include "schema/import/event_feed.hpp"

#include "sql/foreign.hpp"

namespace memtally {

EventFeed::EventFeed(Database& target) : target_(target), writer_(target, ring_) {
  target.run_script("PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF");
}

TextId EventFeed::text(const std::string& value) {
  if (value.empty()) return 0;
  const auto [entry, is_new] = texts_.try_emplace(value, texts_.size() + 1);
  event::Text piece{.id = entry->second};
  for (std::size_t at = 0; is_new && at < value.size(); at += piece.length) {
    piece.length = static_cast<std::uint32_t>(value.copy(piece.bytes.data(), piece.bytes.size(), at));
    send(piece);
  }
  return entry->second;
}

void EventFeed::finish(Time end, const std::string& limits, bool is_gap) {
  writer_.finish({.exited = true, .time = end});
  target_.run_script(sql::forget_what_was_not_told);
  store_notice(target_, limits, is_gap);
}

}  // namespace memtally
