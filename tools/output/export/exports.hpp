// A job in the formats of other tools.
#pragma once

#include "tools/analysis/summary.hpp"
#include "tools/open/sink.hpp"

namespace memtally {

enum class Measure : std::uint8_t { peak, total, live };

/// What a profile of stacks is about. It holds one layer, since layers are never summed.
struct ProfileChoice {
  Layer layer = Layer::allocated;
  Measure measure = Measure::peak;
};

// These two take a summary with all sites.
void export_pprof(const JobSummary& job, ProfileChoice choice, Sink& sink);
void export_folded(const JobSummary& job, ProfileChoice choice, Sink& sink);

void export_perfetto(const JobSummary& job, Sink& sink);
/// A row for each block, of one layer or of all.
void export_csv(const JobSummary& job, std::optional<Layer> layer, Sink& sink);

}  // namespace memtally
