#include <unistd.h>

#include "schema/format.hpp"
#include "schema/injection.hpp"
#include "schema/ring_file.hpp"
#include "schema/settings.hpp"
#include "tools/child.hpp"
#include "tools/commands/commands.hpp"
#include "tools/installation.hpp"
#include "tools/output.hpp"
#include "tools/parts.hpp"
#include "tools/render/text_report.hpp"

namespace memtally {
namespace {

constexpr const char* likely_reasons = R"(  Likely reasons:
  - the program ended before its first CUDA call, or fell back to the CPU
  - there is no GPU or NVIDIA driver here (try memtally doctor), or CUDA_VISIBLE_DEVICES hides it
  - the work ran where CUDA_INJECTION64_PATH did not follow: under sudo, in a container, on another node
  - another tool, such as nsys or compute-sanitizer, put its own injection in memtally's place
  - memtally could not start in the program, and said why above
)";

/// Under `mpirun memtally run -o app.db`, each rank needs a name of its own.
Path output_for(const RunOptions& options, const ProcessIdentity& us) {
  if (options.output.empty()) return "memtally." + std::to_string(us.pid) + ".db";
  Path path = expand_output_pattern(options.output, us);
  const auto has = [&](const char* field) { return options.output.find(field) != std::string::npos; };
  if (us.rank && launcher_ranks() > 1 && !has("%r") && !has("%p") && path.has_filename()) {
    path.replace_filename(path.stem().string() + ".rank" + std::to_string(*us.rank) +
                          path.extension().string());
  }
  return path;
}

/// If the job that is replaced had more ranks, a report on the folder would count theirs into this one.
void set_surplus_ranks_aside(const RunOptions& options, ProcessIdentity other, const Path& output) {
  constexpr std::int64_t longest_run_without_cuda = 64;
  for (std::int64_t rank = launcher_ranks(), last = rank; rank - last < longest_run_without_cuda; ++rank) {
    other.rank = rank;
    const Path stale = output_for(options, other);
    if (stale == output || !has_recording_marks(stale) || is_being_written(stale)) continue;
    check_output(earlier_path(stale), true);
    move_recording(stale, earlier_path(stale));
    tell("this job has no rank " + std::to_string(rank) + ", so its recording is now " +
         earlier_path(stale).string());
    last = rank;
  }
}

void apply_variables(RunOptions& options) {
  if (options.output.empty()) options.output = environment("MEMTALLY_OUTPUT");
  options.force |= environment_flag("MEMTALLY_FORCE");
  options.quiet |= environment_flag("MEMTALLY_QUIET");

  const char* source = options.max_size.empty() ? "MEMTALLY_MAX_SIZE: " : "--max-size: ";
  if (options.max_size.empty()) options.max_size = environment("MEMTALLY_MAX_SIZE");
  try {
    if (!options.max_size.empty()) parse_size(options.max_size);
  } catch (const Error& error) {
    throw Error(source + std::string(error.what()));
  }
}

Variables variables_for(const RunOptions& options, const Parts& parts) {
  Variables variables = injection_variables(parts.pattern());
  if (!fits_python_path(variables.at("CUDA_INJECTION64_PATH")))
    tell(
        "PYTHONPATH cannot name memtally's folder, which has a colon in it, so CuPy's arrays will not be "
        "seen");
  if (options.kernel_times) variables["MEMTALLY_KERNEL_TIMES"] = "1";
  if (!options.max_size.empty()) variables["MEMTALLY_MAX_SIZE"] = options.max_size;
  for (const char* name : {"CUDA_INJECTION64_PATH", "NVTX_INJECTION64_PATH"}) {
    const std::string rival = environment(name);
    if (!rival.empty() && !names_memtally(rival)) {
      tell(std::string(name) + " names " + rival +
           "; memtally takes its place for this run, so that tool will see nothing");
    }
  }
  return variables;
}

void save_and_summarise(Parts& parts, const Path& output, pid_t child, const Ending& ending,
                        const RunOptions& options) {
  const bool quiet = options.quiet;
  if (!parts.gather(child, ending)) {
    for (const std::string& word : options.command) {
      if (const auto tool = rival_tool(word)) return tell("nothing was recorded: " + displaced_by(*tool));
    }
    tell("no process used CUDA, so nothing was recorded.");
    if (!quiet) write_all(STDERR_FILENO, likely_reasons);
    return;
  }
  if (quiet) return;
  const Style style(STDERR_FILENO);
  const JobSummary job = summarise(open_inputs({output}), {});
  write_all(STDERR_FILENO, "\n" + render_text(job, default_top, style) + "\n");
  tell("saved as " + output.string());
}

}  // namespace

int run_command(RunOptions options) {
  apply_variables(options);
  const ProcessIdentity us = identify_this_process();
  const Path output = output_for(options, us);
  Parts parts(output, options.force);
  if (options.force && us.rank == 0) set_surplus_ranks_aside(options, us, output);
  const bool had_output = name_is_taken(output);
  parts.set_earlier_aside();

  pid_t pid = 0;
  Ending ending;
  try {
    Child child(options.command, variables_for(options, parts));
    pid = child.pid();
    ending = child.wait();
  } catch (const CannotStart& error) {
    tell(error.what());
    if (had_output) move_recording(earlier_path(output), output);
    return error.exit_status;
  }

  // Whatever goes wrong from here on, the exit status is the program's.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    save_and_summarise(parts, output, pid, ending, options);
  } catch (const std::exception& error) {
    tell(error.what());
    if (!name_is_taken(output)) tell("what there is of it is kept in " + parts_folder(output).string());
  }
  if (had_output && name_is_taken(earlier_path(output)))
    tell("the earlier recording is kept as " + earlier_path(output).string());
  return ending.status.value_or(0);
}

}  // namespace memtally
