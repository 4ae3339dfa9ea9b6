#include "tools/open/job_gaps.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "schema/base/text.hpp"
#include "schema/query/recording.hpp"
#include "schema/store/job_store.hpp"
#include "tools/open/packed_recording.hpp"

namespace memtally {
namespace {

// Merged files hold notices that start with these words, so they are part of the format.
constexpr std::string_view ranks_prefix = "the job is not whole: ";
constexpr std::string_view unread_prefix = "a recording was not read: ";
constexpr std::string_view idle_prefix = "never used CUDA: rank ";
constexpr std::array job_prefixes{ranks_prefix, unread_prefix, idle_prefix};
/// An unread recording's notice ends with this and its id, if that is known.
constexpr std::string_view id_label = ". Its id is ";

constexpr std::size_t max_unread_shown = 10;

std::string idle_notice(const IdleRank& idle) {
  return fmt::format("{}{} of {}", idle_prefix, idle.rank, idle.world_size);
}

void add_idle_rank(std::set<IdleRank>& ranks, std::string_view notice) {
  constexpr std::string_view separator = " of ";
  const std::size_t middle = notice.find(separator, idle_prefix.size());
  if (!notice.starts_with(idle_prefix) || middle == std::string_view::npos) return;
  const auto rank = parse_count(notice.substr(idle_prefix.size(), middle - idle_prefix.size()));
  const auto size = parse_count(trimmed(notice.substr(middle + separator.size())));
  if (rank && size && *rank < *size) ranks.insert({*rank, *size});
}

std::string unread_notice(const UnreadRecording& unread) {
  return fmt::format("{}{} {}{}{}", unread_prefix, unread.name.filename().string(), unread.problem,
                     unread.recording_id.empty() ? "" : id_label, unread.recording_id);
}

/// What the files of a job say about it as a whole.
class JobEvidence {
 public:
  explicit JobEvidence(const Inputs& inputs)
      : scope_(inputs.has_folder ? RankScope::whole_job : RankScope::chosen_files) {
    for (const UnreadRecording& each : inputs.unread) add_unread(each);
    std::set<Path> folders;
    for (const Input& input : inputs.files) {
      input.read([&](const Recording& recording) { read(recording); });
      names_.insert(input.name().filename());
      const Path folder = std::filesystem::absolute(input.name()).parent_path();
      folders.insert(folder.extension() == parts_extension ? folder.parent_path() : folder);
    }
    if (std::ranges::any_of(processes_,
                            [](const ProcessIdentity& process) { return process.world_size > 1; })) {
      for (const Path& folder : folders) read_idle_notes(folder);
    }
    std::erase_if(unread_, [&](const std::string& notice) { return was_given(notice); });
  }

  [[nodiscard]] std::vector<std::string> gaps() const {
    std::vector<std::string> all(unread_.begin(), unread_.end());
    for (const std::string& sentence : describe_missing_ranks(processes_, idle_, scope_))
      all.insert(all.begin(), std::string(ranks_prefix) + sentence);
    return all;
  }
  [[nodiscard]] const std::set<IdleRank>& idle() const { return idle_; }

 private:
  /// A packed recording is known by its ids. If those cannot be read, a file of the same name beside the
  /// archive is taken to be its unpacked copy.
  void add_unread(UnreadRecording unread) {
    const auto ids = unread.archive.empty() ? std::nullopt : recording_ids_packed_in(unread.archive);
    if (!ids && (unread.archive.empty() || !name_is_taken(unread.name)))
      unread_.insert(unread_notice(unread));
    for (const std::string& id : ids.value_or(std::vector<std::string>())) {
      unread.recording_id = id;
      unread_.insert(unread_notice(unread));
    }
  }

  void read(const Recording& recording) {
    for (const ProcessRecord& process : recording.processes()) {
      processes_.push_back(process.identity);
      ids_.insert(process.identity.recording_id);
    }
    // A merged file that lacked ranks was meant as the whole job, however few it holds.
    if (!recording.notices_starting_with(ranks_prefix).empty()) scope_ = RankScope::whole_job;
    for (const std::string& notice : recording.notices_starting_with(unread_prefix)) unread_.insert(notice);
    for (const std::string& notice : recording.notices_starting_with(idle_prefix))
      add_idle_rank(idle_, notice);
  }

  void read_idle_notes(const Path& folder) {
    constexpr std::size_t longest_note = 100;
    std::error_code error;
    for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
      if (entry.path().extension() == idle_extension && entry.is_regular_file(error))
        add_idle_rank(idle_, read_file(entry, longest_note));
    }
  }

  /// An unread recording is known by its id, or else by its file's name.
  [[nodiscard]] bool was_given(const std::string& notice) const {
    if (const std::size_t label = notice.rfind(id_label); label != std::string::npos)
      return ids_.contains(notice.substr(label + id_label.size()));
    const std::string_view subject = std::string_view(notice).substr(unread_prefix.size());
    return std::ranges::any_of(names_,
                               [&](const std::string& name) { return subject.starts_with(name + " "); });
  }

  RankScope scope_;
  std::vector<ProcessIdentity> processes_;
  std::set<std::string> ids_;
  std::set<std::string> names_;
  std::set<std::string> unread_;
  std::set<IdleRank> idle_;
};

}  // namespace

std::vector<std::string> find_job_gaps(const Inputs& inputs) {
  std::vector<std::string> gaps = JobEvidence(inputs).gaps();
  if (gaps.size() > max_unread_shown) {
    const std::size_t others = gaps.size() - (max_unread_shown - 1);
    gaps.resize(max_unread_shown);
    gaps.back() = fmt::format("{} more recordings were not read", others);
  }
  return gaps;
}

void store_job_gaps(Database& merged, const Inputs& inputs) {
  const JobEvidence evidence(inputs);
  for (const std::string_view prefix : job_prefixes) delete_notices_by_prefix(merged, prefix);
  for (const std::string& gap : evidence.gaps()) store_notice(merged, gap, true);
  for (const IdleRank& rank : evidence.idle()) store_notice(merged, idle_notice(rank), false);
}

bool is_job_notice(std::string_view message) {
  return std::ranges::any_of(job_prefixes,
                             [&](std::string_view prefix) { return message.starts_with(prefix); });
}

void leave_idle_note(const Path& output, const IdleRank& rank) {
  const Path note = with_suffix(output, idle_extension);
  const Descriptor file(note, O_WRONLY | O_CREAT | O_EXCL);
  if (!file || !write_all(file.get(), idle_notice(rank) + "\n")) throw_errno("cannot write " + note.string());
}

void remove_idle_note(const Path& output) { ::unlink(with_suffix(output, idle_extension).c_str()); }

}  // namespace memtally
