#include "tools/output/json/json_details.hpp"

#include <array>

namespace memtally {
namespace {

constexpr std::array unused_kind_names{"never_used", "taken_early", "freed_late", "not_seen"};
constexpr std::array invalid_free_names{"double_free", "never_handed_out", "inside_block", "wrong_call",
                                        "unknown"};

void write_migration_counts(JsonWriter& out, const MigrationCounts& counts) {
  out.members({{"to_gpu_bytes", counts.to_gpu_bytes},
               {"to_host_bytes", counts.to_host_bytes},
               {"between_gpus_bytes", counts.between_gpus_bytes},
               {"gpu_faults", counts.gpu_faults},
               {"cpu_faults", counts.cpu_faults}});
}

void write_site_if_known(JsonWriter& out, std::uint64_t bytes, const Stack& stack) {
  if (stack.empty()) return out.value(nullptr);
  out.object([&] { write_site_members(out, {bytes, 1}, stack); });
}

}  // namespace

void write_unused(JsonWriter& out, const std::optional<UnusedMemory>& unused, std::size_t top) {
  if (!unused) return out.value(nullptr);
  out.object([&] {
    out.members({{"at_peak_bytes", unused->at_peak_bytes}, {"tight_peak_bytes", unused->tight_peak_bytes}});
    out.key("sites").list(at_most(unused->sites, top), [&](const UnusedMemory::Entry& entry) {
      out.object([&] {
        out.key("kind").value(unused_kind_names.at(static_cast<std::size_t>(entry.kind)));
        write_site_members(out, entry.site.amount, entry.site.stack);
      });
    });
  });
}

void write_migrations(JsonWriter& out, const std::optional<Migrations>& migrations, std::size_t top) {
  if (!migrations) return out.value(nullptr);
  const auto write_allocation = [&](const Migrations::Allocation& block) {
    out.object([&] {
      out.members({{"address", block.address},
                   {"bytes", block.bytes},
                   {"back_and_forth", block.goes_back_and_forth}});
      write_migration_counts(out, block.counts);
    });
  };
  out.object([&] {
    write_migration_counts(out, migrations->counts);
    out.key("sites").list(at_most(migrations->sites, top), [&](const Migrations::Entry& entry) {
      out.object([&] {
        write_migration_counts(out, entry.counts);
        out.key("back_and_forth").value(entry.goes_back_and_forth);
        out.key("allocations").list(at_most(entry.allocations, top), write_allocation);
        write_site_members(out, entry.site.amount, entry.site.stack);
      });
    });
  });
}

void write_pinned_cache(JsonWriter& out, const std::optional<PinnedCache>& cache, std::size_t top) {
  if (!cache) return out.value(nullptr);
  out.object([&] {
    out.members({{"asked_bytes", cache->asked_bytes}, {"held_bytes", cache->held_bytes}});
    out.key("sites").list(at_most(cache->sites, top), [&](const PinnedCache::Entry& entry) {
      out.object([&] {
        out.key("asked_bytes").value(entry.asked_bytes);
        write_site_members(out, entry.site.amount, entry.site.stack);
      });
    });
  });
}

void write_invalid_frees(JsonWriter& out, const std::vector<InvalidFree>& frees, std::size_t top) {
  out.list(at_most(frees, top), [&](const InvalidFree& free) {
    out.object([&] {
      out.members({{"kind", invalid_free_names.at(static_cast<std::size_t>(free.kind))},
                   {"address", free.address},
                   {"api", free.api},
                   {"time_ns", free.time}});
      write_site_members(out, {free.bytes, free.count}, free.stack);
      write_site_if_known(out.key("first_free"), free.bytes, free.first_free);
      write_site_if_known(out.key("allocation"), free.bytes, free.allocation);
    });
  });
}

}  // namespace memtally
