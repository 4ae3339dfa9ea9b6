#pragma once

#include "inject/cupti/activity.hpp"
#include "inject/cupti/cupti.hpp"
#include "inject/devices.hpp"
#include "inject/driver.hpp"
#include "inject/footprint/overheads.hpp"
#include "inject/graphs.hpp"
#include "inject/names.hpp"
#include "inject/pools.hpp"
#include "inject/stacks/stack_tree.hpp"

namespace memtally {

/// All that is needed to turn a call into events. Every part may be used from any thread.
struct Recorder {
  Recorder(Ring& events, Names& strings) : ring(events), names(strings) {}

  Ring& ring;
  Names& names;
  const Driver driver;
  const Cupti cupti{driver.version};
  StackTree stacks{ring, names};
  Devices devices{driver, cupti, ring, names};
  Pools pools{driver, devices, ring};
  Meter meter{driver, devices, pools, ring, names};
  Overheads overheads{driver, meter, stacks, names};
  Graphs graphs{driver, devices};
  Activity activity{driver, cupti, ring, names, devices};
};

}  // namespace memtally
