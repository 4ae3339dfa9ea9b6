// An allocator that tests/toy_allocator/ adds with one file and one row must show in every output.
#include "tests/support/workspace.hpp"

namespace {

/// Installs the product with the toy's command, and with its library if asked. Returns the command's path.
std::string install_toy(const Workspace& here, bool with_adapter) {
  using std::filesystem::copy_options;
  std::filesystem::create_directories(here.path("toy/bin"));
  std::filesystem::copy(kit("prefix/lib"), here.path("toy/lib"), copy_options::recursive);
  std::filesystem::copy(kit("toy/memtally"), here.path("toy/bin"));
  if (with_adapter)
    std::filesystem::copy(kit("toy/libmemtally.so"), here.path("toy/lib"), copy_options::overwrite_existing);
  return here.path("toy/bin/memtally");
}

}  // namespace

TEST_CASE("an allocator that is added by the recipe shows in every output") {
  Workspace here;
  const std::string command = install_toy(here, true);
  const auto output_of = [&](const Words& arguments) {
    const Outcome outcome = here.run(Words{command} + arguments);
    INFO(outcome.err);
    REQUIRE(outcome.status == 0);
    return outcome.out;
  };
  output_of({"run", "-o", "app.db", "--", kit("bin/toy_program"), "toy"});

  const std::string text = output_of({"report", "app.db"});
  CHECK_THAT(text, contains("in use (Toy)") && contains("use_toy_blocks") &&
                       contains("allocated by the toy's cache"));
  CHECK_THAT(text, !contains("Warning"));

  const Json device =
      Json::parse(output_of({"report", "--json", "app.db"})).at("processes").at(0).at("devices").at(0);
  CHECK(device.at("in_use").at("pools") == Json::array({"Toy"}));
  CHECK(figures_of(device.at("in_use")) == Figures{5 * mib, 5 * mib, 2, 2 * mib});
  // Its row says that it caches, so its cache is no leftover of its own.
  const Json leftovers = Json::parse(output_of({"leaks", "--json", "app.db"})).at("live_at_end");
  REQUIRE(leftovers.size() == 1);
  CHECK(leftovers.at(0).at("layer") == "in_use");

  CHECK_THAT(output_of({"report", "--html", "-", "app.db"}),
             contains("use_toy_blocks") && contains("the toy's cache"));

  for (const std::string format : {"perfetto", "pprof", "folded", "csv"}) {
    INFO(format);
    output_of({"export", "--format", format, "-o", "export", "app.db"});
    const bool names_sites = format != "perfetto";
    CHECK_THAT(here.run({"gzip", "-dcf", "export"}).out,
               contains(names_sites ? "use_toy_blocks" : "in use on GPU 0"));
  }
  CHECK_THAT(output_of({"export", "--format", "csv", "-o", "-", "app.db"}), contains(",Toy,"));
}

TEST_CASE("an allocator that holds memory and shows no block gets the hint of its row") {
  Workspace here;
  const Outcome outcome = here.run({install_toy(here, false), "run", "--", kit("bin/toy_program"), "toy"});
  CHECK_THAT(outcome.err, contains("Warning: the toy is not hooked."));
}
