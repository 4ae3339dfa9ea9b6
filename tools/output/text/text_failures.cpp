#include "tools/output/text/text_failures.hpp"

#include <algorithm>
#include <map>
#include <span>
#include <utility>

#include "schema/base/text.hpp"
#include "tools/analysis/footprint.hpp"
#include "tools/output/text/growth_words.hpp"
#include "tools/output/text/text_footprint.hpp"
#include "tools/output/text/units.hpp"
#include "tools/output/text/words.hpp"

namespace memtally {
namespace {

/// A refusal, with the GPU that it concerns if any.
struct Entry {
  const Failure* failure;
  const DeviceSummary* device;
  std::uint64_t count = failure->record.count;
};

/// "a stream", but "an event".
std::string with_article(const std::string& noun) {
  return (noun.find_first_of("aeiou") == 0 ? "an " : "a ") + noun;
}

/// Says which of an entry's refusals is shown, if it has several.
std::string place_among_others(const Entry& entry) {
  const FailureRecord& record = entry.failure->record;
  if (entry.count == 1) return "";
  if (record.many_sites) return fmt::format(" (one of {} at further sites)", grouped(entry.count));
  return fmt::format(" ({} of {} here)", record.count == 1 ? "the first" : "one", grouped(entry.count));
}

std::string request_of(const FailureRecord& record) {
  std::string bytes = record.bytes ? human_bytes(*record.bytes) : "memory";
  const std::string name = printable(short_cause(record.name));
  const std::string per_thread = " (" + human_bytes(record.per_thread) + " per thread)";
  switch (record.purpose) {
    case Purpose::launch:
      if (record.per_thread != 0) return bytes + " of local memory for " + name + per_thread;
      return bytes + (record.bytes ? " of device heap for " : " to launch ") + name;
    case Purpose::module:
      return bytes + " for the code of " + (name.empty() ? "a module" : name);
    case Purpose::graph:
      return bytes + " for a graph";
    case Purpose::limit:
      return bytes + " for the " + name + (record.per_thread != 0 ? " limit" + per_thread : "");
    case Purpose::context:
      return bytes + " for " + with_article(name.empty() ? "context" : name);
    case Purpose::block:
      return bytes;
    case Purpose::allocation:
      break;
  }
  return bytes +
         (record.kind == MemoryKind::pinned    ? " of pinned memory"
          : record.kind == MemoryKind::managed ? " of managed memory"
                                               : "") +
         (name.empty() ? "" : " for " + name);
}

std::string pieces_of(const CacheLayout& cache, std::uint64_t wanted) {
  const std::string idle = human_bytes(cache.idle_bytes);
  if (cache.largest_idle_bytes < wanted)
    return fmt::format("{} was cached but in pieces; the largest was {}", idle,
                       human_bytes(cache.largest_idle_bytes));
  return fmt::format("{} was cached, but its largest piece ({}) was kept for another stream, pool or graph",
                     idle, human_bytes(cache.largest_idle_bytes));
}

std::string reason_for(const Entry& entry) {
  const auto& cache = entry.failure->cache;
  const FailureRecord& record = entry.failure->record;
  const std::string free =
      record.device_free_bytes ? human_bytes(*record.device_free_bytes) : "an unknown amount";
  switch (entry.failure->cause) {
    case Cause::too_large:
      return fmt::format("more than the whole card ({})", human_bytes(entry.device->record.capacity));
    case Cause::fragmentation:
      if (cache) return pieces_of(*cache, record.bytes.value_or(0));
      return fmt::format("its pool had enough idle, but in pieces; the card had {} free", free);
    case Cause::device_full:
      if (cache)
        return fmt::format("the card had {} free; {} was in use and {} cached", free,
                           human_bytes(cache->in_use_bytes), human_bytes(cache->idle_bytes));
      return fmt::format("the card had {} free", free);
    case Cause::limit:
      if (cache) return fmt::format("over the limit set for this process; the card had {} free", free);
      return fmt::format("over its pool's limit; the card had {} free", free);
    case Cause::host:
      return "the host could not pin that much; the GPU's memory is not the cause";
    case Cause::unknown:
      break;
  }
  return printable(record.error) + (record.device_free_bytes && record.kind != MemoryKind::managed
                                        ? ", though the card had " + free + " free"
                                        : "");
}

void add_holders(Page& page, const Entry& entry) {
  const Failure& failure = *entry.failure;
  const bool is_of_unknown_size = failure.own_parts && !failure.record.bytes;
  if ((!failure.found_gpu_full() && !is_of_unknown_size) || entry.device->record.capacity == 0) return;
  const auto add = [&](std::uint64_t bytes, bool estimated, const std::string& who) {
    page.line("  {:>11}  {}", part_bytes(static_cast<std::int64_t>(bytes), estimated), who);
  };
  const DeviceRecord& gpu = entry.device->record;
  const bool is_exact = gpu.source == SampleSource::process;
  page.line("  Who held the {} of GPU {}:", human_bytes(gpu.capacity), gpu.id);
  if (!failure.own_parts->empty()) add(sum_of(*failure.own_parts), !is_exact, "this process");
  add_parts(page, *failure.own_parts, 15);

  const std::size_t shown = std::min(failure.others.size(), page.top);
  for (const Holder& other : std::span(failure.others).first(shown)) {
    add(other.bytes, other.estimated,
        other.program ? fmt::format("{} (pid {}), also recorded", printable(*other.program), other.pid)
                      : fmt::format("pid {}, which is not in this recording", other.pid));
  }
  std::uint64_t rest = 0;
  for (const Holder& other : std::span(failure.others).subspan(shown)) rest += other.bytes;
  if (rest != 0) add(rest, false, counted(failure.others.size() - shown, "more process"));
  if (const std::uint64_t bytes = failure.unaccounted_bytes.value_or(0); bytes != 0) {
    add(bytes, false,
        is_exact ? "the driver, managed memory, or processes that NVML does not show"
                 : "unrecorded processes, the driver, or managed memory");
  }
}

void add_fragmenting_sites(Page& page, const Failure& failure) {
  constexpr std::size_t max_sites = 3;
  if (failure.cause != Cause::fragmentation || failure.fragmenting_sites.empty()) return;
  page.line("  What kept the cached memory in pieces:");
  for (const FragmentingSite& fragmenting :
       std::span(failure.fragmenting_sites)
           .first(std::min({failure.fragmenting_sites.size(), page.top, max_sites}))) {
    page.line("  {:>11}  idle beside {} in {}", human_bytes(fragmenting.idle_bytes),
              human_bytes(fragmenting.site.amount.bytes), counted(fragmenting.site.amount.count, "block"));
    page.place(fragmenting.site.stack, 17);
  }
}

void add_own_sites(Page& page, const Failure& failure) {
  if (!failure.at_refusal || failure.cause == Cause::too_large) return;
  const auto& [layer, sites, growing] = *failure.at_refusal;
  if (!sites) {
    page.line("  What it held then is unknown, since the size limit had been reached.");
  } else if (!sites->empty()) {
    page.line("  What it had {} then:", layer_title(layer));
    page.sites(*sites);
  }
  // For a fatal refusal, the verdict has said this.
  if (const Growth* growth = failure.fatal_growth(); growth != nullptr && !failure.fatal)
    page.line("  Until then, {}.", growth_claim(*growth));
}

void add_failure(Page& page, const Entry& entry, bool in_full) {
  const Failure& failure = *entry.failure;
  page.line("  {} refused by {}{}: {}", request_of(failure.record), printable(failure.record.api),
            place_among_others(entry), reason_for(entry));
  page.place(failure.stack, 4);
  if (!in_full) return;
  add_own_sites(page, failure);
  add_fragmenting_sites(page, failure);
  add_holders(page, entry);
  add_advice(page, failure.advice);
}

/// Groups refusals by site, so that a loop that retries is shown once, by its first attempt.
std::vector<Entry> grouped_by_site(const std::vector<Entry>& entries) {
  std::vector<Entry> groups;
  std::map<std::tuple<Stack, Cause, std::string, const DeviceSummary*>, std::size_t> index;
  for (const Entry& entry : entries) {
    const Failure& failure = *entry.failure;
    const auto [place, is_new] =
        index.try_emplace({failure.record.many_sites ? Stack() : site_key(failure.stack), failure.cause,
                           failure.record.error, entry.device},
                          groups.size());
    if (is_new) {
      groups.push_back(entry);
    } else {
      groups[place->second].count += entry.count;
    }
  }
  return groups;
}

void add_others(Page& page, const std::vector<Entry>& entries, bool explain_one) {
  if (entries.empty()) return;
  std::uint64_t all = 0;
  std::uint64_t recovered = 0;
  for (const Entry& entry : entries) {
    all += entry.count;
    if (entry.failure->recovered) recovered += entry.count;
  }
  const std::string which = recovered == all ? (recovered == 1 ? "it" : "all")
                            : recovered == 0 ? "none"
                                             : grouped(recovered);
  page.line("\n{}",
            page.style.strong(fmt::format("{} refused; the program recovered from {}",
                                          counted(all, explain_one ? "request" : "other request"), which)));

  const std::vector<Entry> groups = grouped_by_site(entries);
  std::uint64_t rest = all;
  for (const Entry& group : page.first_of(groups)) {
    const bool has_more_to_say = group.failure->found_gpu_full() || !group.failure->advice.empty() ||
                                 group.failure->fatal_growth() != nullptr;
    add_failure(page, group, has_more_to_say && std::exchange(explain_one, false));
    rest -= group.count;
  }
  if (rest != 0) page.line("  {}", page.style.faint(fmt::format("and {} more", grouped(rest))));
}

}  // namespace

void add_failures(Page& page, const ProcessSummary& process) {
  std::vector<Entry> entries;
  for (const DeviceSummary& device : process.devices) {
    for (const Failure& failure : device.failures) entries.push_back({&failure, &device});
  }
  for (const Failure& failure : process.failures) entries.push_back({&failure, nullptr});
  std::ranges::stable_sort(entries, {}, [](const Entry& entry) { return entry.failure->record.time; });

  const auto fatal = std::ranges::find_if(entries, [](const Entry& entry) { return entry.failure->fatal; });
  const bool has_fatal = fatal != entries.end();
  if (has_fatal) {
    const bool on_host = fatal->failure->cause == Cause::host;
    page.line("\n{}", page.style.bad(fmt::format("Out of {}memory at {}", on_host ? "host " : "",
                                                 human_duration(fatal->failure->record.time))));
    add_failure(page, *fatal, true);
    entries.erase(fatal);
  }
  add_others(page, entries, !has_fatal);
}

}  // namespace memtally
