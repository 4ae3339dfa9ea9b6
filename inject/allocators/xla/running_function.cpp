#include "inject/allocators/xla/running_function.hpp"

#include <algorithm>
#include <utility>

#include "inject/cuda/recorder.hpp"
#include "inject/host/redirect.hpp"

namespace memtally {
namespace {

constexpr std::string_view pjrt_table_symbol = "_ZZN4pjrt10gpu_plugin13GetGpuPjrtApiEvE8pjrt_api";
enum PjrtFunction : std::uint8_t { pjrt_execute, pjrt_get_executable, pjrt_name, pjrt_destroy };
constexpr auto pjrt_symbols = std::to_array<std::string_view>(
    {"_ZN4pjrt29PJRT_LoadedExecutable_ExecuteEP34PJRT_LoadedExecutable_Execute_Args",
     "_ZN4pjrt35PJRT_LoadedExecutable_GetExecutableEP40PJRT_LoadedExecutable_GetExecutable_Args",
     "_ZN4pjrt20PJRT_Executable_NameEP25PJRT_Executable_Name_Args",
     "_ZN4pjrt23PJRT_Executable_DestroyEP28PJRT_Executable_Destroy_Args"});

/// The arguments of each of those functions start in this way. PJRT only ever adds members, and allows a
/// struct that is larger than it expects.
struct PjrtArguments {
  std::size_t struct_size = sizeof(PjrtArguments);
  const void* extension = nullptr;
  void* executable = nullptr;
  void* result = nullptr;
  std::size_t result_size = 0;
};

/// Each returns an error, or null.
std::array<void* (*)(PjrtArguments*), pjrt_symbols.size()> pjrt_functions{};
thread_local StackId running_function_stack = 0;

TextId label_of_executable(Recorder& recorder, void* loaded) {
  // An error is an object that would have to be freed, so after the first one there are no more tries.
  static std::atomic<bool> has_failed{false};
  PjrtArguments found{.executable = loaded};
  if (has_failed || pjrt_functions[pjrt_get_executable](&found) != nullptr) {
    has_failed = true;
    return 0;
  }
  PjrtArguments named{.executable = found.result};
  if (pjrt_functions[pjrt_name](&named) != nullptr) has_failed = true;
  const std::string label =
      "the function " + std::string(static_cast<const char*>(named.result), named.result_size);
  const bool has_name = named.result_size != 0;
  pjrt_functions[pjrt_destroy](&named);
  return has_name ? recorder.emitter.intern(label) : 0;
}

void* on_execute(PjrtArguments* arguments) {
  const StackId outer = running_function_stack;
  record([&](Recorder& recorder) {
    const TextId label = label_of_executable(recorder, arguments->executable);
    running_function_stack = label != 0 ? recorder.stacks.with_label(recorder.stacks.capture(), label) : 0;
  });
  void* error = pjrt_functions[pjrt_execute](arguments);
  running_function_stack = outer;
  return error;
}

}  // namespace

bool is_about_pjrt(std::string_view symbol) {
  return symbol == pjrt_table_symbol || std::ranges::count(pjrt_symbols, symbol) != 0;
}

void follow_compiled_functions(const SymbolsByName& symbols) {
  const auto table = symbols.find(pjrt_table_symbol);
  if (table == symbols.end() || pjrt_functions[pjrt_execute] != nullptr) return;
  for (const std::string_view name : pjrt_symbols) {
    const auto symbol = symbols.find(name);
    if (symbol == symbols.end() || slot_holding(table->second, symbol->second.address) == 0) return;
  }
  for (std::size_t i = 0; i < pjrt_symbols.size(); ++i)
    pjrt_functions[i] = at_address<void*(PjrtArguments*)>(symbols.find(pjrt_symbols[i])->second.address);
  redirect_slot(slot_holding(table->second, reinterpret_cast<std::uintptr_t>(pjrt_functions[pjrt_execute])),
                reinterpret_cast<std::uintptr_t>(&on_execute));
}

StackId running_function() { return running_function_stack; }

}  // namespace memtally
