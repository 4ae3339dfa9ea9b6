#include "inject/capture/cupti/buffer_registration.hpp"

#include <bit>

#include "inject/host/addresses.hpp"
#include "inject/capture/cupti/data_snapshot.hpp"
#include "inject/host/log.hpp"

namespace memtally {

CUptiResult BufferClaim::make(const Cupti& cupti, CUpti_BuffersCallbackRequestFunc request,
                              CUpti_BuffersCallbackCompleteFunc complete) {
  if (!cupti.is_programs) return cupti.register_buffers(request, complete);

  const DataSnapshot snapshot(reinterpret_cast<const void*>(cupti.register_buffers));
  const CUptiResult result = cupti.register_buffers(request, complete);
  const auto requests = snapshot.change_to(reinterpret_cast<const void*>(request));
  const auto completions = snapshot.change_to(reinterpret_cast<const void*>(complete));
  if (!requests || !completions) {
    log::detail("cannot tell whether the program had registered for CUPTI's buffers");
    return result;
  }
  request_ = request;
  place_of_request_ = requests->address;
  if (requests->before == 0 || completions->before == 0) return result;
  return cupti.register_buffers(std::bit_cast<CUpti_BuffersCallbackRequestFunc>(requests->before),
                                std::bit_cast<CUpti_BuffersCallbackCompleteFunc>(completions->before));
}

bool BufferClaim::is_lost() const {
  return place_of_request_ != 0 &&
         field_of<CUpti_BuffersCallbackRequestFunc>(place_of_request_, 0) != request_;
}

}  // namespace memtally
