#include "tools/open/suppressions_file.hpp"

#include <iconv.h>

#include <fstream>
#include <iterator>
#include <memory>

#include "schema/base/error.hpp"

namespace memtally {
namespace {

std::string utf8_from_utf16(std::string bytes, const Path& file) {
  iconv_t converter = ::iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<std::intptr_t>(converter) == -1)
    throw Error(file.string() + " is UTF-16, which this system cannot convert. Save it as UTF-8");
  const std::unique_ptr<void, int (*)(iconv_t)> closer(converter, ::iconv_close);
  // Two bytes become three at most.
  std::string text(2 * bytes.size(), '\0');
  char* from = bytes.data();
  char* to = text.data();
  std::size_t unread = bytes.size();
  std::size_t room = text.size();
  ::iconv(converter, &from, &unread, &to, &room);
  if (unread != 0) throw Error(file.string() + " is not valid UTF-16. Save it as UTF-8");
  text.resize(text.size() - room);
  return text;
}

}  // namespace

std::vector<Suppression> read_suppressions(const Path& file) {
  std::ifstream stream(file);
  if (!stream) throw_errno("cannot read " + file.string());
  if (std::filesystem::is_directory(file))
    throw Error(file.string() + " is a folder, not a file of suppressions");
  std::string text(std::istreambuf_iterator<char>(stream), {});
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) text = utf8_from_utf16(text, file);
  return parse_suppressions(text, file.string());
}

}  // namespace memtally
