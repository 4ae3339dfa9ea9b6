// The fake driver's events and multicast objects. They hold nothing, and their parameters are not read.
#include "tests/fake/driver.hpp"

// The ids are spelled out, since the headers may not have them.
#define OBJECT_CALL(name, id)                            \
  OTHER_FORM(name, void) {                               \
    return fake::traced_call(id, #name, nullptr, [] {}); \
  }

OBJECT_CALL(cuIpcOpenEventHandle, CUPTI_DRIVER_TRACE_CBID_cuIpcOpenEventHandle)
OBJECT_CALL(cuMulticastCreate, 706)
OBJECT_CALL(cuMulticastAddDevice, 707)
OBJECT_CALL(cuMulticastBindMem, 708)
OBJECT_CALL(cuMulticastBindAddr, 709)
OBJECT_CALL(cuMulticastBindMem_v2, 820)
OBJECT_CALL(cuMulticastBindAddr_v2, 821)

// One that can be shared needs room on the GPU, although NVML charges nobody for it.
CUresult cuEventCreate(CUevent* event, unsigned flags) {
  return fake::traced(CALL(cuEventCreate, event, flags), [&] {
    const std::uint64_t bytes = (flags & CU_EVENT_INTERPROCESS) != 0 ? fake::page : 0;
    fake::charge(fake::needed_context()->device, bytes);
    fake::refund(fake::needed_context()->device, bytes);
  });
}
