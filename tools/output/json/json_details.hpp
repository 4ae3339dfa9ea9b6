// Unused memory, migrations, invalid frees and the cache of pinned memory, in JSON. Each list has at most
// `top` entries.
#pragma once

#include "tools/analysis/details/findings.hpp"
#include "tools/output/json/json_writer.hpp"

namespace memtally {

void write_unused(JsonWriter& out, const std::optional<UnusedMemory>& unused, std::size_t top);
void write_migrations(JsonWriter& out, const std::optional<Migrations>& migrations, std::size_t top);
void write_pinned_cache(JsonWriter& out, const std::optional<PinnedCache>& cache, std::size_t top);
void write_invalid_frees(JsonWriter& out, const std::vector<InvalidFree>& frees, std::size_t top);

}  // namespace memtally
