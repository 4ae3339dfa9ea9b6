#include <unistd.h>

#include "schema/base/injection.hpp"
#include "schema/base/launcher.hpp"
#include "schema/base/settings.hpp"
#include "schema/store/format.hpp"
#include "tools/cli/commands/commands.hpp"
#include "tools/launch/capture_choice.hpp"
#include "tools/launch/earlier.hpp"
#include "tools/launch/installation.hpp"
#include "tools/launch/parts.hpp"
#include "tools/open/job_gaps.hpp"
#include "tools/open/merged_file.hpp"
#include "tools/open/replays.hpp"
#include "tools/output/text/text_report.hpp"

namespace memtally {
namespace {

constexpr const char* likely_reasons = R"(  Likely reasons:
  - the program ended before its first CUDA call, or fell back to the CPU
  - there is no GPU or NVIDIA driver here (try memtally doctor), or CUDA_VISIBLE_DEVICES hides it
  - the work ran where memtally's variables did not follow: under sudo, in a container, on another node
  - another tool, such as nsys or compute-sanitizer, put its own injection in memtally's place,
    and the run was without --capture direct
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

/// Sets aside the recordings of ranks that the earlier job had and this one has not. A report on the folder
/// would count them as part of this job.
void set_surplus_ranks_aside(const RunOptions& options, ProcessIdentity other, const Path& output) {
  // The earlier job's size is unknown, so the search ends after this many ranks in a row without a recording.
  constexpr std::int64_t longest_run_without_cuda = 64;
  for (std::int64_t rank = launcher_ranks(), last = rank; rank - last < longest_run_without_cuda; ++rank) {
    other.rank = rank;
    const Path stale = output_for(options, other);
    if (stale == output || !(has_recording_marks(stale) || name_is_taken(parts_folder(stale)))) continue;
    last = rank;
    try {
      check_can_set_aside(stale);
      if (!set_aside(stale)) continue;
    } catch (const Error& error) {
      tell("this job has no rank " + std::to_string(rank) + ", but its recording stays: " + error.what());
      continue;
    }
    tell("this job has no rank " + std::to_string(rank) + ", so its recording is now " +
         earlier_path(stale).string());
  }
}

void apply_variables(RunOptions& options) {
  if (options.output.empty()) options.output = environment("MEMTALLY_OUTPUT");
  options.force |= environment_flag("MEMTALLY_FORCE");
  options.quiet |= environment_flag("MEMTALLY_QUIET");

  const char* source = options.max_size.empty() ? "MEMTALLY_MAX_SIZE: " : "--max-size: ";
  if (options.max_size.empty()) options.max_size = environment("MEMTALLY_MAX_SIZE");
  if (options.max_size.empty()) return;
  try {
    const std::uint64_t bytes = parse_size(options.max_size);
    if (const auto note = missing_unit_note(options.max_size)) {
      tell(source + *note);
      // With a unit, the job's processes need not each say so again.
      options.max_size = std::to_string(bytes) + "B";
    }
  } catch (const Error& error) {
    throw Error(source + std::string(error.what()));
  }
}

std::optional<CaptureWay> capture_for(const RunOptions& options) {
  const std::optional<CaptureWay> way = options.capture.empty()       ? chosen_capture()
                                        : options.capture == "direct" ? CaptureWay::direct
                                                                      : CaptureWay::cupti;
  if (way == CaptureWay::direct && (options.kernel_times || options.migrations))
    throw Error(std::string(options.kernel_times ? "--kernel-times" : "--migrations") +
                " needs CUPTI, and so does not go with direct capture");
  return way;
}

Variables variables_for(const RunOptions& options, const Path& output) {
  Variables variables =
      recording_variables(capture_for(options), options.command, Parts::pattern_for(output));
  if (!fits_python_path(library_path().string()))
    tell(
        "PYTHONPATH cannot name memtally's folder, which has a colon in it, so CuPy's arrays will not be "
        "seen");
  if (options.kernel_times) variables["MEMTALLY_KERNEL_TIMES"] = "1";
  if (options.uses) variables["MEMTALLY_USES"] = "1";
  if (options.migrations) variables["MEMTALLY_MIGRATIONS"] = "1";
  if (!options.max_size.empty()) variables["MEMTALLY_MAX_SIZE"] = options.max_size;
  return variables;
}

void explain_no_recording(const RunOptions& options, const Variables& variables, const Path& output,
                          const ProcessIdentity& us, const Ending& ending) {
  for (const std::string& word : options.command) {
    const auto tool = rival_tool(word);
    if (tool && !variables.contains("LD_PRELOAD"))
      return tell("nothing was recorded: " + displaced_by(*tool));
  }
  tell("no process used CUDA, so nothing was recorded.");
  if (!options.quiet) write_all(STDERR_FILENO, likely_reasons);
  // A rank that failed before it came to CUDA is missing from its job.
  if (us.rank && us.world_size > 1 && ending.status == 0) leave_idle_note(output, {*us.rank, *us.world_size});
}

/// Runs the job into an output whose name is free, and returns its exit status.
int record_job(const RunOptions& options, const Variables& variables, const Path& output,
               const ProcessIdentity& us, const std::optional<Permissions>& permissions) {
  Parts parts(output, permissions);
  pid_t pid = 0;
  Ending ending;
  {
    Child child(options.command, variables);
    pid = child.pid();
    remove_idle_note(output);
    ending = child.wait([&] { parts.start_watching(); });
  }

  // Whatever goes wrong from here on, the exit status is the program's.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    if (parts.gather(pid, ending)) {
      if (options.force && has_run(earlier_path(output)) && has_figures(output))
        remove_run(earlier_path(output));
      if (!options.quiet) print_summary(output);
    } else {
      explain_no_recording(options, variables, output, us, ending);
    }
  } catch (const std::exception& error) {
    tell(error.what());
    std::error_code unreadable;
    if (!name_is_taken(output) && !std::filesystem::is_empty(parts_folder(output), unreadable) && !unreadable)
      tell("what there is of it is kept in " + parts_folder(output).string());
  }
  return ending.status.value_or(0);
}

