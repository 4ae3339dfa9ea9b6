// This file does without cuda.h, so that all functions can have one type.
#include "tests/fake/addresses.hpp"

#include <map>
#include <set>

// Those that the fake lacks are null.
#define SYMBOL(name) [[gnu::weak]] void address_of_##name() asm(#name);
#include "driver_symbols.inc"
#undef SYMBOL

namespace {

constexpr int success = 0;
constexpr int not_found = 500;
constexpr std::uint64_t per_thread_default_stream = 2;
/// In this made-up version, cuMemAllocManaged has a form that no memtally can know.
constexpr int future_cuda = 99000;

int allocate_in_a_new_way() { return success; }

void* address_of(const std::string& symbol) {
  static const std::map<std::string, void (*)()> functions{
#define SYMBOL(name) {#name, address_of_##name},
#include "driver_symbols.inc"
  };
  const auto found = functions.find(symbol);
  return found != functions.end() ? reinterpret_cast<void*>(found->second) : nullptr;
}

}  // namespace

int fake::look_up_address(const std::string& name, void** function, int version, std::uint64_t flags) {
  static const std::set<std::pair<std::string, int>> forms{
#include "driver_forms.inc"
  };
  const auto count = std::distance(forms.lower_bound({name, 0}), forms.upper_bound({name, version}));
  const std::string symbol = count > 1 ? name + "_v" + std::to_string(count) : name;
  *function = count != 0 ? address_of(symbol) : nullptr;
  for (const char* suffix : {"_ptsz", "_ptds"}) {
    if (flags == per_thread_default_stream && address_of(symbol + suffix) != nullptr)
      *function = address_of(symbol + suffix);
  }
  if (name == "cuMemAllocManaged" && version >= future_cuda)
    *function = reinterpret_cast<void*>(allocate_in_a_new_way);
  return *function != nullptr ? success : not_found;
}
