#include "inject/stacks/python/interpreter.hpp"

#include <algorithm>

#include "inject/emit/emitter.hpp"
#include "schema/base/error.hpp"
#include "schema/base/text.hpp"

namespace memtally {
namespace {

constexpr const char* evaluator_name = "_PyEval_EvalFrameDefault";

/// A program that refers to a library's variable has its own copy, which is then the one in use.
std::uintptr_t variable_named(const LoadedModule& module, const char* name) {
  const std::uintptr_t copy = find_export(loaded_modules().front(), name).address;
  return copy != 0 ? copy : find_export(module, name).address;
}

}  // namespace

bool Interpreter::is_in(const LoadedModule& module) {
  return find_export(module, evaluator_name).address != 0;
}

Interpreter::Interpreter(const LoadedModule& module)
    : evaluator(find_export(module, evaluator_name)),
      code_type(variable_named(module, "PyCode_Type")),
      module_(module) {
  const char* (*version_text)() = nullptr;
  bind(version_text, "Py_GetVersion");
  std::string version = version_text();
  version = version.substr(0, version.find(' '));

  // Layouts still change in alphas and betas.
  const auto* const known = std::ranges::find_if(python_layouts, [&](const PythonLayout& each) {
    return version.starts_with("3." + std::to_string(each.minor) + ".") &&
           version.find_first_of("ab") == std::string::npos;
  });
  if (known == python_layouts.end())
    throw Error("this is Python " + version + ", and memtally knows 3.9 to 3.15");
  // Free-threaded and debug builds have a longer header on every object, which moves these two fields.
  if (code_type == 0 || field_of(code_type, PythonLayout::type) != variable_named(module, "PyType_Type") ||
      field_of(code_type, PythonLayout::type_basic_size) != known->code_size) {
    throw Error("this Python " + version + " is a free-threaded or otherwise unusual build");
  }
  layout = known;
  bind(thread_state, "PyGILState_GetThisThreadState");
  bind(is_finalizing, known->minor >= 13 ? "Py_IsFinalizing" : "_Py_IsFinalizing");
  // From 3.11, PyCode_Addr2Line also reads tables that a debugger on another thread may be filling.
  if (known->minor < 11) {
    bind(line_at_, "PyCode_Addr2Line");
  } else {
    bind(location_at_, "PyCode_Addr2Location");
  }
}

std::string Interpreter::text_of(std::uintptr_t string) const {
  const auto state = field_of<std::uint32_t>(string, PythonLayout::text_state);
  // These are the bit fields `kind`, `compact` and `ascii` of PyASCIIObject.
  const std::size_t width = state >> 2U & 7U;
  const bool is_compact = (state >> 5U & 1U) != 0;
  const bool is_ascii = (state >> 6U & 1U) != 0;
  const std::uintptr_t letters = is_compact ? string + (is_ascii ? layout->ascii_text : layout->other_text)
                                            : field_of(string, layout->other_text);
  const std::size_t length =
      std::min(field_of<std::size_t>(string, PythonLayout::text_length), Emitter::longest_string);

  std::string text;
  for (std::size_t i = 0; letters != 0 && i < length; ++i) {
    const char32_t letter = width == 1   ? field_of<std::uint8_t>(letters, i)
                            : width == 2 ? field_of<std::uint16_t>(letters, i * 2)
                                         : field_of<std::uint32_t>(letters, i * 4);
    // Python stores each byte of a path that it cannot decode as one of these surrogates.
    if (letter >= 0xDC80 && letter <= 0xDCFF) {
      text.push_back(static_cast<char>(letter));
    } else {
      append_utf8(text, letter);
    }
  }
  return text;
}

int Interpreter::line_of(std::uintptr_t code, int offset) const {
  int line = 0;
  int unused = 0;
  if (line_at_ != nullptr) line = line_at_(code, offset);
  if (location_at_ != nullptr) location_at_(code, offset, &line, &unused, &unused, &unused);
  return std::max(line, 0);
}

}  // namespace memtally
