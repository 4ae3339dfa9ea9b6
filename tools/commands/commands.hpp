// The subcommands. Each returns the exit status, or throws an error for the user.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/analysis/summary.hpp"

namespace memtally {

inline constexpr int exit_bad_input = 2;

struct RunOptions {
  std::string output;
  std::string max_size;
  bool force = false;
  bool quiet = false;
  bool kernel_times = false;
  std::vector<std::string> command;
};
int run_command(RunOptions options);

struct ReportOptions {
  std::vector<std::string> files;
  bool json = false;
  std::optional<std::size_t> top;
  Filter filter;
};
int report_command(const ReportOptions& options);

struct MergeOptions {
  std::vector<std::string> files;
  std::string output;
  bool force = false;
};
int merge_command(const MergeOptions& options);

int doctor_command();

}  // namespace memtally
