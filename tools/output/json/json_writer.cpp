#include "tools/output/json/json_writer.hpp"

#include <utility>

#include "tools/analysis/location.hpp"
#include "tools/output/text/growth_words.hpp"

namespace memtally {
namespace {

constexpr std::size_t indent_width = 2;
constexpr std::size_t bytes_in_a_piece = std::size_t{1} << 18U;
/// A program with more distinct frames than this has the text of the rest made anew each time.
constexpr std::size_t max_frame_texts = 20'000;

}  // namespace

JsonWriter& JsonWriter::key(std::string_view name) {
  value(name);
  buffer_ += ": ";
  follows_key_ = true;
  return *this;
}

void JsonWriter::value(const Json& json) {
  begin_value();
  buffer_ += indented(json);
}

void JsonWriter::members(const Json& object) {
  for (const auto& member : object.items()) key(member.key()).value(member.value());
}

void JsonWriter::stack(const Stack& frames) {
  auto& texts = frame_texts_[depth_];
  list(frames, [&](const Frame& frame) {
    begin_value();
    if (const auto known = texts.find(&frame); known != texts.end()) {
      buffer_ += known->second;
      return;
    }
    std::string text = indented(frame_json(frame));
    buffer_ += text;
    if (texts.size() < max_frame_texts) texts.emplace(&frame, std::move(text));
  });
}

void JsonWriter::finish() {
  buffer_ += '\n';
  sink_(buffer_);
  buffer_.clear();
}

void JsonWriter::open(char bracket) {
  begin_value();
  buffer_ += bracket;
  ++depth_;
  is_first_ = true;
}

void JsonWriter::close(char bracket) {
  --depth_;
  if (!is_first_) new_line();
  buffer_ += bracket;
  is_first_ = false;
}

void JsonWriter::begin_value() {
  if (buffer_.size() >= bytes_in_a_piece) {
    sink_(buffer_);
    buffer_.clear();
  }
  if (std::exchange(follows_key_, false) || depth_ == 0) return;
  if (!std::exchange(is_first_, false)) buffer_ += ',';
  new_line();
}

void JsonWriter::new_line() {
  buffer_ += '\n';
  buffer_.append(depth_ * indent_width, ' ');
}

/// Strings have their line ends escaped, so every one in the text is the start of a line to be indented.
std::string JsonWriter::indented(const Json& json) const {
  std::string text = json_text(json, indent_width);
  text.pop_back();
  if (!json.is_structured()) return text;
  std::string result;
  for (const char letter : text) {
    result += letter;
    if (letter == '\n') result.append(depth_ * indent_width, ' ');
  }
  return result;
}

void write_site_members(JsonWriter& out, Amount amount, const Stack& stack) {
  out.key("bytes").value(amount.bytes);
  out.key("count").value(amount.count);
  out.key("location").value(locate(stack).lines.front());
  out.key("stack").stack(stack);
}

void write_sites(JsonWriter& out, std::span<const Site> sites) {
  out.list(sites,
           [&](const Site& site) { out.object([&] { write_site_members(out, site.amount, site.stack); }); });
}

void write_growth_members(JsonWriter& out, const Finding& finding) {
  const Growth& growth = *finding.growth;
  const bool fills_gpu = finding.device != nullptr && finding.layer != Layer::imported;
  out.members({{"bytes_per_second", growth.bytes_per_second},
               {"count_per_second", growth.count_per_second},
               {"seconds_until_full", fills_gpu ? or_null(finding.device->seconds_until_full) : Json()},
               {"freed_at_end", growth.was_freed},
               {"estimated", growth.is_estimate},
               {"cause", cause_name(growth.kind)},
               {"since_ns", growth.since},
               {"bytes_per_step", or_null(growth.bytes_per_step)},
               {"since_step", or_null(growth.since_step)},
               {"until_step", or_null(growth.until_step)},
               {"holder", or_null(growth.holder)},
               {"holder_count", growth.holder_count != 0 ? Json(growth.holder_count) : Json()},
               {"verdict", growth_claim(growth)},
               {"advice", growth_cure(finding)}});
  write_site_members(out, growth.site.amount, growth.site.stack);
}

}  // namespace memtally
