#include "inject/stacks/python/interpreter.hpp"

#include <algorithm>

#include "inject/emit/emitter.hpp"
#include "inject/stacks/python/method.hpp"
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

/// The functions of Python's stable API that are needed to register with the atexit module.
struct ExitHook {
  using Method = PythonMethod<void*>;

  void (*notify)();
  void* (*import_module)(const char*);
  void* (*make_function)(Method*, void*, void*);
  void* (*call_method)(void*, const char*, const char*, ...);
  void* (*make_number)(long);
  void (*release)(void*);
  void (*clear_error)();
} exit_hook;

void* at_python_exit(void* /*self*/, void* /*arguments*/) {
  exit_hook.notify();
  return exit_hook.make_number(0);
}

/// Python calls this itself, with the GIL, between two instructions or as its shutdown begins.
int register_exit_hook(void* /*unused*/) {
  static ExitHook::Method method{"memtally_at_exit", at_python_exit, takes_no_arguments};
  void* module = exit_hook.import_module("atexit");
  void* function = module != nullptr ? exit_hook.make_function(&method, nullptr, nullptr) : nullptr;
  void* result = function != nullptr ? exit_hook.call_method(module, "register", "O", function) : nullptr;
  if (result == nullptr) exit_hook.clear_error();
  for (void* object : {result, function, module}) exit_hook.release(object);
  return 0;
}

}  // namespace

template <class Function>
void Interpreter::bind(Function*& function, const char* name) const {
  function = at_address<Function>(find_export(module_, name).address);
  if (function == nullptr) throw Error(std::string("this Python lacks ") + name);
}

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

void Interpreter::call_before_shutdown(void (*notify)()) const {
  int (*add_pending_call)(int (*)(void*), void*) = nullptr;
  bind(add_pending_call, "Py_AddPendingCall");
  bind(exit_hook.import_module, "PyImport_ImportModule");
  bind(exit_hook.make_function, "PyCFunction_NewEx");
  bind(exit_hook.call_method, "PyObject_CallMethod");
  bind(exit_hook.make_number, "PyLong_FromLong");
  bind(exit_hook.release, "Py_DecRef");
  bind(exit_hook.clear_error, "PyErr_Clear");
  exit_hook.notify = notify;
  add_pending_call(register_exit_hook, nullptr);
}

}  // namespace memtally
