#include <fmt/format.h>
#include <unistd.h>

#include <regex>

#include "schema/base/settings.hpp"
#include "schema/base/text.hpp"
#include "tools/analysis/fit/scaling.hpp"
#include "tools/cli/commands/commands.hpp"
#include "tools/open/replays.hpp"
#include "tools/output/json/json_fit.hpp"
#include "tools/output/text/text_fit.hpp"

namespace memtally {
namespace {

std::array<std::uint64_t, 2> sizes_from(const std::string& text) {
  std::smatch found;
  constexpr std::size_t longest = 64;
  if (text.size() > longest ||
      !std::regex_match(text, found, std::regex(R"(\s*\[?\s*(\d{1,9})\s*[, ]\s*(\d{1,9})\s*\]?\s*)")))
    throw Error("--sizes takes two whole numbers, one for each recording, as in --sizes 2,4. It was given '" +
                text + "'");
  const std::array<std::uint64_t, 2> sizes{std::stoull(found[1]), std::stoull(found[2])};
  if (sizes[0] == sizes[1] || sizes[0] == 0 || sizes[1] == 0)
    throw Error("--sizes needs two different sizes, both above 0");
  return sizes;
}

JobSummary predicted_job(const Query& query, const FitOptions& options, std::optional<std::uint64_t> card) {
  const auto sizes = sizes_from(options.sizes.value_or(""));
  if (query.files.size() != sizes.size())
    throw Error(
        fmt::format("--sizes needs two recordings, one for each size, but got {}. A folder counts as one",
                    query.files.size()));
  if (!options.at && !card)
    throw Error("--sizes needs --at with the size to predict, or --card to find the largest size that fits");
  if (options.at == 0 || options.at > largest_predicted_size)
    throw Error("--at must be between 1 and " + grouped(largest_predicted_size));
  if (query.filter.pid)
    throw Error("--pid cannot choose a process in both recordings. Give the files of that process");
  SizedJob smaller{sizes[0], summarise(open_inputs({query.files[0]}), query.filter)};
  SizedJob larger{sizes[1], summarise(open_inputs({query.files[1]}), query.filter)};
  if (smaller.size > larger.size) std::swap(smaller, larger);
  add_predicted_fits(smaller, larger, options.at, card);
  return std::move(larger.job);
}

}  // namespace

std::uint64_t card_from(const std::string& option, const std::string& text) {
  const std::string size(trimmed(text));
  const std::uint64_t bytes = parse_size(size);
  if (bytes < mebibyte && size.find_first_not_of("0123456789.") == std::string::npos)
    throw Error(fmt::format("{0} {1} is ambiguous without a unit. Write {0} {1}GiB", option, size));
  if (size.ends_with("GB") || size.ends_with("gb")) {
    const std::string_view number = trimmed(std::string_view(size).substr(0, size.size() - 2));
    tell(fmt::format("{} is taken as {}. A card that is sold with {} GB has {}GiB", size, human_bytes(bytes),
                     number, number));
  }
  return bytes;
}

int fit_command(const Query& query, const FitOptions& options) {
  const auto card = options.card ? std::optional(card_from("--card", *options.card)) : std::nullopt;
  JobSummary job =
      options.sizes ? predicted_job(query, options, card) : summarise(open_inputs(query.files), query.filter);
  if (!options.sizes) add_fits(job, card);
  if (query.json) {
    write_fit_json(job, card, print_result);
  } else {
    print_result(render_fit(job, card, Style(STDOUT_FILENO)));
  }
  return 0;
}

}  // namespace memtally
