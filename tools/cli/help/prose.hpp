// The prose of --help, and so of the man page. outline.hpp says how a footer is laid out.
#pragma once

namespace memtally {

inline constexpr const char* overview =
    R"(memtally shows where a CUDA program's GPU memory went, without changing or rebuilding the program.
The manual and example recordings are in share/doc/memtally, beside its bin folder.
)";

inline constexpr const char* overview_footer = R"(Examples:
  memtally run -o app.db -- ./app --size 4096
  memtally report app.db
  CUDA_INJECTION64_PATH=$(memtally --library) MEMTALLY_OUTPUT=app.db ./app

Environment:
  MEMTALLY_OUTPUT        The recording, as run's -o
  MEMTALLY_FORCE         1 for run's --force
  MEMTALLY_QUIET         1 for run's --quiet
  MEMTALLY_CAPTURE       As run's --capture
  MEMTALLY_KERNEL_TIMES  1 for run's --kernel-times
  MEMTALLY_USES          1 for run's --uses
  MEMTALLY_MIGRATIONS    1 for run's --migrations
  MEMTALLY_MAX_SIZE      As run's --max-size
  MEMTALLY_RING_SIZE     How much may wait to be written [16MiB]
  MEMTALLY_CUPTI         The CUPTI library to use, or its folder
  MEMTALLY_LOG           A file for diagnostics, or stderr
  NO_COLOR               Turns colour off

Exit status:
  0  Success; but run exits as its program did
  1  check found a limit exceeded, or doctor --strict a problem
  2  Bad usage, or a file that cannot be read or written
  3  check cannot judge)";

inline constexpr const char* run_footer =
    R"(The program keeps its stdin, stdout and signals, and memtally exits as it did (128+N after signal N).
Every process of the job is recorded. The summary goes to stderr.

Each option is also a variable, which memtally --help lists.

Examples:
  memtally run -o app.db -- ./app --size 4096
  memtally run -o job.db -- mpirun -n 4 ./solver)";

inline constexpr const char* attach_footer =
    R"(It needs gdb or cuda-gdb, CUPTI, and permission to debug the process. What the process took earlier is one
part of its footprint. A process can be attached to only once. Exits 0, or 2 if nothing could be recorded.

Example:
  memtally attach -o app.db --for 60s 4121)";

inline constexpr const char* report_footer =
    R"(Peak is the most that was held at one instant; total is the sum of all granted requests.
Exits 0, or 2 on bad usage or a file that cannot be read.

Examples:
  memtally report app.db
  memtally report --html app.html app.db
  memtally report --from 30s --to 1min --range backward app.db
  memtally report --json app.db | jq '.gpus[].allocated_peak_bytes')";

inline constexpr const char* leaks_footer =
    R"(Memory keeps growing if it rises from step to step until the run or its loop ends. Each finding has its line,
its cause and its cure. What is merely live at the end is listed apart. Exits 0 whatever it finds: for CI, use
memtally check --no-growth.

A line of a suppressions file is part of a function, file, file:line or module; * matches anything.

Example:
  memtally leaks --suppressions known.txt app.db)";

inline constexpr const char* fit_footer =
    R"(A cache takes more on a large card than the job needs. So the recorded blocks are replayed through a model of the
allocator, under lower and lower limits and with each setting that is worth trying. Exits 0 whatever the answer: for
CI, use memtally check --fits.

Examples:
  memtally fit --card 24GiB app.db
  memtally fit --sizes 2,4 --at 48 batch2.db batch4.db
  memtally fit --sizes 2,4 --card 24GiB batch2.db batch4.db)";

inline constexpr const char* diff_footer =
    R"(Sites are matched by their functions and the order of their lines, so the program may have been rebuilt.

Examples:
  memtally diff main.db branch.db
  memtally diff --html diff.html main.db branch.db)";

inline constexpr const char* check_footer =
    R"(Each process on each GPU is held to the limits. K, M, G and KiB, MiB, GiB count in 1024s; KB, MB, GB in 1000s.
Exits 0 within them, 1 when one is exceeded or the job ran out of memory, 2 on bad usage or a file that cannot be
read, and 3 when it cannot judge: the recording is incomplete, was cut short, or lacks that layer or a rank of its job.

Examples:
  memtally check --max-footprint 24GiB --no-growth app.db
  memtally check --baseline main.db --max-increase 5% branch.db)";

inline constexpr const char* top_footer =
    R"(It ends with the job, or on q. Where the output is no terminal it prints one view, unless --json is given.

Example:
  memtally run -o app.db -- ./app &
  memtally top app.db)";

inline constexpr const char* metrics_footer =
    R"(The job may be running or finished. With --listen, the metrics are at /metrics until the command is ended, and
memtally_up is 0 for as long as the recordings cannot be read.

Examples:
  memtally metrics app.db
  memtally metrics --listen 9400 app.db)";

inline constexpr const char* stacks_footer =
    R"(The ids are those in the column stack of the SQL views. The recording is not changed.

Example:
  memtally stacks app.db 17 42)";

inline constexpr const char* export_example = R"(Example:
  memtally export --format pprof -o app.pb.gz app.db && go tool pprof -top app.pb.gz)";

inline constexpr const char* merge_footer =
    R"(A process that is given twice counts once, from the file that knows most.

Example:
  memtally merge -o job.db out/)";

inline constexpr const char* doctor_footer =
    "It says which ways of capture work, and gives the fix for each problem. Without --strict, it always "
    "exits 0.";

inline constexpr const char* completion_footer =
    R"(For a shell that does not find the installed one. In zsh this must come after compinit.

Example:
  source <(memtally completion bash))";

inline constexpr const char* man_footer = R"(For a man that does not find the installed one.

Example:
  memtally man | man -l -)";

}  // namespace memtally
