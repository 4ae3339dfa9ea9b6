// Which form of a call cuGetProcAddress gives, by the versions in CUDA's own header.
#include "inject/capture/direct/forms.hpp"

#include <map>
#include <regex>
#include <set>

#include "schema/base/file.hpp"
#include "tests/support/catch.hpp"

namespace {

/// Returns the first two groups of each match in a file.
std::set<std::pair<std::string, std::string>> groups_in(const memtally::Path& file,
                                                        const std::regex& pattern) {
  const std::string text = memtally::read_file(file, std::size_t{1} << 20U);
  std::set<std::pair<std::string, std::string>> found;
  for (std::sregex_iterator match(text.begin(), text.end(), pattern), end; match != end; ++match)
    found.emplace((*match)[1], (*match)[2]);
  return found;
}

}  // namespace

TEST_CASE("each form of a call that is followed is chosen from its own version of CUDA on") {
  std::map<std::string, std::set<int>> versions;
  for (const auto& [name, version] :
       groups_in(CUDA_HEADERS "/cudaTypedefs.h", std::regex(R"(\*PFN_(\w+)_v(\d+)\))")))
    versions[name].insert(std::stoi(version));
  std::set<std::string> followed{"cuInit", "cuGetProcAddress"};
  for (const auto& file : std::filesystem::directory_iterator(SOURCE_FOLDER "/inject/cuda/decoders")) {
    for (const auto& [name, rest] : groups_in(file, std::regex(R"("(cu[A-Z][A-Za-z0-9]+)([_"]))")))
      followed.insert(name);
  }
  REQUIRE(followed.size() > 100);
  REQUIRE(versions["cuCtxCreate"].size() >= 3);

  for (const std::string& name : followed) {
    std::vector<std::string> forms{name};
    while (forms.size() < versions[name].size())
      forms.push_back(name + "_v" + std::to_string(forms.size() + 1));
    const auto is_exported = [&](const std::string& symbol) {
      return std::ranges::count(forms, symbol) != 0;
    };
    std::size_t number = 0;
    for (const int version : versions[name]) {
      INFO(name << " " << version);
      CHECK(memtally::form_of(name, version, true, is_exported) == forms[number]);
      if (number != 0) CHECK(memtally::form_of(name, version - 1, false, is_exported) == forms[number - 1]);
      ++number;
    }
  }
}

TEST_CASE("the form for per-thread streams is chosen only where it is asked for") {
  const std::set<std::string> exported{"cuMemcpyHtoD", "cuMemcpyHtoD_v2", "cuMemcpyHtoD_v2_ptds",
                                       "cuGraphLaunch", "cuGraphLaunch_ptsz"};
  const auto is_exported = [&](const std::string& symbol) { return exported.contains(symbol); };
  CHECK(memtally::form_of("cuMemcpyHtoD", 12000, true, is_exported) == "cuMemcpyHtoD_v2_ptds");
  CHECK(memtally::form_of("cuMemcpyHtoD", 12000, false, is_exported) == "cuMemcpyHtoD_v2");
  CHECK(memtally::form_of("cuGraphLaunch", 12000, true, is_exported) == "cuGraphLaunch_ptsz");
}
