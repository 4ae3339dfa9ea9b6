// The fake driver's events and multicast objects. They hold nothing.
#include "tests/fake/driver.hpp"

// The ids are spelled out, since the headers may not have them.
#define OBJECT_CALL(name, id)                            \
  OTHER_FORM(name, void) {                               \
    return fake::traced_call(id, #name, nullptr, [] {}); \
  }

OBJECT_CALL(cuMulticastCreate, 706)
OBJECT_CALL(cuMulticastAddDevice, 707)
OBJECT_CALL(cuMulticastBindMem, 708)
OBJECT_CALL(cuMulticastBindAddr, 709)
OBJECT_CALL(cuMulticastBindMem_v2, 820)
OBJECT_CALL(cuMulticastBindAddr_v2, 821)

CUresult cuIpcOpenEventHandle(CUevent* event, CUipcEventHandle handle) {
  return fake::traced(CALL(cuIpcOpenEventHandle, event, handle),
                      [&] { *event = fake::as_pointer<CUevent_st>(++fake::state().last_id); });
}

// One that can be shared needs room on the GPU, although NVML charges nobody for it.
CUresult cuEventCreate(CUevent* event, unsigned flags) {
  return fake::traced(CALL(cuEventCreate, event, flags), [&] {
    const std::uint64_t bytes = (flags & CU_EVENT_INTERPROCESS) != 0 ? fake::page : 0;
    fake::charge(fake::needed_context()->device, bytes);
    fake::refund(fake::needed_context()->device, bytes);
    *event = fake::as_pointer<CUevent_st>(++fake::state().last_id);
  });
}

CUresult cuEventDestroy(CUevent event) {
  return fake::traced(CALL(cuEventDestroy_v2, event), [&] { fake::require(event != nullptr); });
}
