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
