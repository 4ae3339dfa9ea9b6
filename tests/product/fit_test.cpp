// memtally fit, check --fits and the report's advice. tests/accuracy/score.py checks their figures against
// real runs.
#include "tests/support/workspace.hpp"

namespace {

/// This folder has the recordings of tests/accuracy/first.tar.xz, which were made on a GPU.
std::string measured(const std::string& name) {
  static Workspace folder;
  if (folder.files().empty())
    REQUIRE(folder.run({"tar", "-xf", SOURCE_FOLDER "/tests/accuracy/first.tar.xz"}).status == 0);
  return folder.path(name + ".db");
}

/// This folder has recordings from a GPU, and their programs, that are easy to misjudge.
std::string tricky(const std::string& name) {
  static Workspace folder;
  if (folder.files().empty())
    REQUIRE(folder.run({"tar", "-xf", SOURCE_FOLDER "/tests/corpus/models.tar.xz"}).status == 0);
  return folder.path(name + ".db");
}

Json fit_of(Workspace& here, const Words& arguments) {
  return here.json(Words{"fit"} + arguments).at("processes").at(0).at("devices").at(0);
}

std::string first_line(const Outcome& outcome) { return outcome.out.substr(0, outcome.out.find('\n')); }

void check_fit_refuses(const Words& arguments, const std::string& cause) {
  Workspace here;
  const Outcome outcome = here.memtally(Words{"fit"} + arguments);
  CHECK(outcome.status == 2);
  CHECK(outcome.error_lines() == 1);
  CHECK_THAT(outcome.err, contains(cause));
}

}  // namespace

TEST_CASE("a job fits a card that is smaller than its reserve, and a setting may make it fit a smaller one") {
  Workspace here;
  const std::string file = measured("changing_lengths-8");
  const Json fit = fit_of(here, {file});
  CHECK(fit["fits"].is_null());
  CHECK(fit["model_error"] == 0);
  CHECK(fit["options"][0]["setting"].is_null());
  CHECK(fit["options"][1]["setting"] == "expandable_segments:True");
  const std::string needs = fit["options"][0]["needs_bytes"].dump();
  const std::string expandable = fit["options"][1]["needs_bytes"].dump();

  CHECK(here.memtally({"check", "--max-footprint", needs, file}).status == 1);
  CHECK(here.memtally({"check", "--fits", needs, file}).status == 0);
  CHECK_THAT(first_line(here.memtally({"fit", "--card", needs, file})),
             contains("Yes, changing_lengths.py fits"));
  const Outcome too_small = here.memtally({"check", "--fits", expandable, file});
  CHECK(too_small.status == 1);
  CHECK_THAT(too_small.out, contains("does not fit") && contains("expandable_segments:True it does fit"));
  CHECK(fit_of(here, {"--card", expandable, file})["fits"] == false);
  CHECK(here.json({"check", "--fits", needs, file})["fit"]["fits"] == true);
  CHECK(here.report({file})["processes"][0]["devices"][0]["fit"]["options"][0] == fit["options"][0]);
}

TEST_CASE("the largest size fits its card, and the next does not") {
  Workspace here;
  const Words both{"--card", "8GiB", "--sizes", "4,2", measured("lora-4"), measured("lora-2")};
  const std::uint64_t size = fit_of(here, both).at("largest_size");
  // The real job needs 8.3 GiB at size 48, and 1.6 GiB at size 8.
  CHECK(size > 30);
  CHECK(size < 48);
  CHECK(fit_of(here, both + Words{"--at", std::to_string(size)})["fits"] == true);
  CHECK(fit_of(here, both + Words{"--at", std::to_string(size + 1)})["fits"] == false);
  CHECK(first_line(here.memtally(Words{"fit"} + both))
            .starts_with("The largest size that fits 8.0 GiB is " + std::to_string(size)));
  CHECK(fit_of(here, {"--card", "512MiB", "--sizes", "2,4", measured("lora-2"),
                      measured("lora-4")})["largest_size"] == 0);
}

TEST_CASE("recordings that do not match their sizes or each other are refused with the reason") {
  const std::string small = measured("gpt2-2");
  const std::string large = measured("gpt2-4");
  check_fit_refuses({"--sizes", "2,4", "--at", "8", small, measured("lora-4")}, "different jobs");
  check_fit_refuses({"--sizes", "2,4", "--at", "8", large, small}, "in the order of the files");
  check_fit_refuses({"--sizes", "2,8", "--at", "8", small, large}, "a factor of 2, and not 4");
  check_fit_refuses({"--sizes", "3,4", "--at", "8", small, large}, "a factor of 2, and not 1.33");
  check_fit_refuses({"--sizes", "2,4", "--at", "8", small, small}, "no block of the one is larger");
  check_fit_refuses({"--sizes", "4,16", "--at", "8", measured("compiled-4"), measured("compiled-8")},
                    "do not match");
  check_fit_refuses({"--sizes", "2,2", "--at", "8", small, large}, "two different sizes");
  check_fit_refuses({"--sizes", "2,4,8", "--at", "8", small, large}, "two whole numbers");
  check_fit_refuses({"--sizes", "2,4", "--at", "8", small}, "two recordings");
  check_fit_refuses({"--sizes", "2,4", "--at", "0", small, large}, "--at must be between");
  check_fit_refuses({"--sizes", "2,4", small, large}, "needs --at");
  check_fit_refuses({"--at", "8", small}, "--sizes");
  check_fit_refuses({"--card", "24", small}, "Write --card 24GiB");
}

