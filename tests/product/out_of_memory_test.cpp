// What was asked, who held the rest, and what to try.
#include "tests/support/parts.hpp"

namespace {

Json only_failure(Workspace& here, const Words& arguments = {"app.db"}) {
  Json failures;
  for (const Json job = here.report(arguments); const Json& process : job.at("processes")) {
    for (const Json& failure : process.at("devices").at(0).at("failures")) failures.push_back(failure);
  }
  REQUIRE(failures.size() == 1);
  return failures.front();
}

Json fatal_refusal(Workspace& here, const Words& arguments, const Environment& variables = {}) {
  const Outcome outcome = here.record(scenario(arguments), Way::run, variables);
  INFO(outcome.err);
  REQUIRE(outcome.status == 1);
  Json failure = only_failure(here);
  CHECK(failure["fatal"] == true);
  CHECK(failure["cause"] == "device_full");
  return failure;
}

}  // namespace

TEST_CASE("one library fills the card and another is refused", "[both][alone]") {
  Workspace here;
  const Json failure = fatal_refusal(here, {"starve", "allocation"});
  const Json& held = failure.at("held_by");
  CHECK_THAT(failure["stack"][0]["module"].get<std::string>(), contains("libsecond.so"));
  CHECK(held["parts"][0]["name"] == "libfirst.so");
  CHECK(failure["device_free_bytes"] < 64 * mib);
  CHECK(held["processes"].empty());
  CHECK(held["other_bytes"] < 16 * mib);
  CHECK(failure["advice"].empty());
  const std::string text = here.text_report();
  CHECK_THAT(text.substr(0, text.find("Peak of")), contains("ended out of memory") &&
                                                       contains("libsecond.so") &&
                                                       contains("allocated by libfirst.so"));
}

TEST_CASE("a launch that fails for local memory is the out-of-memory", "[both][alone]") {
  Workspace here;
  const Json failure = fatal_refusal(here, {"starve", "launch"});
  CHECK(failure["purpose"] == "launch");
  CHECK(failure["name"] == "deep");
  CHECK(failure["bytes"] == 4224 * mib);
  CHECK(failure["held_by"]["other_bytes"] < 16 * mib);
  CHECK_THAT(here.text_report(), contains("4.1 GiB of local memory for deep (16.0 KiB per thread) refused") &&
                                     contains("smaller local arrays in deep"));
}

TEST_CASE("a limit or a module or a graph or a context may be refused", "[both][alone]") {
  const std::string purpose = GENERATE("limit", "module", "graph", "context");
  Workspace here;
  const Json failure = fatal_refusal(here, {"starve", purpose});
  CHECK(failure["purpose"] == purpose);
  CHECK(failure["bytes"] == (purpose == "limit" ? Json(8448 * mib) : Json()));
  CHECK_THAT(failure["stack"][0]["file"].get<std::string>(), contains("footprint.cpp"));
  CHECK(failure["held_by"]["parts"][0]["name"] == "libfirst.so");
}

TEST_CASE("a refusal that the program survives is counted as recovered", "[both][alone]") {
  Workspace here;
  const Outcome outcome = here.record_cleanly(scenario({"starve", "launch", "recover"}));
  const Json failure = only_failure(here);
  CHECK(failure["fatal"] == false);
  CHECK(failure["recovered"] == true);
  CHECK(failure["stack"][0]["line"] == outcome.marked_line("refusal"));
  CHECK_THAT(here.text_report(), contains("1 request refused; the program recovered from it"));
  // The refusal released the default stack, and the next launch took it again.
  CHECK(here.only_device()["footprint"]["live_at_end_bytes"] ==
        static_cast<std::uint64_t>(outcome.marked_line("end")) * mib);
  CHECK(here.sql("SELECT bytes FROM FootprintPart WHERE kind = 'unexplained'").empty());
}

TEST_CASE("the holders are told apart as recorded and unrecorded", "[both][alone]") {
  const std::string nvml = on_gpu() ? "" : GENERATE("", "foreign_pids", "mig");
  Workspace here;
  const Environment variables = one_card(here, {{"FAKE_NVML", nvml}});
  Job stranger = here.start(scenario({"hold", "3072", "first", "go"}), variables);
  here.wait_for("first");
  Job colleague = here.start_recording(scenario({"hold", "1", "second", "go"}), Way::injection, variables);
  here.wait_for("second");
  here.record(scenario({"starve", "allocation"}), Way::injection, variables);
  here.write("go", "");
  stranger.wait();
  colleague.wait();

  const Json held = only_failure(here, {"."}).at("held_by");
  INFO(nvml << held);
  const Json& recorded = held.at("processes").back();
  CHECK(recorded["pid"] == colleague.pid());
  CHECK(recorded["recorded"] == true);
  CHECK(recorded["estimated"] == (nvml == "mig"));
  // Direct capture does not take the 12 MiB that CUPTI takes with each context.
  CHECK((recorded["bytes"].get<std::uint64_t>() + (captures_directly() ? 12 * mib : 0)) / (16 * mib) == 33);
  if (nvml == "mig") {
    CHECK(held["other_bytes"].get<std::uint64_t>() / (64 * mib) == 56);
    return;
  }
  CHECK(held["processes"][0]["recorded"] == false);
  CHECK(held["processes"][0]["bytes"] == (3072 + 518) * mib);
  CHECK_THAT(here.memtally({"report", "."}).out,
             contains("also recorded") && contains("not in this recording"));
}

