#include "tools/output/text/text_details.hpp"

#include "schema/base/text.hpp"

namespace memtally {
namespace {

std::string counts_in_words(const MigrationCounts& counts) {
  return fmt::format(
      "{} to the GPU, {} to the host{}; {}, {}", human_bytes(counts.to_gpu_bytes),
      human_bytes(counts.to_host_bytes),
      counts.between_gpus_bytes != 0 ? ", " + human_bytes(counts.between_gpus_bytes) + " between GPUs" : "",
      counted(counts.gpu_faults, "GPU fault"), counted(counts.cpu_faults, "CPU fault"));
}

const char* call_that_frees(const std::string& allocating_call) {
  if (allocating_call == "cuMemCreate") return "cuMemUnmap and cuMemRelease";
  if (allocating_call.starts_with("cuMemHostRegister")) return "cudaHostUnregister";
  return allocating_call.find("Host") != std::string::npos ? "cudaFreeHost" : "cudaFree";
}

std::string fault_in_words(const InvalidFree& free) {
  switch (free.kind) {
    case InvalidFree::Kind::double_free:
      return fmt::format("a block of {} that had already been freed", human_bytes(free.bytes));
    case InvalidFree::Kind::never_handed_out:
      return "an address that was never handed out";
    case InvalidFree::Kind::inside_block:
      return fmt::format("an address within a block of {}, and not its start", human_bytes(free.bytes));
    case InvalidFree::Kind::wrong_call:
      return fmt::format("a block of {} from {}, which needs {}", human_bytes(free.bytes),
                         printable(free.allocating_call), call_that_frees(free.allocating_call));
    case InvalidFree::Kind::unknown:
      break;
  }
  return "an address that the driver did not know";
}

}  // namespace

void add_unused_memory(Page& page, const DeviceSummary& device) {
  constexpr auto headings = std::to_array<const char*>(
      {"Never used:", "Taken long before its first use:",
       "Kept long after its last use, unless kernels find its address in memory:",
       "Not seen to be used, but the GPU may reach it in a way that cannot be followed:"});
  if (!device.unused) return;
  const UnusedMemory& unused = *device.unused;
  const std::uint64_t peak = device.innermost_layer().peak_bytes;
  page.line("\n{}",
            page.style.strong(fmt::format(
                "{} of the peak of {} on GPU {} is {}",
                unused.at_peak_bytes != 0 ? human_bytes(unused.at_peak_bytes) : "None", human_bytes(peak),
                device.record.id,
                unused.at_peak_bytes == 0 && !unused.sites.empty() ? "known to be unused" : "unused")));
  for (std::size_t kind = 0; kind < headings.size(); ++kind) {
    std::vector<Site> sites;
    for (const UnusedMemory::Entry& entry : unused.sites) {
      // A site with less than a thousandth of the peak is worth nobody's time.
      if (static_cast<std::size_t>(entry.kind) == kind && entry.site.amount.bytes >= peak / 1000)
        sites.push_back(entry.site);
    }
    if (sites.empty()) continue;
    const bool is_open = kind + 1 == headings.size() && unused.was_cut_short;
    page.line("  {}", page.style.faint(is_open ? "Not seen to be used, but the run had not come to its end:"
                                               : headings[kind]));
    page.sites(sites);
  }
  if (human_bytes(unused.tight_peak_bytes) == human_bytes(peak)) return;
  page.line("  If each block lived only from its first use to its last, the peak would be {}.",
            human_bytes(unused.tight_peak_bytes));
}

void add_migrations(Page& page, const ProcessSummary& process) {
  if (!process.migrations) return;
  const Migrations& migrations = *process.migrations;
  page.line("\n{}\n  {}", page.style.strong("Migrations of managed memory"),
            counts_in_words(migrations.counts));
  for (const Migrations::Entry& entry : page.first_of(migrations.sites)) {
    page.site(entry.site.amount, page.lines_of(entry.site.stack));
    page.line("{:33}{}", "", counts_in_words(entry.counts));
    if (entry.goes_back_and_forth)
      page.line(
          "{:33}{}", "",
          page.style.warning("It goes back and forth. Keep the work on one side, or try cudaMemAdvise."));
  }
  page.note_omitted(migrations.sites.size(), "site");
}

void add_invalid_frees(Page& page, const ProcessSummary& process) {
  if (process.invalid_frees.empty()) return;
  page.line("\n{}", page.style.bad("Invalid frees, which the driver turned down"));
  for (const InvalidFree& free : page.first_of(process.invalid_frees)) {
    page.line("  {} of {:#x}, {}{}", printable(free.api), free.address, fault_in_words(free),
              free.count > 1 ? fmt::format(" ({} from here)", counted(free.count, "invalid free")) : "");
    page.place(free.stack, 4);
    if (!free.first_free.empty()) page.line("    first freed at {}", page.lines_of(free.first_free).front());
    if (!free.allocation.empty()) page.line("    allocated at {}", page.lines_of(free.allocation).front());
  }
  page.note_omitted(process.invalid_frees.size(), "site");
}

void add_pinned_cache(Page& page, const ProcessSummary& process) {
  constexpr std::uint64_t worth_telling = std::uint64_t{1} << 20U;
  if (!process.pinned_cache ||
      process.pinned_cache->held_bytes - process.pinned_cache->asked_bytes < worth_telling)
    return;
  const PinnedCache& cache = *process.pinned_cache;
  page.line(
      "  PyTorch held {} of pinned memory, for requests of {}. It rounds each up to a power of two, most of "
      "all here:",
      human_bytes(cache.held_bytes), human_bytes(cache.asked_bytes));
  for (const PinnedCache::Entry& entry : page.first_of(cache.sites)) {
    if (entry.site.amount.bytes - entry.asked_bytes < worth_telling) break;
    page.site(entry.site.amount, {page.lines_of(entry.site.stack).front() +
                                  page.style.faint(" (" + human_bytes(entry.asked_bytes) + " asked for)")});
  }
}

}  // namespace memtally
