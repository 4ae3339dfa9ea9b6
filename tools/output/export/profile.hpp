// What the formats that hold sites have in common.
#pragma once

#include <algorithm>
#include <span>

#include "schema/base/text.hpp"
#include "tools/analysis/attribution.hpp"
#include "tools/analysis/location.hpp"
#include "tools/output/export/formats.hpp"

namespace memtally {

inline Amount measured(const SiteFigures& site, Measure measure) {
  if (measure == Measure::peak) return site.at_peak;
  return measure == Measure::total ? site.site.amount : site.live;
}

/// A frame as a profile names it.
struct ProfileFrame {
  std::string name;
  std::string file{};
  int line = 0;
};

/// Returns a site's frames, the innermost first. A viewer gives the bytes to that one, so it is the line by
/// which reports name the site. Each name has its file and line, since viewers merge frames of the same name,
/// and every layer of a model is a "forward".
inline std::vector<ProfileFrame> profiled(const Stack& stack) {
  const Attribution attribution = attribution_of(stack);
  std::vector<ProfileFrame> frames{{locate(stack).lines.front()}};
  if (attribution.frames.empty()) return frames;
  const auto leading = std::ranges::find(stack, attribution.frames.front());
  frames.front().file = (*leading)->file;
  frames.front().line = (*leading)->line;
  for (const Frame& caller : std::span(leading + 1, stack.end()))
    frames.push_back({printable(describe(caller)), caller.file, caller.line});
  return frames;
}

/// Calls `visit` with the process, the GPU or null, and the figures of each site in a layer.
template <class Visit>
void for_each_site(const JobSummary& job, Layer layer, Visit visit) {
  for (const ProcessSummary& process : job.processes) {
    for (const LayerView& view : process.layers()) {
      if (view.layer != layer) continue;
      for (const SiteFigures& site : view.usage.sites) visit(process, view.device, site);
    }
  }
}

}  // namespace memtally
