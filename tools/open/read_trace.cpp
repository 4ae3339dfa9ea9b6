#include "tools/open/read_trace.hpp"

#include "tools/open/progress.hpp"

namespace memtally {

Trace read_trace(const ProcessSummary& process, const TraceLimits& limits) {
  Trace trace;
  process.source->read([&](const Recording& recording) {
    Progress progress("Drawing timelines", process.record.events);
    trace = trace_of(recording, process, limits, [&] { progress.step(); });
  });
  return trace;
}

}  // namespace memtally
