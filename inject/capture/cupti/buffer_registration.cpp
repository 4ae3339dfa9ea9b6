#include "inject/capture/cupti/buffer_registration.hpp"

#include <bit>

#include "inject/capture/cupti/data_snapshot.hpp"
#include "inject/host/addresses.hpp"

namespace memtally {

BufferRegistration::Outcome BufferRegistration::make(const Cupti& cupti,
                                                     CUpti_BuffersCallbackRequestFunc request,
                                                     CUpti_BuffersCallbackCompleteFunc complete,
                                                     CUptiResult& result) {
  std::optional<DataSnapshot> snapshot;
  if (cupti.was_loaded_by_program) snapshot.emplace(reinterpret_cast<const void*>(cupti.register_buffers));
  result = cupti.register_buffers(request, complete);
  if (result != CUPTI_SUCCESS) return Outcome::refused;
  if (!snapshot) return Outcome::registered;

  const auto requests = snapshot->change_to(reinterpret_cast<const void*>(request));
  const auto completions = snapshot->change_to(reinterpret_cast<const void*>(complete));
  if (!requests || !completions) return Outcome::unverified;
  request_ = request;
  request_variable_ = requests->address;
  if (requests->before == 0 || completions->before == 0) return Outcome::registered;
  cupti.register_buffers(std::bit_cast<CUpti_BuffersCallbackRequestFunc>(requests->before),
                         std::bit_cast<CUpti_BuffersCallbackCompleteFunc>(completions->before));
  return Outcome::taken_by_program;
}

bool BufferRegistration::was_replaced() const {
  return request_variable_ != 0 &&
         field_of<CUpti_BuffersCallbackRequestFunc>(request_variable_, 0) != request_;
}

}  // namespace memtally