TEST_CASE("a released recording is replayed with one stream, and says so") {
  Workspace here;
  const Json fit = fit_of(here, {"--card", "4GiB", SOURCE_FOLDER "/examples/train.db"});
  CHECK(fit["model_error"] == 0);
  CHECK(fit["fits"] == true);
  CHECK_THAT(fit["notes"].dump(), contains("one stream is assumed"));
}

TEST_CASE("a job that grows or ran out of memory gets no plain yes") {
  Workspace here;
  CHECK_THAT(first_line(here.memtally({"fit", "--card", "80GiB", SOURCE_FOLDER "/examples/train_leak.db"})),
             contains("only for a while") && contains("keeps growing"));
  const std::string starved = SOURCE_FOLDER "/examples/out_of_memory.db";
  CHECK(fit_of(here, {"--card", "1TiB", starved})["fits"].is_null());
  CHECK(fit_of(here, {"--card", "1GiB", starved})["fits"] == false);
  CHECK_THAT(first_line(here.memtally({"fit", starved})), contains("needs at least"));
}

TEST_CASE("without a cache a job needs its footprint", "[both]") {
  Workspace here;
  here.record_cleanly(scenario({"leak", "0"}));
  const std::uint64_t footprint = here.only_device()["footprint"]["peak_bytes"];
  const Json fit = fit_of(here, {"--card", std::to_string(footprint), "app.db"});
  CHECK(fit["options"].size() == 1);
  CHECK(fit["options"][0]["needs_bytes"] == footprint);
  CHECK(fit["model_error"].is_null());
  CHECK(fit["fits"] == true);
  CHECK(here.memtally({"check", "--fits", std::to_string(footprint - 1), "app.db"}).status == 1);
}

TEST_CASE("where the model misses or rows were dropped, only the bounds are stood behind") {
  const bool drops_rows = GENERATE(false, true);
  Workspace here;
  // The fake allocator's segments are not those of PyTorch.
  here.record_cleanly(script("tensors.py", {"changing_lengths", "30000"}), Way::run,
                      with_frameworks({{"MEMTALLY_MAX_SIZE", drops_rows ? "1MiB" : "1GiB"}}));
  const Json device = here.only_device();
  const Json fit = fit_of(here, {"app.db"});
  CHECK_THAT(fit["doubt"].dump(), contains(drops_rows ? "--max-size" : "misses the recorded reserve"));
  CHECK(fit["options"][0]["estimated"] == true);
  CHECK(fit["changes"].empty());
  const std::uint64_t least = fit["least_bytes"];
  const std::uint64_t most = fit["most_bytes"];
  CHECK(least == device["in_use"]["peak_bytes"].get<std::uint64_t>() +
                     fit["outside_cache_bytes"].get<std::uint64_t>());
  CHECK(most == device["footprint"]["peak_bytes"]);
  const auto status_for = [&](std::uint64_t card) {
    return here.memtally({"check", "--fits", std::to_string(card), "app.db"}).status;
  };
  CHECK(status_for(least - 1) == 1);
  CHECK(status_for(least) == 3);
  CHECK(status_for(most) == 0);
  CHECK_THAT(first_line(here.memtally({"fit", "app.db"})), contains("needs between"));
}

TEST_CASE("processes that share a GPU at the same time do not fit merely because each does") {
  Workspace here;
  REQUIRE(here.memtally({"merge", "-o", "job.db", measured("gpt2-2"), measured("gpt2-4")}).status == 0);
  CHECK(here.memtally({"check", "--fits", "3GiB", measured("gpt2-4")}).status == 0);
  CHECK(here.memtally({"check", "--fits", "3GiB", "job.db"}).status == 3);
  CHECK(here.memtally({"check", "--fits", "5GiB", "job.db"}).status == 0);
}

TEST_CASE("advice names its line, and is absent where nothing would help") {
  Workspace here;
  const auto changes_for = [&](const std::string& name) {
    return here.report({measured(name)})["processes"][0]["devices"][0].at("changes");
  };
  CHECK(changes_for("evaluation-2048").at(0)["kind"] == "no_grad");
  CHECK(changes_for("evaluation-2048").at(0)["location"] == "evaluation.py:16 in <module>");
  CHECK(changes_for("kept_graph-1024").at(0)["location"] == "kept_graph.py:15 in <module>");
  CHECK(changes_for("data_parallel-512").empty());
  // This job has checkpointing already.
  CHECK(changes_for("accumulation-16").empty());
  CHECK_THAT(here.memtally({"report", measured("accumulation-16")}).out, !contains("What to change"));
  const std::string text = here.memtally({"report", measured("gpt2-4")}).out;
  CHECK_THAT(text.substr(text.rfind("\n\n")),
             contains("What to change") && contains("fused=True") && contains("gpt2.py:15"));
}

