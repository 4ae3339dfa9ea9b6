// References to Python's objects, through its stable interface. Everything here needs the GIL.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "inject/stacks/python/interpreter.hpp"
#include "inject/stacks/python/method.hpp"

namespace memtally {

/// Owns one reference. An operation that fails clears Python's exception and returns an empty PythonObject,
/// and any operation on an empty one fails too. So a chain of calls needs only one check, at its end.
class PythonObject {
 public:
  /// This must be called before anything else here, and needs no GIL. It throws if Python lacks a function.
  static void bind_to(const Interpreter& python);
  /// Has Python call `work` on its main thread, with the GIL, before that thread's next instruction. This
  /// needs no GIL, and returns false if Python's queue is full.
  static bool call_soon(int (*work)(void*));

  PythonObject() = default;
  PythonObject(PythonObject&& other) noexcept : object_(std::exchange(other.object_, nullptr)) {}
  PythonObject& operator=(PythonObject&& other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~PythonObject();

  /// Takes a new reference to an object that is alive.
  static PythonObject at(std::uintptr_t address);
  /// Returns a module if the program has imported it. Nothing is imported for this.
  static PythonObject imported(const char* name);
  static PythonObject import(const char* name);
  /// `method` must live for as long as the process does.
  static PythonObject function(PythonMethod<void*>& method);
  /// Returns a new reference to None, as the result of such a function.
  static void* none();

  explicit operator bool() const { return object_ != nullptr; }
  [[nodiscard]] std::uintptr_t address() const { return address_of(object_); }
  [[nodiscard]] PythonObject type() const;
  /// `base` must be a class. No __instancecheck__ is run.
  [[nodiscard]] bool is_instance_of(const PythonObject& base) const;
  [[nodiscard]] PythonObject attribute(const char* name) const;
  /// Returns an entry of the instance's own dictionary, without running its __getattr__.
  [[nodiscard]] PythonObject own_attribute(const char* name) const;
  [[nodiscard]] PythonObject call_method(const char* name) const;
  void call_method_with(const char* name, const PythonObject& argument) const;
  /// Calls __exit__ on a context manager, as at the normal end of a `with` block.
  void exit_context() const;
  /// Returns a weak reference that calls `callback` with itself when the object dies.
  [[nodiscard]] PythonObject weak_reference(const PythonObject& callback) const;

  /// Returns the entries of a dict whose keys are strings, or nothing for any other object.
  [[nodiscard]] std::vector<std::pair<std::string, PythonObject>> items() const;
  /// Returns the elements of a tuple, or nothing for any other object.
  [[nodiscard]] std::vector<PythonObject> elements() const;
  /// These return "" or 0 for an object of another type. True counts as 1.
  [[nodiscard]] std::string text() const;
  [[nodiscard]] std::uint64_t number() const;

 private:
  /// Takes over the result of a call that returns a new reference, or null with an exception.
  explicit PythonObject(void* result);

  void* object_ = nullptr;
};

}  // namespace memtally
