#include "tools/open/read_trace.hpp"

#include "tools/open/progress.hpp"

namespace memtally {

// A Trace has the single blocks, launches and ranges that a timeline draws, as many as `limits` allows.
// Reading them takes a pass over the whole recording, so the user is shown its progress.
Trace read_trace(const ProcessSummary& process, const TraceLimits& limits) {
  Trace trace;
  process.source->read([&](const Recording& recording) {
    Progress progress("Drawing timelines", process.record.events);
    trace = trace_of(recording, process, limits, [&] { progress.step(); });
  });
  return trace;
}

}  // namespace memtally
