// The prose of --help.
#pragma once

namespace memtally {

inline constexpr const char* overview =
    R"(memtally shows where a CUDA program's GPU memory went, without changing or rebuilding the program.
)";

inline constexpr const char* overview_footer = R"(Examples:
  memtally run -o app.db -- ./app --size 4096
  memtally report app.db

To record without this command:
  CUDA_INJECTION64_PATH=PREFIX/lib/libmemtally.so MEMTALLY_OUTPUT=app.db ./app)";

inline constexpr const char* run_footer =
    R"(The program keeps its stdin, stdout and signals, and memtally exits as it did (128+N after signal N).
Every process of the job is recorded. The summary goes to stderr.

Each option is also a variable: MEMTALLY_OUTPUT, MEMTALLY_FORCE, MEMTALLY_QUIET, MEMTALLY_KERNEL_TIMES and
MEMTALLY_MAX_SIZE. MEMTALLY_LOG=FILE or MEMTALLY_LOG=stderr gives diagnostics.

Examples:
  memtally run -o app.db -- ./app --size 4096
  memtally run -o job.db -- mpirun -n 4 ./solver)";

inline constexpr const char* report_footer =
    R"(Peak is the most that was held at one instant; total is the sum of all granted requests.
Exits 0, or 2 on bad usage or a file that cannot be read.

Examples:
  memtally report app.db
  memtally report --html app.html app.db
  memtally report --from 30s --to 1min --range backward app.db
  memtally report --json app.db | jq '.gpus[].allocated_peak_bytes')";

inline constexpr const char* leaks_footer =
    R"(A site keeps growing if what it never gives back rises all through the run. What is merely live at the end
is listed apart. Exits 0 whatever it finds: for CI, use memtally check --no-growth.

A line of a suppressions file is part of a function, file, file:line or module; * matches anything.

Example:
  memtally leaks --suppressions known.txt app.db)";

inline constexpr const char* diff_footer =
    R"(Sites are matched by their functions and the order of their lines, so the program may have been rebuilt.

Example:
  memtally diff main.db branch.db)";

inline constexpr const char* check_footer =
    R"(Each process on each GPU is held to the limits. K, M, G and KiB, MiB, GiB count in 1024s; KB, MB, GB in 1000s.
Exits 0 within them, 1 when one is exceeded, 2 on bad usage or a file that cannot be read, and 3 when it cannot
judge: the recording is incomplete, was cut short or lacks that layer.

Example:
  memtally check --max-footprint 24GiB --no-growth app.db)";

inline constexpr const char* top_footer =
    R"(It ends with the job, or on q. Where the output is no terminal it prints one view.

Example:
  memtally run -o app.db -- ./app &
  memtally top app.db)";

inline constexpr const char* export_footer = R"(Formats:
  perfetto  a trace with a counter for each layer, ranges and refusals, for Perfetto's viewer
  pprof     sites at the peak, in total and at the end, for go tool pprof
  folded    one line for each stack, for flame graph tools
  csv       one row for each block

Example:
  memtally export --format pprof -o app.pb.gz app.db && go tool pprof -top app.pb.gz)";

inline constexpr const char* merge_footer =
    R"(A process that is given twice counts once, from the file that knows most.

Example:
  memtally merge -o job.db out/)";

}  // namespace memtally
