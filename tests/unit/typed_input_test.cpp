// The parsers of what people and launchers write, on examples and on seeded random input.
#include <rapidcheck.h>

#include "schema/base/error.hpp"
#include "schema/base/launcher.hpp"
#include "schema/base/secrets.hpp"
#include "schema/base/settings.hpp"
#include "tests/support/catch.hpp"
#include "tools/analysis/suppressions.hpp"
#include "tools/open/ranks.hpp"
#include "tools/open/suppressions_file.hpp"

using namespace memtally;

namespace {

using Texts = std::vector<std::string>;

constexpr Time one_second = 1'000'000'000;

/// Within a property: text made of these pieces, which gets further into a parser than random bytes do.
std::string random_text(const Texts& pieces) {
  std::string text;
  for (const std::string& piece : *rc::gen::container<Texts>(rc::gen::elementOf(pieces))) text += piece;
  return text;
}

int random_below(int limit) { return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(0, limit)); }

}  // namespace

TEST_CASE("times with several units or a unit after a colon are read as they are meant") {
  for (const char* text :
       {"1:30h", "1h30m", "1h 30min", "1:30:00", "1:30:00h", "90:00min", "1 hour 1800 seconds"})
    CHECK(parse_time(text) == 5400 * one_second);
  for (const char* text : {"1m30s", "1:30min", "1:30s", "1m29s1000ms"})
    CHECK(parse_time(text) == 90 * one_second);
  for (const char* text :
       {"1h30", "30s1m", "1m1m", "1:30ms", "1:30:00min", "1:0:0:0", "1:-3", "1.2.3", "h", "1 2"})
    CHECK_THROWS_AS(parse_time(text), Error);
}

TEST_CASE("every spelling of a time gives the same value and any other text an error") {
  CHECK(rc::check([] {
    const int hours = random_below(100);
    const int minutes = random_below(60);
    const int seconds = random_below(60);
    const std::string h = std::to_string(hours);
    const std::string m = std::to_string(minutes);
    const std::string s = std::to_string(seconds);
    const Time whole_minutes = static_cast<Time>(hours * 60 + minutes) * 60 * one_second;
    const Time all = whole_minutes + static_cast<Time>(seconds) * one_second;
    RC_ASSERT(parse_time(h + ":" + m + "h") == whole_minutes);
    RC_ASSERT(parse_time(h + ":" + m + ":" + s) == all);
    RC_ASSERT(parse_time(h + "h" + m + "m" + s + "s") == all);

    const std::string text =
        random_text({"1", "99999999", ".", ":", "h", "m", "s", " ", "-", "e", "\xff"}).substr(0, 12);
    try {
      RC_ASSERT(parse_time(text) < Time{1} << 62U);
      RC_ASSERT(text.find_first_of("-\xff") == std::string::npos);
    } catch (const Error& error) {
      RC_ASSERT(std::string(error.what()).starts_with("'" + text + "'"));
    }
  }));
}

TEST_CASE("secrets are masked wherever a command line has them") {
  const std::vector<std::pair<Texts, Texts>> cases{
      {{"--token=a b", "--hf_token", "x", "-password", "x"},
       {"--token=***", "--hf_token", "***", "-password", "***"}},
      {{"--secret", "--lr", "1"}, {"--secret", "--lr", "1"}},
      {{"WANDB_API_KEY=x", "PGPASSWORD=x", "db.authToken=x"},
       {"WANDB_API_KEY=***", "PGPASSWORD=***", "db.authToken=***"}},
      {{"--env=HF_TOKEN=x", "redis://me:p@ss@host/0"}, {"--env=HF_TOKEN=***", "redis://me:***@host/0"}},
      {{"https://x@host/a?token=x&b=1"}, {"https://***@host/a?token=***&b=1"}},
      {{"-c", "HF_TOKEN=x app --api-key 'a b' -n 4; app --token \"a\\\"b\"|tee"},
       {"-c", "HF_TOKEN=*** app --api-key '***' -n 4; app --token \"***\"|tee"}},
      {{"--gemini-key", "x", "--api_keys=x", "--db-pass", "x", "--auth=u:x", "WANDB.API_KEY", "x"},
       {"--gemini-key", "***", "--api_keys=***", "--db-pass", "***", "--auth=***", "WANDB.API_KEY", "***"}},
      {{"a=1,token=x,b=2", "s3://me:x/y@host/a", "Server=a;Pwd=x;b=1", "https://host/a?sig=x"},
       {"a=1,token=***,b=2", "s3://me:***@host/a", "Server=a;Pwd=***;b=1", "https://host/a?sig=***"}},
      {{"-c", "app --token \\\n x -v", R"(env["HF_TOKEN"]="x")", R"({"api_key":["x","y"]})"},
       {"-c", "app --token \\\n *** -v", R"(env["HF_TOKEN"]="***")", R"({"api_key":[***]})"}},
      {{"-c", "login(token='x')"}, {"-c", "login(token='***')"}},
      {{R"({"api_key": "x", "n": 1})", "Authorization: Bearer x"},
       {R"({"api_key": "***", "n": 1})", "Authorization: Bearer ***"}}};
  for (const auto& [typed, masked] : cases) {
    CHECK(mask_secrets(typed) == masked);
    CHECK(mask_secrets_in_command(shell_quoted(typed)) == shell_quoted(masked));
  }
  const Texts innocent{"--max-tokens",
                       "512",
                       "--tokenizer",
                       "gpt2",
                       "--eos-token",
                       "</s>",
                       "--token-file=t.txt",
                       "--sort-key",
                       "loss",
                       "--monkey=1",
                       "--max_input_token=4",
                       "--use_auth_token",
                       "True",
                       "NUM_PASS=2",
                       "SORT_KEY=loss",
                       "PWD=/tmp",
                       "http://host:80/a@b",
                       "ssh://git@host",
                       "--no-token",
                       "train.py",
                       "token",
                       "a"};
  CHECK(mask_secrets(innocent) == innocent);
}

