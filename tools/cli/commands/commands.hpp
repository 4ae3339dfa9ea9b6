// The subcommands. Each returns the exit status, or throws an error for the user.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/open/summarise.hpp"
#include "tools/output/text/text_report.hpp"

namespace memtally {

inline constexpr int exit_over_budget = 1;
inline constexpr int exit_problem_found = 1;
inline constexpr int exit_bad_input = 2;
inline constexpr int exit_cannot_judge = 3;

struct RunOptions {
  std::string output;
  std::string max_size;
  std::string capture;
  bool force = false;
  bool quiet = false;
  bool kernel_times = false;
  bool uses = false;
  bool migrations = false;
  std::vector<std::string> command;
};
int run_command(RunOptions options);
/// Prints the report on a recording that has just been made, on stderr.
void print_summary(const Path& output);

struct AttachOptions {
  int pid = 0;
  std::string output;
  std::optional<Time> duration;
  bool quiet = false;
};
int attach_command(const AttachOptions& options);

/// What the commands that read recordings have in common.
struct Query {
  std::vector<std::string> files;
  Filter filter;
  bool json = false;
  std::optional<std::size_t> top;

  [[nodiscard]] std::size_t max_entries() const { return top.value_or(json ? SIZE_MAX : default_top); }
};

int report_command(const Query& query, const std::string& page);
int leaks_command(const Query& query, const std::string& suppressions);
int diff_command(const Query& query, const std::string& earlier, const std::string& later,
                 const std::string& page);

struct FitOptions {
  std::optional<std::string> card;
  std::optional<std::string> sizes;
  std::optional<std::uint64_t> at;
};
int fit_command(const Query& query, const FitOptions& options);
/// Reads the size of a card, for `fit --card` and `check --fits`.
std::uint64_t card_from(const std::string& option, const std::string& text);

struct CheckOptions {
  std::map<Layer, std::string> limits;
  std::optional<std::string> fits;
  bool no_growth = false;
  bool no_leftovers = false;
  std::string baseline;
  std::string max_increase;
  std::string suppressions;
};
int check_command(const Query& query, const CheckOptions& options);

/// How many lines `top` and `metrics` name, unless they are told.
inline constexpr std::size_t usual_live_sites = 10;

struct TopOptions {
  Time interval = 1'000'000'000;
  bool once = false;
};
int top_command(const Query& query, const TopOptions& options);
int metrics_command(const Query& query, const std::optional<std::string>& listen);

struct StacksOptions {
  std::string file;
  std::vector<StackId> ids;
  bool json = false;
};
int stacks_command(const StacksOptions& options);

struct ExportOptions {
  std::string format;
  std::string output;
  std::string layer;
  std::string measure;
};
int export_command(const Query& query, const ExportOptions& options);

struct MergeOptions {
  std::vector<std::string> files;
  std::string output;
  bool force = false;
};
int merge_command(const MergeOptions& options);

int doctor_command(bool is_strict);

}  // namespace memtally
