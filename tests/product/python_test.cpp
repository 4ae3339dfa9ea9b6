// Python's frames, on whichever python3 is first on the PATH.
#include <algorithm>

#include "tests/support/workspace.hpp"

TEST_CASE("stacks are those of Python's traceback", "[both]") {
  Workspace here;
  const Json expected = Json::parse(here.record_cleanly(script("stacks.py"), Way::injection).out);
  CHECK(here.report({"--top", "0", "app.db"})["warnings"].empty());
  Json recorded;
  for (const std::string& row : here.sql(
           "SELECT json_array(m.bytes || '', f.function, f.file, f.line) FROM CUPTI_ACTIVITY_KIND_MEMORY m "
           "JOIN frames f ON f.stack = m.allocStack AND f.module = '[python]' ORDER BY m.bytes, f.depth")) {
    const Json cells = Json::parse(row);
    recorded[cells[0].get<std::string>()].push_back({cells[1], cells[2], cells[3]});
  }
  CHECK(expected.size() > 1000);
  for (const auto& entry : expected.items()) REQUIRE(recorded[entry.key()] == entry.value());

  // The C library's qsort stands between the Python code that calls it and the code that it calls.
  const Words order = here.sql(
      "SELECT iif(module = '[python]', function, 'libc') FROM frames WHERE (module = '[python]' OR module "
      "LIKE '%/libc.so%')"
      " AND stack = (SELECT max(stack) FROM frames WHERE function = 'through_native_code') ORDER BY depth");
  Words steps;
  std::ranges::unique_copy(order, std::back_inserter(steps));
  steps.resize(5);
  CHECK(steps == Words{"take", "<lambda>", "libc", "through_native_code", "everything"});
}

TEST_CASE("Python may shut down while daemon threads allocate") {
  for (int round = 0; round < 3; ++round) {
    Workspace here;
    here.record_cleanly(script("daemons.py"));
    CHECK(here.only_device()["allocated"]["count"] >= 4);
  }
}

TEST_CASE("a free-threaded Python gets native stacks and a notice", "[free-threaded]") {
  Workspace here;
  const Json expected = Json::parse(here.record_cleanly(script("stacks.py")).out);
  const Json job = here.report();
  CHECK(job["complete"] == true);
  CHECK_THAT(job["warnings"].dump(), contains("no Python frames") && contains("free-threaded"));
  const Json& allocated = job["processes"][0]["devices"][0]["allocated"];
  CHECK(allocated["count"] == expected.size());
  CHECK_THAT(allocated["peak_sites"][0]["stack"].dump(), contains("ffi_call") && !contains("[python]"));
}

namespace {

/// Returns the MiB of each entry of a list at the in-use peak, by its name or role. Empty ones are left out.
Json mib_by(const Json& list, const char* key) {
  Json sizes = Json::object();
  for (const Json& entry : list) {
    if (entry["bytes"] != 0) sizes[entry[key].get<std::string>()] = entry["bytes"].get<std::uint64_t>() / mib;
  }
  return sizes;
}

Json in_use_of_model(Workspace& here, const std::string& function) {
  here.record_cleanly(script("models.py", {function}), Way::run, with_frameworks());
  return here.only_device().at("in_use");
}

}  // namespace

TEST_CASE("modules are named by their paths and hold their weights and results", "[both]") {
  Workspace here;
  const Json in_use = in_use_of_model(here, "nested");
  CHECK(mib_by(in_use["modules"], "name") ==
        Json{{"Stack", 144}, {"embed", 36}, {"body", 90}, {"body.0", 42}, {"body.<b>\x1b[31m", 48}});
  Json roles = mib_by(in_use["roles"], "role");
  CHECK(roles["weights"] == 42);
  CHECK(roles["inputs"] == 20);
  CHECK(roles["activations"] == 84 + 18);
  CHECK(in_use["roles"][3]["key_value_cache_bytes"] == 18 * mib);
  CHECK(roles["other"] == 22 + 10);
  CHECK_THAT(here.text_report(),
             contains("18.0 MiB key-value cache") && contains("body.<b>") && !contains("\x1b"));
  CHECK(
      here.sql("SELECT count(*), max(gradEnabled), min(paddingBytes) FROM FrameworkBlock WHERE label <> 0") ==
      Words{"5|0|0"});
  CHECK(here.sql("SELECT min(gradEnabled) FROM FrameworkBlock WHERE bytes = 12 << 20") == Words{"1"});

  here.record_cleanly(scenario({"acts"}), Way::run, {{"MEMTALLY_OUTPUT", "other.db"}});
  REQUIRE(here.memtally({"merge", "-o", "merged.db", "other.db", "app.db"}).status == 0);
  CHECK(here.report({"merged.db"})["processes"][0]["devices"][0]["in_use"]["modules"] == in_use["modules"]);
}

TEST_CASE("a model that is only entered through a method still names its modules", "[both]") {
  Workspace here;
  CHECK(mib_by(in_use_of_model(here, "through_a_method")["modules"], "name") ==
        Json{{"Stack", 78}, {"first", 36}, {"second", 42}});
}

TEST_CASE("a watched model can die, and the next one gets its own names", "[both]") {
  Workspace here;
  CHECK(mib_by(in_use_of_model(here, "one_after_another")["modules"], "name") ==
        Json{{"Stack#20", 36}, {"round19", 36}});
}

TEST_CASE("a model that runs only on another thread has roles but no modules", "[both]") {
  Workspace here;
  const Json in_use = in_use_of_model(here, "on_another_thread");
  CHECK(in_use["modules"].is_null());
  CHECK(mib_by(in_use["roles"], "role")["activations"] == 84);
}