TEST_CASE("a key-value cache is named, whether a library or the program extends it") {
  Workspace here;
  const auto cache_bytes = [&](const std::string& name) {
    return here.report({measured(name)})["processes"][0]["devices"][0]["in_use"]["roles"][3]
        .at("key_value_cache_bytes")
        .get<std::uint64_t>();
  };
  // The peak is in the first pass, with keys and values for 6 layers, 32 prompts, 160 tokens and 1,024
  // halves.
  CHECK(cache_bytes("decoding-32") == std::uint64_t{2} * 6 * 32 * 160 * 1024 * 2);
  CHECK(cache_bytes("own_attention-8") > 200 * mib);
  CHECK(cache_bytes("gpt2-4") == 0);
}

TEST_CASE("calls of a model are told apart by their line and their thread") {
  Workspace here;
  const auto device_of = [&](const std::string& name) {
    return here.report({tricky(name)})["processes"][0]["devices"][0];
  };
  const auto first_change = [&](const std::string& name) { return device_of(name).at("changes").at(0); };
  CHECK(first_change("distill")["kind"] == "no_grad");
  CHECK(first_change("distill")["location"] == "distill.py:8 in <module>");
  // Four threads each have one graph at a time, and none of them keeps it.
  CHECK(first_change("server_global")["kind"] == "no_grad");
  for (const char* name : {"tv4096", "tv_async"})
    CHECK_THAT(first_change(name)["change"].get<std::string>(), contains("set_grad_enabled(is_training)"));
  CHECK(first_change("tv_oom")["kind"] == "checkpointing");

  const auto role_bytes = [&](const std::string& name, std::size_t role) {
    return device_of(name)["in_use"]["roles"][role]["bytes"].get<std::uint64_t>() / mib;
  };
  CHECK(role_bytes("fsdp", 0) == 192);
  CHECK(role_bytes("saliency", 1) == 0);
  CHECK(role_bytes("mixed", 7) == 136);
  // The target network has its 64 MiB of weights, and neither gradients nor state.
  const Json modules = device_of("dqn")["in_use"]["modules"];
  const auto target =
      std::ranges::find(modules, Json("Net#2"), [](const Json& module) { return module["name"]; });
  REQUIRE(target != modules.end());
  CHECK((*target)["bytes"].get<std::uint64_t>() / mib == 64);
  check_fit_refuses({"--sizes", "2,8", "--at", "16", tricky("hf2"), tricky("hf8ck")},
                    "differ in more than their size");
}

TEST_CASE("compiling, generating text and filling the cache of pinned memory are no growth") {
  Workspace here;
  for (const auto& [name, steps] : {std::pair("compiled", 8),
                                    {"gen", 13},
                                    {"loader32", 32},
                                    {"functional", 8},
                                    {"hf2", 5},
                                    {"hf8ck", 5}}) {
    INFO(name);
    CHECK(here.json({"leaks", tricky(name)}).at("growing").empty());
    CHECK(here.report({tricky(name)})["processes"][0]["devices"][0]["steps"]["count"] == steps);
  }
}

TEST_CASE("a window of time has the roles of its own peak") {
  Workspace here;
  const std::string file = measured("evaluation-2048");
  const Json whole = here.report({file})["processes"][0]["devices"][0]["in_use"];
  const std::string before_peak =
      std::to_string(whole["peak_time_ns"].get<std::uint64_t>() / 1'000'000 - 100) + "ms";
  const Json window = here.report({"--to", before_peak, file})["processes"][0]["devices"][0]["in_use"];
  std::uint64_t sum = 0;
  for (const Json& role : window.at("roles")) sum += role["bytes"].get<std::uint64_t>();
  CHECK(sum == window["peak_bytes"]);
  CHECK(sum < whole["peak_bytes"]);
  CHECK(window["roles"][0] == whole["roles"][0]);
  CHECK(window["roles"].back()["bytes"] == 0);
}

TEST_CASE("the settings that a job ran with are recorded and replayed", "[both]") {
  Workspace here;
  here.record_cleanly(script("tensors.py", {"steps"}), Way::run,
                      with_frameworks({{"PYTORCH_CUDA_ALLOC_CONF",
                                        "max_split_size_mb:40,garbage_collection_threshold:0.9"}}));
  const Json fit = fit_of(here, {"app.db"});
  CHECK(fit["model_error"] == 0);
  CHECK_THAT(fit["options"].dump(), !contains("max_split_size_mb"));
  CHECK_THAT(fit["notes"].dump(), contains("garbage_collection_threshold:0.9"));
}

TEST_CASE("a reserve that images of random size have enlarged is no growth") {
  Workspace here;
  CHECK(here.json({"leaks", measured("cupy_pyramids-2")}).at("growing") == Json::array());
}
