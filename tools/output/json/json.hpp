// What all JSON outputs share.
#pragma once

#include <nlohmann/json.hpp>
#include <span>

#include "tools/analysis/summary.hpp"

namespace memtally {

using Json = nlohmann::ordered_json;

inline constexpr int json_format = 1;

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

inline Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

template <class Range, class Render>
Json list_of(const Range& items, Render render) {
  Json list = Json::array();
  for (const auto& item : items) list.push_back(render(item));
  return list;
}

template <class Entry>
std::span<const Entry> at_most(const std::vector<Entry>& entries, std::size_t top) {
  return std::span(entries).first(std::min(top, entries.size()));
}

template <class Entry, class Render>
Json first_of(const std::vector<Entry>& entries, std::size_t top, Render render) {
  return list_of(at_most(entries, top), render);
}

const char* name_of(Cause cause);
const char* name_of(Ended ended);
Json frame_json(const Frame& frame);
Json warnings_json(const JobSummary& job);
/// The result is ASCII only, so that no name can act on a terminal. Bytes that are not UTF-8 become U+FFFD.
std::string json_text(const Json& json, int indent = 2);

}  // namespace memtally
