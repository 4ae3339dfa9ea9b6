#include "tools/output/html/document.hpp"

#include <fmt/format.h>

namespace memtally {

std::string Document::finish(Json data) {
  data["texts"] = std::move(table.texts);
  data["nodes"] = std::move(table.nodes);
  // Every < is escaped, so that no name can end the script element that holds the data.
  std::string elements = R"(<script type="application/json" id="data">)";
  for (const char letter : json_text(data, -1)) {
    if (letter == '<') {
      elements += "\\u003c";
    } else {
      elements += letter;
    }
  }
  elements += "</script>";
  for (std::size_t i = 0; i < rows.size(); ++i)
    elements += fmt::format("\n<script type=\"text/plain\" id=\"rows-{}\">{}</script>", i, rows[i]);
  constexpr std::string_view marker = "%DATA%";
  std::string page = page_template();
  return page.replace(page.find(marker), marker.size(), elements);
}

}  // namespace memtally
