// The command line: options and help. The work is in commands/.
#include <CLI/CLI.hpp>

#include "tools/commands/commands.hpp"
#include "tools/render/terminal.hpp"

namespace memtally {
namespace {

constexpr const char* overview =
    R"(memtally shows where a CUDA program's GPU memory went, without changing or rebuilding the program.
)";

constexpr const char* overview_footer = R"(Examples:
  memtally run -o app.db -- ./app --size 4096
  memtally report app.db

To record without this command:
  CUDA_INJECTION64_PATH=PREFIX/lib/libmemtally.so MEMTALLY_OUTPUT=app.db ./app)";

constexpr const char* run_footer =
    R"(The program keeps its stdin, stdout and signals, and memtally exits as it did (128+N after signal N).
Every process of the job is recorded. The summary goes to stderr.

Each option is also a variable: MEMTALLY_OUTPUT, MEMTALLY_FORCE, MEMTALLY_QUIET, MEMTALLY_KERNEL_TIMES and
MEMTALLY_MAX_SIZE. MEMTALLY_LOG=FILE or MEMTALLY_LOG=stderr gives diagnostics.

Examples:
  memtally run -o app.db -- ./app --size 4096
  memtally run -o job.db -- mpirun -n 4 ./solver)";

constexpr const char* report_footer =
    R"(Peak is the most that was held at one instant; total is the sum of all granted requests.
Exits 0, or 2 on bad usage or a file that cannot be read.

Examples:
  memtally report app.db
  memtally report --json app.db | jq '.gpus[].allocated_peak_bytes')";

constexpr const char* merge_footer =
    R"(A process that is given twice counts once, from the file that knows most.

Example:
  memtally merge -o job.db out/)";

const CLI::Validator file_name(
    [](const std::string& text) { return text.empty() ? "the name is empty" : ""; }, "");

/// CLI11's own conversion would let a negative number wrap.
const CLI::Validator whole_number(
    [](const std::string& text) {
      const bool valid =
          !text.empty() && text.size() < 19 && text.find_first_not_of("0123456789") == std::string::npos;
      return valid ? "" : "'" + text + "' is not a whole number";
    },
    "");

void add_run(CLI::App& app, RunOptions& options) {
  CLI::App* run = app.add_subcommand("run", "Run a program, record its GPU memory, and print a summary");
  run->add_option("-o,--output", options.output,
                  "The recording; %p is a pid, %h the host, %r the rank [memtally.%p.db]")
      ->type_name("FILE")
      ->check(file_name);
  run->add_flag("--force", options.force, "Replace the recording if it exists");
  run->add_flag("-q,--quiet", options.quiet, "Print no summary");
  run->add_flag("--kernel-times", options.kernel_times,
                "Record when kernels ran on the GPU (slows graphs about 2.5x)");
  run->add_option("--max-size", options.max_size,
                  "Past this size per process, keep figures but no more rows [1GiB]")
      ->type_name("SIZE");
  run->add_option("PROGRAM", options.command, "The program and its arguments, after --")->type_name("");
  run->footer(run_footer);
}

void add_report(CLI::App& app, ReportOptions& options) {
  CLI::App* report =
      app.add_subcommand("report", "Show peak and total memory, and the lines that held the peak");
  report->add_option("FILE", options.files, "Recordings, or folders of them")->required()->type_name("");
  report->add_flag("--json", options.json, "Print JSON");
  report->add_option("--top", options.top, "How many sites to list [5; with --json, all]")
      ->type_name("N")
      ->check(whole_number);
  report->add_option("--device", options.filter.device, "Only this GPU: its number, or the start of its UUID")
      ->type_name("D");
  report->add_option("--pid", options.filter.pid, "Only this process")->type_name("P")->check(whole_number);
  report->footer(report_footer);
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

int dispatch(std::vector<std::string> arguments) {
  CLI::App app(overview, "memtally");
  app.set_version_flag("--version", "memtally " MEMTALLY_VERSION, "Print the version and exit");
  app.footer(overview_footer);
  app.require_subcommand(0, 1);
  RunOptions run;
  ReportOptions report;
  MergeOptions merge;
  add_run(app, run);
  add_report(app, report);
  add_merge(app, merge);
  app.add_subcommand("doctor", "Check the driver, GPUs, CUPTI and settings, and make a test recording");

  const auto is_named = [&](const CLI::App* command) { return command->get_name() == arguments.front(); };
  if (!arguments.empty() && !arguments.front().starts_with('-') && app.get_subcommands(is_named).empty()) {
    throw Error("'" + arguments.front() +
                "' is not a command. To record a program, use memtally run -- PROGRAM");
  }
  run.command = take_program(arguments, *app.get_subcommand("run"));
  try {
    std::reverse(arguments.begin(), arguments.end());
    app.parse(arguments);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    const auto chosen = app.get_subcommands();
    throw Error(error.what() + std::string(". See memtally ") +
                (chosen.empty() ? "" : chosen.front()->get_name() + " ") + "--help");
  }

  if (app.got_subcommand("report")) return report_command(report);
  if (app.got_subcommand("merge")) return merge_command(merge);
  if (app.got_subcommand("doctor")) return doctor_command();
  if (!app.got_subcommand("run")) {
    std::cerr << app.help();
    return exit_bad_input;
  }
  if (run.command.empty()) throw Error("name a program to run, as in: memtally run -o app.db -- ./app");
  return run_command(run);
}

}  // namespace
}  // namespace memtally

int main(int count, char** arguments) {
  try {
    return memtally::dispatch({arguments + 1, arguments + count});
  } catch (const std::exception& error) {
    memtally::tell(error.what());
    return memtally::exit_bad_input;
  }
}
