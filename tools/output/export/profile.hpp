// What the formats that hold sites have in common.
#pragma once

#include <algorithm>

#include "tools/analysis/frames.hpp"
#include "tools/output/export/formats.hpp"

namespace memtally {

inline Amount measured(const SiteFigures& site, Measure measure) {
  if (measure == Measure::peak) return site.at_peak;
  return measure == Measure::total ? site.site.amount : site.live;
}

/// Drops the native frames inside a framework. A viewer gives the bytes to the innermost frame, which would
/// otherwise always be that of the framework's allocator.
inline Stack profiled(const Stack& stack) {
  const auto python = std::ranges::find_if(stack, is_python);
  if (python != stack.end()) return {python, stack.end()};
  const std::string step = stack.empty() ? "no stack" : autograd_step(stack);
  return step.empty() ? stack : Stack{SharedFrame({.function = step, .module = python_module})};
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
