// Small objects of the driver's. NVML shows no memory for them, but they are refused when the GPU is full.
#include <array>

#include "inject/calls/call.hpp"

namespace memtally {
namespace {

void make_event(const Call& call) {
  if (call.ran_out_of_memory()) call.refused_object("event", call.place().device);
}

void make_multicast(const Call& call) { call.refused_object("multicast object", call.place().device); }

constexpr std::array object_table{
    MEMTALLY_CALL(cuEventCreate, nullptr, make_event),
    MEMTALLY_CALL(cuIpcOpenEventHandle, nullptr, make_event),
    MEMTALLY_LATER_CALL(cuMulticastCreate, nullptr, make_multicast),
    MEMTALLY_LATER_CALL(cuMulticastAddDevice, nullptr, make_multicast),
    MEMTALLY_LATER_CALL(cuMulticastBindMem, nullptr, make_multicast),
    MEMTALLY_LATER_CALL(cuMulticastBindMem_v2, nullptr, make_multicast),
    MEMTALLY_LATER_CALL(cuMulticastBindAddr, nullptr, make_multicast),
    MEMTALLY_LATER_CALL(cuMulticastBindAddr_v2, nullptr, make_multicast),
};

}  // namespace

std::span<const CallDecoder> object_calls() { return object_table; }

}  // namespace memtally
