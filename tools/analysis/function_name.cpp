#include "tools/analysis/function_name.hpp"

#include <cxxabi.h>

#include <cctype>
#include <cstdlib>
#include <memory>
#include <string_view>

namespace memtally {
namespace {

std::string without_parameters(std::string name) {
  const std::size_t close = name.rfind(')');
  if (close == std::string::npos || name.find("::", close) != std::string::npos) return name;
  int depth = 0;
  for (std::size_t i = close; i > 0; --i) {
    if (name[i] == ')') ++depth;
    if (name[i] == '(' && --depth == 0) return name.substr(0, i);
  }
  return name;
}

}  // namespace

std::string readable_function_name(const std::string& linker_name) {
  // Clones end in .cold, .isra.0 and the like, and versioned symbols in @VERSION.
  std::string name = linker_name.substr(0, linker_name.find_first_of(".@", 1));
  if (!name.starts_with("_Z")) return name;
  const std::unique_ptr<char, void (*)(void*)> demangled(
      abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), std::free);
  if (!demangled) return name;

  name = demangled.get();
  for (const std::string_view noise : {"(anonymous namespace)::", "[abi:cxx11]"}) {
    for (std::size_t at = 0; (at = name.find(noise, at)) != std::string::npos;) name.erase(at, noise.size());
  }
  return without_parameters(name);
}

bool is_cuda_runtime(const Symbol& symbol) {
  // The runtime comes without debug information, so a user's own cudaSomething is told by having a file.
  if (!symbol.file.empty()) return symbol.file.ends_with("/cuda_runtime.h");
  const std::string& name = symbol.function;
  const bool is_api =
      name.size() > 4 && name.starts_with("cuda") && std::isupper(static_cast<unsigned char>(name[4])) != 0;
  return is_api || name.starts_with("libcudart_static_") || name.starts_with("__cuda") ||
         name.starts_with("_ZN6cudart") || name.starts_with("_ZL10cudaMallocI");
}

}  // namespace memtally
