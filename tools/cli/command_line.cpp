#include "tools/cli/command_line.hpp"

#include <fmt/ranges.h>

#include <CLI/CLI.hpp>

#include <limits>

#include "schema/base/settings.hpp"
#include "tools/cli/help/prose.hpp"
#include "tools/output/export/formats.hpp"

namespace memtally {
namespace {

const CLI::Validator file_name(
    [](const std::string& text) { return text.empty() ? "the name is empty" : ""; }, "");

/// CLI11's own conversion would let a negative number wrap.
const CLI::Validator whole_number(
    [](const std::string& text) {
      const bool valid = !text.empty() && text.size() <= std::numeric_limits<std::int64_t>::digits10 &&
                         text.find_first_not_of("0123456789") == std::string::npos;
      return valid ? "" : "'" + text + "' is not a whole number";
    },
    "");

CLI::Option* add_choice(CLI::App& command, const char* name, std::string& choice, const char* description,
                        const std::vector<std::string>& choices) {
  return command.add_option(name, choice, description)
      ->type_name(fmt::format("{}", fmt::join(choices, "|")))
      ->check(CLI::IsMember(choices).description(""));
}

void add_run(CLI::App& app, RunOptions& options) {
  CLI::App* run = app.add_subcommand("run", "Run a program, record its GPU memory, and print a summary");
  run->add_option("-o,--output", options.output,
                  "The recording; %p is a pid, %h the host, %r the rank [memtally.%p.db]")
      ->type_name("FILE")
      ->check(file_name);
  run->add_flag("--force", options.force, "Replace the recording if it exists");
  run->add_flag("-q,--quiet", options.quiet, "Print no summary");
  add_choice(*run, "--capture", options.capture,
             "How calls are seen; direct works beside other tools [cupti]", {"cupti", "direct"});
  run->add_flag("--kernel-times", options.kernel_times,
                "Record when kernels ran on the GPU (slows graphs about 2.5x)");
  run->add_flag("--uses", options.uses, "Find the memory that no kernel or copy uses");
  run->add_flag("--migrations", options.migrations, "Count how managed memory moves, and its faults");
  run->add_option("--max-size", options.max_size,
                  "Past this size per process, keep figures but no more rows [1GiB]")
      ->type_name("SIZE");
  run->add_option("PROGRAM", options.command, "The program and its arguments, after --")->type_name("");
  run->footer(run_footer);
}

CLI::App* add_reader(CLI::App& app, const char* name, const char* description, const char* footer,
                     Query& query) {
  CLI::App* command = app.add_subcommand(name, description)->footer(footer);
  command->add_option("FILE", query.files, "Recordings, or folders of them")->required()->type_name("");
  return command;
}

void add_time(CLI::App& command, const std::string& name, const char* description,
              const std::function<void(Time)>& store) {
  const auto parse = [name, store](const std::string& text) {
    try {
      store(parse_time(text));
    } catch (const Error& error) {
      throw Error(name + ": " + error.what());
    }
  };
  command.add_option_function<std::string>(name, parse, description)->type_name("T");
}

void add_attach(CLI::App& app, AttachOptions& options) {
  CLI::App* attach =
      app.add_subcommand("attach", "Record a process that is running already, and leave it running")
          ->footer(attach_footer);
  attach->add_option("PID", options.pid, "A process of yours that uses CUDA")
      ->required()
      ->type_name("")
      ->check(whole_number);
  attach->add_option("-o,--output", options.output, "The recording [memtally.PID.db]")
      ->type_name("FILE")
      ->check(file_name);
  add_time(*attach, "--for", "How long to record, as in 60s or 5min [until Ctrl-C]",
           [&](Time time) { options.duration = time; });
  attach->add_flag("-q,--quiet", options.quiet, "Print no summary");
}

void add_device_filter(CLI::App& command, Filter& filter) {
  command.add_option("--device", filter.device, "Only this GPU: its number, or the start of its UUID")
      ->type_name("D");
}

void add_process_filters(CLI::App& command, Filter& filter) {
  add_device_filter(command, filter);
  command.add_option("--pid", filter.pid, "Only this process")->type_name("P")->check(whole_number);
}

void add_time_filters(CLI::App& command, Filter& filter) {
  add_time(command, "--from", "Only from this long after the process's start, as in 12.5s, 800ms or 1m30s",
           [&](Time time) { filter.from = time; });
  add_time(command, "--to", "Only until then", [&](Time time) { filter.to = time; });
  command.add_option("--range", filter.range, "Only while an NVTX range of this name is open")
      ->type_name("NAME");
}

void add_filters(CLI::App& command, Filter& filter) {
  add_process_filters(command, filter);
  add_time_filters(command, filter);
}

void add_listing(CLI::App& command, Query& query) {
  command.add_flag("--json", query.json, "Print JSON");
  command.add_option("--top", query.top, "How many sites to list [5; with --json, all]")
      ->type_name("N")
      ->check(whole_number);
}

CLI::Option* add_suppressions(CLI::App& command, std::string& file) {
  return command.add_option("--suppressions", file, "Leave out the sites that match a line of this file")
      ->type_name("FILE")
      ->check(file_name);
}

void add_page(CLI::App& command, std::string& page) {
  command.add_option("--html", page, "Write one page to explore, which needs no network")
      ->type_name("FILE")
      ->check(file_name)
      ->excludes("--json");
}

void add_report(CLI::App& app, Query& query, std::string& page) {
  CLI::App* report = add_reader(app, "report", "Show peak and total memory, and the lines that held the peak",
                                report_footer, query);
  add_listing(*report, query);
  add_page(*report, page);
  add_filters(*report, query.filter);
}

void add_leaks(CLI::App& app, Query& query, std::string& suppressions) {
  CLI::App* leaks = add_reader(
      app, "leaks", "Show the sites that keep growing, and when the GPU will be full", leaks_footer, query);
  add_listing(*leaks, query);
  add_suppressions(*leaks, suppressions);
  add_filters(*leaks, query.filter);
}

void add_fit(CLI::App& app, Query& query, FitOptions& options) {
  CLI::App* fit = add_reader(app, "fit", "Find the smallest card that a job runs on, or the largest batch",
                             fit_footer, query);
  fit->add_option("--card", options.card, "Answer whether it fits this much memory")->type_name("SIZE");
  CLI::Option* sizes =
      fit->add_option("--sizes", options.sizes, "The batch sizes or lengths of two recordings of one job")
          ->type_name("A,B");
  fit->add_option("--at", options.at, "Predict the job at this batch size or length")
      ->type_name("N")
      ->check(whole_number)
      ->needs(sizes);
  fit->add_flag("--json", query.json, "Print JSON");
  add_process_filters(*fit, query.filter);
}

void add_diff(CLI::App& app, Query& query, std::array<std::string, 2>& runs, std::string& page) {
  CLI::App* diff = app.add_subcommand("diff", "Show what changed between two runs")->footer(diff_footer);
  diff->add_option("BEFORE", runs[0], "A recording, or a folder of them")->required()->type_name("");
  diff->add_option("AFTER", runs[1], "Another")->required()->type_name("");
  add_listing(*diff, query);
  add_page(*diff, page);
  add_device_filter(*diff, query.filter);
  add_time_filters(*diff, query.filter);
}

void add_check(CLI::App& app, Query& query, CheckOptions& options) {
  CLI::App* check =
      add_reader(app, "check", "Hold a run to limits, and answer with the exit status", check_footer, query);
  const auto add_limit = [&](const char* name, Layer layer, const char* description) {
    check
        ->add_option_function<std::string>(
            name, [&options, layer](const std::string& text) { options.limits[layer] = text; }, description)
        ->type_name("SIZE");
  };
  add_limit("--max-peak", Layer::allocated, "The most that may be allocated at once");
  add_limit("--max-in-use", Layer::in_use, "The same for tensors, arrays and other blocks of pools");
  add_limit("--max-footprint", Layer::footprint, "The same for what nvidia-smi shows");
  check
      ->add_option("--fits", options.fits,
                   "The job must run on a card of this size, as memtally fit judges it")
      ->type_name("SIZE");
  check->add_flag("--no-growth", options.no_growth, "No site may keep growing");
  check->add_flag("--no-leftovers", options.no_leftovers, "Every block must have been freed by the end");
  add_suppressions(*check, options.suppressions);
  CLI::Option* baseline =
      check->add_option("--baseline", options.baseline, "An earlier run to compare the peaks with")
          ->type_name("FILE")
          ->check(file_name);
  check->add_option("--max-increase", options.max_increase, "How much higher they may be, as in 5% or 200MiB")
      ->type_name("AMOUNT")
      ->needs(baseline);
  baseline->needs("--max-increase");
  check->add_flag("--json", query.json, "Print JSON");
  add_filters(*check, query.filter);
}

void add_top(CLI::App& app, Query& query, TopOptions& options) {
  CLI::App* top = add_reader(app, "top", "Watch a job that is being recorded", top_footer, query);
  add_time(*top, "--interval", "The time between two views [1s]",
           [&](Time time) { options.interval = time; });
  top->add_flag("--once", options.once, "Print one view and exit");
  top->add_option("--top", query.top, "How many sites to list [10]")->type_name("N")->check(whole_number);
  top->add_flag("--json", query.json, "Print each view as one line of JSON");
  add_process_filters(*top, query.filter);
}

void add_metrics(CLI::App& app, Query& query, std::optional<std::string>& listen) {
  CLI::App* metrics = add_reader(app, "metrics", "Give a job's figures to Prometheus", metrics_footer, query);
  metrics->add_option("--listen", listen, "Serve them over HTTP; a port alone is on localhost")
      ->type_name("ADDRESS:PORT");
  metrics->add_option("--top", query.top, "How many lines to name in each layer [10]")
      ->type_name("N")
      ->check(whole_number);
  add_process_filters(*metrics, query.filter);
}

void add_stacks(CLI::App& app, StacksOptions& options) {
  CLI::App* stacks = app.add_subcommand("stacks", "Name the stacks that a recording's tables give by id")
                         ->footer(stacks_footer);
  stacks->add_option("FILE", options.file, "One recording")->required()->type_name("");
  stacks->add_option("ID", options.ids, "Ids of stacks")->required()->type_name("")->check(whole_number);
  stacks->add_flag("--json", options.json, "Print JSON");
}

void add_export(CLI::App& app, Query& query, ExportOptions& options) {
  std::vector<std::string> formats;
  std::string footer = "Formats:\n";
  for (const ExportFormat& format : export_formats()) {
    formats.emplace_back(format.name);
    footer += fmt::format("  {:<8}  {}\n", format.name, format.description);
  }
  footer.append("\n").append(export_example);
  CLI::App* command =
      add_reader(app, "export", "Write a run in the format of another tool", footer.c_str(), query);
  add_choice(*command, "--format", options.format, "See below", formats)->required();
  command->add_option("-o,--output", options.output, "The file to make, or - for the standard output")
      ->required()
      ->type_name("OUT")
      ->check(file_name);
  add_choice(*command, "--layer", options.layer,
             "By default in_use if there is one, else allocated; for rows, all",
             {"allocated", "in_use", "pinned", "managed", "imported"});
  add_choice(*command, "--measure", options.measure, "What a site counts with [peak]",
             {"peak", "total", "live"});
  add_filters(*command, query.filter);
}

void add_merge(CLI::App& app, MergeOptions& options) {
  CLI::App* merge =
      app.add_subcommand("merge", "Join recordings into one file that can be read on any machine");
  merge->add_option("FILE", options.files, "Recordings, or folders of them")->required()->type_name("");
  merge->add_option("-o,--output", options.output, "The file to make")
      ->required()
      ->type_name("OUT")
      ->check(file_name);
  merge->add_flag("--force", options.force, "Replace it if it is a recording");
  merge->footer(merge_footer);
}

/// Cuts off the program of `run`, which starts after -- or at the first word that is no option. The parser
/// must never see its arguments, since it would give a meaning to some, such as [a,b] and ++.
std::vector<std::string> take_program(std::vector<std::string>& arguments, const CLI::App& run) {
  if (arguments.empty() || arguments.front() != run.get_name()) return {};
  auto word = arguments.begin() + 1;
  for (; word != arguments.end() && word->starts_with('-') && *word != "--"; ++word) {
    // The last letter of -qo may be the one that takes a value.
    const bool is_cluster = !word->starts_with("--") && word->find_first_not_of("-q") + 1 == word->size();
    const CLI::Option* option = run.get_option_no_throw(is_cluster ? std::string{'-', word->back()} : *word);
    if (option != nullptr && option->get_items_expected_max() != 0 && word + 1 != arguments.end()) ++word;
  }
  std::vector<std::string> program(word != arguments.end() && *word == "--" ? word + 1 : word,
                                   arguments.end());
  arguments.erase(word, arguments.end());
  return program;
}

std::unique_ptr<CLI::App> grammar_for(Invocation& wanted) {
  auto app = std::make_unique<CLI::App>(overview, "memtally");
  app->set_version_flag("--version", "memtally " MEMTALLY_VERSION, "Print the version and exit");
  app->add_flag("--library", wanted.wants_library, "Print where libmemtally.so is and exit");
  app->require_subcommand(0, 1);
  add_run(*app, wanted.run);
  add_attach(*app, wanted.attach);
  add_report(*app, wanted.query, wanted.page);
  add_leaks(*app, wanted.query, wanted.suppressions);
  add_fit(*app, wanted.query, wanted.fit);
  add_diff(*app, wanted.query, wanted.runs, wanted.page);
  add_check(*app, wanted.query, wanted.check);
  add_top(*app, wanted.query, wanted.top);
  add_metrics(*app, wanted.query, wanted.listen);
  add_export(*app, wanted.query, wanted.exporting);
  add_merge(*app, wanted.merge);
  add_stacks(*app, wanted.stacks);
  app->add_subcommand("doctor", "Check the driver, GPUs, CUPTI and settings, and make a test recording")
      ->footer(doctor_footer)
      ->add_flag("--strict", wanted.is_strict, "Exit 1 if there is a problem");
  CLI::App* completion =
      app->add_subcommand("completion", "Print the script that completes memtally in a shell");
  add_choice(*completion->footer(completion_footer), "SHELL", wanted.shell, "The shell", {"bash", "zsh"})
      ->required();
  app->add_subcommand("man", "Print the man page")->footer(man_footer);
  app->footer(overview_footer);
  return app;
}

/// The parser reads [a,b] as a list and ++ as the end of a subcommand. So a word that it might take for
/// either gets this letter in front, which each option takes off again.
constexpr char literal_mark = '\x01';

void keep_words_literal(CLI::App& app, std::vector<std::string>& arguments) {
  for (std::string& word : arguments) {
    if (word.starts_with('[') || word == "++" || word.starts_with(literal_mark))
      word.insert(0, 1, literal_mark);
  }
  const auto unmarked = [](const std::string& word) {
    return word.substr(word.starts_with(literal_mark) ? 1 : 0);
  };
  for (CLI::App* command : app.get_subcommands([](CLI::App*) { return true; })) {
    for (CLI::Option* option : command->get_options()) {
      if (option->get_items_expected_max() != 0) option->transform(unmarked);
    }
  }
}

CommandOutline outline_of(const CLI::App& command) {
  CommandOutline outline{command.get_name(), command.get_description(), command.get_footer(), {}};
  for (const CLI::Option* option : command.get_options()) {
    OptionOutline& entry = outline.options.emplace_back();
    for (const std::string& name : option->get_snames()) entry.names.push_back("-" + name);
    for (const std::string& name : option->get_lnames()) entry.names.push_back("--" + name);
    if (option->get_items_expected_max() != 0) entry.value = option->get_type_name();
    if (entry.is_positional() && entry.value.empty()) entry.value = option->get_name(true);
    entry.description = option->get_description();
    entry.required = option->get_required();
    entry.repeats = option->get_items_expected_max() > 1;
  }
  return outline;
}

}  // namespace

std::optional<Invocation> parse_command_line(std::vector<std::string> arguments) {
  Invocation wanted;
  const auto app = grammar_for(wanted);
  const auto is_named = [&](const CLI::App* command) { return command->get_name() == arguments.front(); };
  if (!arguments.empty() && arguments.front() == "parquet")
    throw Error("for Parquet, use python -m memtally parquet");
  if (!arguments.empty() && !arguments.front().starts_with('-') && app->get_subcommands(is_named).empty()) {
    throw Error(
        "'" + arguments.front() +
        "' is not a command; memtally --help lists them. To record a program, use memtally run -- PROGRAM");
  }
  wanted.run.command = take_program(arguments, *app->get_subcommand("run"));
  const auto chosen = [&] {
    return app->get_subcommands().empty() ? "" : app->get_subcommands().front()->get_name();
  };
  keep_words_literal(*app, arguments);
  try {
    std::reverse(arguments.begin(), arguments.end());
    app->parse(arguments);
  } catch (const CLI::Success& request) {
    app->exit(request);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    std::string message = error.what();
    std::erase(message, literal_mark);
    throw Error(message + ". See memtally " + chosen() + (chosen().empty() ? "" : " ") + "--help");
  }
  wanted.command = chosen();
  if (wanted.command == "run" && wanted.run.command.empty())
    throw Error("name a program to run, as in: memtally run -o app.db -- ./app");
  return wanted;
}

std::string overall_help() {
  Invocation unused;
  return grammar_for(unused)->help();
}

Outline outline_of_command_line() {
  Invocation unused;
  const auto app = grammar_for(unused);
  Outline outline{outline_of(*app), {}};
  for (const CLI::App* command : app->get_subcommands({})) outline.commands.push_back(outline_of(*command));
  return outline;
}

}  // namespace memtally
