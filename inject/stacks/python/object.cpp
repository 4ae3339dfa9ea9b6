#include "inject/stacks/python/object.hpp"

namespace memtally {
namespace {

struct {
  int (*add_pending_call)(int (*)(void*), void*);
  void (*retain)(void*);
  void (*release)(void*);
  void* (*current_error)();
  void (*clear_error)();
  void* (*imported_modules)();
  void* (*import_module)(const char*);
  void* (*build_value)(const char*, ...);
  void* (*make_function)(void*, void*, void*);
  void* (*make_weak_reference)(void*, void*);
  void* (*type_of)(void*);
  int (*is_subtype)(void*, void*);
  void* (*get_attribute)(void*, const char*);
  void* (*dictionary_of)(void*, void*);
  void* (*call_method)(void*, const char*, const char*, ...);
  void* (*dictionary_item)(void*, const char*);
  int (*next_item)(void*, std::ptrdiff_t*, void**, void**);
  std::ptrdiff_t (*tuple_size)(void*);
  void* (*tuple_item)(void*, std::ptrdiff_t);
  const char* (*as_utf8)(void*, std::ptrdiff_t*);
  unsigned long long (*as_number)(void*);
} python_api;

/// Returns whether the last call raised an exception, and clears it.
bool python_call_failed() {
  if (python_api.current_error() == nullptr) return false;
  python_api.clear_error();
  return true;
}

}  // namespace

void PythonObject::bind_to(const Interpreter& python) {
  python.bind(python_api.add_pending_call, "Py_AddPendingCall");
  python.bind(python_api.retain, "Py_IncRef");
  python.bind(python_api.release, "Py_DecRef");
  python.bind(python_api.current_error, "PyErr_Occurred");
  python.bind(python_api.clear_error, "PyErr_Clear");
  python.bind(python_api.imported_modules, "PyImport_GetModuleDict");
  python.bind(python_api.import_module, "PyImport_ImportModule");
  python.bind(python_api.build_value, "Py_BuildValue");
  python.bind(python_api.make_function, "PyCFunction_NewEx");
  python.bind(python_api.make_weak_reference, "PyWeakref_NewRef");
  python.bind(python_api.type_of, "PyObject_Type");
  python.bind(python_api.is_subtype, "PyType_IsSubtype");
  python.bind(python_api.get_attribute, "PyObject_GetAttrString");
  python.bind(python_api.dictionary_of, "PyObject_GenericGetDict");
  python.bind(python_api.call_method, "PyObject_CallMethod");
  python.bind(python_api.dictionary_item, "PyDict_GetItemString");
  python.bind(python_api.next_item, "PyDict_Next");
  python.bind(python_api.tuple_size, "PyTuple_Size");
  python.bind(python_api.tuple_item, "PyTuple_GetItem");
  python.bind(python_api.as_utf8, "PyUnicode_AsUTF8AndSize");
  python.bind(python_api.as_number, "PyLong_AsUnsignedLongLong");
}

bool PythonObject::call_soon(int (*work)(void*)) { return python_api.add_pending_call(work, nullptr) == 0; }

PythonObject::PythonObject(void* result) : object_(result) {
  if (result == nullptr) python_api.clear_error();
}

PythonObject::~PythonObject() {
  if (object_ != nullptr) python_api.release(object_);
}

PythonObject PythonObject::at(std::uintptr_t address) {
  python_api.retain(at_address<void>(address));
  return PythonObject(at_address<void>(address));
}

PythonObject PythonObject::imported(const char* name) {
  return at(address_of(python_api.dictionary_item(python_api.imported_modules(), name)));
}

PythonObject PythonObject::import(const char* name) { return PythonObject(python_api.import_module(name)); }

PythonObject PythonObject::function(PythonMethod<void*>& method) {
  return PythonObject(python_api.make_function(&method, nullptr, nullptr));
}

void* PythonObject::none() { return python_api.build_value(""); }

PythonObject PythonObject::type() const {
  return PythonObject(*this ? python_api.type_of(object_) : nullptr);
}

bool PythonObject::is_instance_of(const PythonObject& base) const {
  return *this && base && python_api.is_subtype(type().object_, base.object_) != 0;
}

PythonObject PythonObject::attribute(const char* name) const {
  return PythonObject(*this ? python_api.get_attribute(object_, name) : nullptr);
}

PythonObject PythonObject::own_attribute(const char* name) const {
  const PythonObject dictionary(*this ? python_api.dictionary_of(object_, nullptr) : nullptr);
  return at(dictionary ? address_of(python_api.dictionary_item(dictionary.object_, name)) : 0);
}

PythonObject PythonObject::call_method(const char* name) const {
  return PythonObject(*this ? python_api.call_method(object_, name, nullptr) : nullptr);
}

void PythonObject::call_method_with(const char* name, const PythonObject& argument) const {
  const PythonObject result(*this && argument ? python_api.call_method(object_, name, "(O)", argument.object_)
                                              : nullptr);
}

void PythonObject::exit_context() const {
  // The format z turns a null pointer into None.
  const PythonObject result(
      *this ? python_api.call_method(object_, "__exit__", "zzz", nullptr, nullptr, nullptr) : nullptr);
}

PythonObject PythonObject::weak_reference(const PythonObject& callback) const {
  return PythonObject(*this && callback ? python_api.make_weak_reference(object_, callback.object_)
                                        : nullptr);
}

std::vector<std::pair<std::string, PythonObject>> PythonObject::items() const {
  std::vector<std::pair<std::string, PythonObject>> items;
  void* key = nullptr;
  void* value = nullptr;
  for (std::ptrdiff_t position = 0; *this && python_api.next_item(object_, &position, &key, &value) != 0;) {
    PythonObject kept = at(address_of(value));
    items.emplace_back(at(address_of(key)).text(), std::move(kept));
  }
  return items;
}

std::vector<PythonObject> PythonObject::elements() const {
  std::vector<PythonObject> elements;
  const std::ptrdiff_t size = *this ? python_api.tuple_size(object_) : 0;
  if (python_call_failed()) return elements;
  for (std::ptrdiff_t i = 0; i < size; ++i)
    elements.push_back(at(address_of(python_api.tuple_item(object_, i))));
  return elements;
}

std::string PythonObject::text() const {
  std::ptrdiff_t size = 0;
  const char* letters = *this ? python_api.as_utf8(object_, &size) : "";
  return python_call_failed() ? "" : std::string(letters, static_cast<std::size_t>(size));
}

std::uint64_t PythonObject::number() const {
  const std::uint64_t value = *this ? python_api.as_number(object_) : 0;
  return python_call_failed() ? 0 : value;
}

}  // namespace memtally