TEST_CASE("no surrounding text lets a secret through") {
  CHECK(rc::check([] {
    const Texts pieces{"'",       "\"",  "\\", " ", "=", ":",    "://", "@",
                       "--token", "key", "-c", "a", ";", "\xff", "\n"};
    const Texts noise{random_text(pieces), random_text(pieces)};
    const auto secret =
        *rc::gen::element<Texts>(Texts{"--token=hunter2"}, Texts{"--api-key", "hunter2"},
                                 Texts{"-c", "app --password 'hunter2' -v"}, Texts{"s3://me:hunter2@host"});
    Texts arguments = noise;
    arguments.emplace_back("--next");
    arguments.insert(arguments.end(), secret.begin(), secret.end());
    const std::string masked = shell_quoted(mask_secrets(arguments));
    RC_ASSERT(masked.find("hunter2") == std::string::npos);
    RC_ASSERT(mask_secrets_in_command(shell_quoted(arguments)) == masked);
  }));
}

TEST_CASE("suppressions are the same whatever blanks and comments and line ends surround them") {
  CHECK(rc::check([] {
    const auto patterns =
        *rc::gen::container<Texts>(rc::gen::element<std::string>("a.py:4", "{lambda()#1}", "^f g*$"));
    const Texts blank{" ", "\t", "\xC2\xA0", "\xEF\xBB\xBF"};
    std::string text;
    for (const std::string& pattern : patterns) {
      text += random_text(blank) + *rc::gen::element<std::string>("", "leak:", "Leak: ") + pattern +
              random_text(blank);
      text += *rc::gen::element<std::string>("", " # note", "\t#note");
      text += *rc::gen::element<std::string>("\n", "\r", "\r\n", "\r\r\n", "\n# note\r");
    }
    Texts found;
    for (const Suppression& rule : parse_suppressions(text, "file")) found.push_back(rule.pattern);
    RC_ASSERT(found == patterns);

    const Stack no_frames;
    for (const Suppression& rule :
         parse_suppressions(random_text({"#", "^", "$", "\r", "\n", " ", "\xC2", "\xA0", ":1"}), "file"))
      RC_ASSERT(!rule.pattern.empty() && !rule.matches(no_frames));
  }));
}

TEST_CASE("Slurm's list of task counts gives each node its own") {
  CHECK(rc::check([] {
    std::string list;
    std::vector<std::int64_t> counts;
    for (int entries = random_below(5); entries > 0; --entries) {
      const int tasks = 1 + random_below(16);
      const int nodes = 1 + random_below(3);
      list += (list.empty() ? "" : ",") + std::to_string(tasks) +
              (nodes > 1 ? "(x" + std::to_string(nodes) + ")" : "");
      counts.insert(counts.end(), static_cast<std::size_t>(nodes), tasks);
    }
    std::int64_t node = 0;
    for (const std::int64_t count : counts) RC_ASSERT(tasks_on_node(list, node++).value_or(-1) == count);
    RC_ASSERT(!tasks_on_node(list, node).has_value());
    RC_ASSERT(tasks_on_node(random_text({"2", "(x", ")", ",", "-"}), 1).value_or(0) >= 0);
  }));
}

TEST_CASE("missing ranks are listed as stretches however large the world is") {
  std::vector<ProcessIdentity> processes(2);
  processes[0].rank = 1;
  processes[1].rank = 3;
  for (ProcessIdentity& process : processes) process.world_size = INT64_MAX;
  CHECK_THAT(describe_missing_ranks(processes, {}, RankScope::whole_job).at(0),
             contains("ranks 0, 2, 4-9223372036854775806 of"));
}