/// Does what record_job() does, for an output that may hold a recording already.
int replace_with_job(const RunOptions& options, const Variables& variables, const Path& output,
                     const ProcessIdentity& us) {
  check_can_set_aside(output);
  check_can_start(options.command.front());
  const auto permissions = permissions_to_keep(output);
  if (us.rank == 0) set_surplus_ranks_aside(options, us, output);
  const bool was_set_aside = set_aside(output);
  int status = 0;
  try {
    status = record_job(options, variables, output, us, permissions);
  } catch (const Error&) {
    // The job never started.
    if (was_set_aside && !has_run(output)) restore_earlier(output);
    throw;
  }
  if (has_run(earlier_path(output))) {
    const Path earlier = earlier_path(output);
    tell("the earlier recording is kept as " +
         (name_is_taken(earlier) ? earlier : parts_folder(earlier)).string());
  }
  return status;
}

}  // namespace

void print_summary(const Path& output) {
  JobSummary job = summarise(open_inputs({output}), {});
  add_brief_replays(job.worst_process());
  write_all(STDERR_FILENO, "\n" + render_text(job, default_top, Style(STDERR_FILENO)) + "\n");
  tell("saved as " + output.string());
}

int run_command(RunOptions options) {
  apply_variables(options);
  const ProcessIdentity us = identify_this_process();
  const Path output = output_for(options, us);
  check_output(output, options.force);
  const Variables variables = variables_for(options, output);
  try {
    if (options.force) return replace_with_job(options, variables, output, us);
    return record_job(options, variables, output, us, std::nullopt);
  } catch (const CannotStart& error) {
    tell(error.what());
    return error.exit_status;
  }
}

}  // namespace memtally
