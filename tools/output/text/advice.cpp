#include "tools/output/text/advice.hpp"

#include <fmt/format.h>

#include "tools/analysis/footprint.hpp"
#include "tools/analysis/location.hpp"
#include "tools/output/text/units.hpp"

namespace memtally {

std::string sentences_for(const Advice& advice) {
  using Kind = Advice::Kind;
  const std::string bytes = human_bytes(advice.bytes);
  const std::string& subject = advice.subject;
  switch (advice.kind) {
    case Kind::trim_pool:
      return fmt::format("{} lay idle in pools. Try cudaMemPoolTrimTo, or a lower release threshold.", bytes);
    case Kind::trim_graphs:
      return fmt::format("{} lay idle in the pool of graphs. Try cudaDeviceGraphMemTrim.", bytes);
    case Kind::lower_stack_limit:
      if (subject == stack_limit_call)
        return fmt::format("The stack limit costs {}. Try a lower cudaLimitStackSize, if no kernel needs it.",
                           bytes);
      return fmt::format(
          "{} of local memory stays after {} has run. Try setting cudaLimitStackSize back afterwards.", bytes,
          short_cause(subject));
    case Kind::shrink_locals:
      return fmt::format(
          "Local memory is set aside for every thread that the GPU can hold. Try smaller local arrays in {}.",
          short_cause(subject));
    case Kind::load_lazily:
      return fmt::format("{} of code was loaded eagerly. Try CUDA_MODULE_LOADING=LAZY.", bytes);
    case Kind::drop_context:
      return fmt::format(
          "{} ran no kernel on this GPU, where its context took {}. Try hiding the GPU from it with "
          "CUDA_VISIBLE_DEVICES, if it needs nothing there.",
          subject.empty() ? "The process" : subject, bytes);
    case Kind::expand_segments:
      return fmt::format("{} lay idle in segments that could not go back to the driver. Try {}.", bytes,
                         advice.setting);
    case Kind::raise_limit:
      return fmt::format("{} held {}, and did not ask the driver for more. Try a higher {}.", subject, bytes,
                         advice.setting);
    case Kind::no_preallocation:
      return fmt::format(
          "XLA's arena of {}{} is a preallocation, not the job's need. Try "
          "XLA_PYTHON_CLIENT_PREALLOCATE=false.",
          bytes, subject.empty() ? "" : " in " + subject);
  }
  return "";
}

}  // namespace memtally