TEST_CASE("advice is given where it would have freed enough") {
  const auto advice_on = [](const Words& arguments, const Environment& variables = {}) {
    Workspace here;
    const Json advice = fatal_refusal(here, arguments, variables).at("advice");
    REQUIRE(advice.size() == 1);
    return advice.front().get<std::string>();
  };
  CHECK_THAT(advice_on({"starve", "beside_pool"}),
             contains("1.0 GiB lay idle in pools") && contains("cudaMemPoolTrimTo"));
  CHECK_THAT(advice_on({"starve", "after_limit"}),
             contains("1.8 GiB") && contains("lower cudaLimitStackSize"));
  CHECK_THAT(advice_on({"starve", "limit"}), contains("lower cudaLimitStackSize"));
  if (captures_directly()) return;
  CHECK_THAT(advice_on({"libraries", "starve"}, {{"CUDA_MODULE_LOADING", "EAGER"}}),
             contains("800.0 MiB") && contains("CUDA_MODULE_LOADING=LAZY"));
}

TEST_CASE("a recorded process that only holds a context is named where that would have been enough") {
  Workspace here;
  Job idler = here.start_recording(scenario({"hold", "1", "ready", "go"}), Way::injection, one_card(here));
  here.wait_for("ready");
  here.record(scenario({"libraries", "starve"}), Way::injection, one_card(here));
  here.write("go", "");
  idler.wait();
  CHECK_THAT(only_failure(here, {"."})["advice"].dump(),
             contains("(pid " + std::to_string(idler.pid()) + ") ran no kernel"));
}

TEST_CASE("a refused pinned request is a failure of the host") {
  Workspace here;
  here.record(scenario({"pin_too_much"}));
  const Json failure = only_failure(here);
  CHECK(failure["cause"] == "host");
  CHECK(failure["held_by"].is_null());
  CHECK_THAT(here.text_report(), contains("Out of host memory") && !contains("Who held"));
}

TEST_CASE("a pool that is refused while it holds enough idle is fragmented") {
  Workspace here;
  fatal_refusal(here, {"starve", "beside_pool"});
  // The fake's pools never fragment, so the refusal is made out to be the pool's.
  CHECK(here.sql("UPDATE StringTable SET value = 'cuMemAllocAsync' WHERE _id_ = (SELECT api FROM Failure)")
            .empty());
  CHECK(only_failure(here)["cause"] == "fragmentation");
  CHECK_THAT(here.text_report(), contains("in pieces") && !contains("cudaMemPoolTrimTo"));
}

TEST_CASE("a refusal is fatal unless the request was met later or the work went on") {
  using Case = std::pair<std::string, bool>;
  const auto [sequel, is_fatal] =
      GENERATE(Case{"launch_again", false}, Case{"ask_again", false}, Case{"work_on", false},
               Case{"handle_error", true}, Case{"other_gpu", true});
  Workspace here;
  REQUIRE(here.record(scenario({"after_refusal", sequel})).status == 1);
  const Json failure = only_failure(here);
  INFO(sequel);
  CHECK(failure["fatal"] == is_fatal);
  CHECK(failure["recovered"] == !is_fatal);
  if (sequel == "other_gpu")
    CHECK_THAT(here.memtally({"report", "--device", "1", "app.db"}).out, contains("ended out of memory"));
}

TEST_CASE("a launch may be refused its device heap") {
  Workspace here;
  CHECK(fatal_refusal(here, {"after_refusal", "heap"})["bytes"] == 4096 * mib);
  CHECK_THAT(here.text_report(),
             contains("4.0 GiB of device heap for hungry refused") && contains("Who held"));
}

TEST_CASE("a job that falls back and works on did not end out of memory, however soon it fails",
          "[both][alone]") {
  using Case = std::pair<std::string, bool>;
  const auto [sequel, is_fatal] =
      GENERATE(Case{"ask_for_less", false}, Case{"small_workspace", false}, Case{"no_workspace", false},
               Case{"small_blocks", false}, Case{"handler", true}, Case{"other_thread", true});
  const std::string ending = GENERATE("exit", "crash");
  INFO(sequel << ", then " << ending);
  Workspace here;
  REQUIRE(here.record(scenario({"refusal_and_sequel", sequel, ending})).status ==
          (ending == "exit" ? 3 : 139));
  const Json failure = only_failure(here);
  CHECK(failure["fatal"] == is_fatal);
  CHECK(failure["recovered"] == !is_fatal);
  CHECK((here.text_report().find("out of memory") != std::string::npos) == is_fatal);
}

TEST_CASE("past the size limit an error handler is still told from a job that works on") {
  using Case = std::pair<std::string, bool>;
  const auto [sequel, is_fatal] = GENERATE(Case{"small_blocks", false}, Case{"handler", true});
  Workspace here;
  here.record(scenario({"refusal_and_sequel", sequel, "exit"}));
  // This is what the limit leaves of a longer run.
  Browser browser(here.path("app.db"));
  browser.query("UPDATE Process SET detailUntil = recordingStart");
  browser.query("DELETE FROM Launch");
  browser.query("DELETE FROM CUPTI_ACTIVITY_KIND_MEMORY WHERE end <> 0");
  CHECK(only_failure(here)["fatal"] == is_fatal);
}

TEST_CASE("what was refused has the right article") {
  Workspace here;
  fatal_refusal(here, {"starve", "context"});
  CHECK_THAT(here.text_report(), contains("for a context"));
  Browser browser(here.path("app.db"));
  browser.query("INSERT INTO StringTable (value) VALUES ('event')");
  browser.query("UPDATE Failure SET name = (SELECT max(_id_) FROM StringTable)");
  CHECK_THAT(here.text_report(), contains("for an event"));
}
