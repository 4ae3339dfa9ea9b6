#include "tools/output/text/text_roles.hpp"

#include <fmt/ranges.h>

#include "schema/base/text.hpp"
#include "tools/analysis/roles/modules.hpp"

namespace memtally {
namespace {

/// Returns phrases such as "4.2 GiB weights", the largest first, for the roles that have at least `least`
/// bytes.
std::vector<std::string> role_phrases(const BytesByRole& bytes, std::uint64_t least) {
  std::vector<std::size_t> roles;
  for (std::size_t role = 0; role < bytes.size(); ++role) {
    if (bytes[role] >= std::max<std::uint64_t>(least, 1)) roles.push_back(role);
  }
  std::ranges::stable_sort(roles, std::greater(), [&](std::size_t role) { return bytes[role]; });
  std::vector<std::string> phrases;
  phrases.reserve(roles.size());
  for (const std::size_t role : roles)
    phrases.push_back(fmt::format("{} {}", human_bytes(bytes[role]), role_names[role]));
  return phrases;
}

}  // namespace

void add_role_shares(Page& page, const DeviceSummary& device) {
  if (!device.roles || !device.in_use) return;
  constexpr std::size_t roles_per_line = 4;
  const std::uint64_t peak = device.in_use->peak_bytes;
  page.line("\n{}", page.style.strong(fmt::format("What the peak of {} in use on GPU {} is for",
                                                  human_bytes(peak), device.record.id)));
  // A role below a thousandth of the peak would not show in its rounded figure.
  const std::vector<std::string> phrases = role_phrases(device.roles->bytes, peak / 1000);
  for (std::size_t i = 0; i < phrases.size(); i += roles_per_line)
    page.line("  {}",
              fmt::join(std::span(phrases).subspan(i, std::min(roles_per_line, phrases.size() - i)), "    "));

  const std::vector<const ModuleShare*> modules = telling_modules(device.roles->modules);
  if (modules.empty() || page.top == 0) return;
  page.line("  {}", page.style.faint("By module:"));
  for (const ModuleShare* module : page.first_of(modules)) {
    // The layers of a Sequential have bare numbers for names.
    const ModuleShare& largest = device.roles->modules.front();
    const bool is_numbered = module->name.find_first_of("0123456789") == 0;
    page.line("  {:>10}  {} {}", human_bytes(module->bytes),
              printable((is_numbered ? largest.name + "." : "") + module->name),
              page.style.faint(
                  fmt::format("({})", fmt::join(role_phrases(module->roles, module->bytes / 5), ", "))));
  }
  page.note_omitted(modules.size(), "module");
}

}  // namespace memtally
