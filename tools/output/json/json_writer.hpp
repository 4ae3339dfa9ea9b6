#pragma once

#include <string_view>
#include <unordered_map>

#include "tools/analysis/leaks.hpp"
#include "tools/output/json/json.hpp"
#include "tools/output/text_sink.hpp"

namespace memtally {

/// Writes a document piece by piece, exactly as json_text() would write it whole, so that its memory does not
/// grow with its length.
class JsonWriter {
 public:
  explicit JsonWriter(TextSink sink) : sink_(std::move(sink)) {}

  /// Within an object, names the value that is written next.
  JsonWriter& key(std::string_view name);
  void value(const Json& json);
  /// Writes all the members of `object` into the object that is open.
  void members(const Json& object);
  /// The frames must outlive the writer, which keeps the text of each by its address.
  void stack(const Stack& frames);

  template <class WriteMembers>
  void object(WriteMembers write_members) {
    open('{');
    write_members();
    close('}');
  }

  /// `write` is called with each item, and writes one value.
  template <class Range, class Write>
  void list(const Range& items, Write write) {
    open('[');
    for (const auto& item : items) write(item);
    close(']');
  }

  /// Ends the document, and hands on what is left of it.
  void finish();

 private:
  void open(char bracket);
  void close(char bracket);
  void begin_value();
  void new_line();
  [[nodiscard]] std::string indented(const Json& json) const;

  TextSink sink_;
  std::string buffer_;
  std::size_t depth_ = 0;
  bool is_first_ = true;  ///< Nothing has been written yet in the innermost open list or object.
  bool follows_key_ = false;
  /// The outer key is the depth of indentation.
  std::unordered_map<std::size_t, std::unordered_map<const Frame*, std::string>> frame_texts_;
};

/// Writes the members that every kind of site ends with.
void write_site_members(JsonWriter& out, Amount amount, const Stack& stack);
void write_growth_members(JsonWriter& out, const Finding& finding);
void write_sites(JsonWriter& out, std::span<const Site> sites);

}  // namespace memtally
