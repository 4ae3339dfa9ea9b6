// The native end of memtally_cupy.py.
#include "inject/allocators/blocks.hpp"
#include "inject/host/modules.hpp"
#include "inject/stacks/python/method.hpp"

namespace memtally {
namespace {

struct {
  void* (*item_of)(void* dictionary, const char* key);
  unsigned long long (*number_in)(void* object);
  void* (*build_value)(const char* format, ...);
} cupy_python;

void* on_cupy_free(void* /*self*/, void* /*arguments*/, void* keywords) {
  const auto number = [&](const char* key) {
    void* value = keywords != nullptr ? cupy_python.item_of(keywords, key) : nullptr;
    return value != nullptr ? cupy_python.number_in(value) : 0;
  };
  if (const std::uint64_t address = number("mem_ptr"); number("mem_size") != 0)
    record([&](Recorder& recorder) { blocks_returned(recorder, Allocator::cupy, address); });
  return cupy_python.build_value("");
}

}  // namespace
}  // namespace memtally

/// Returns a new Python function that serves as a MemoryHook's free_preprocess, or null. The caller has the
/// GIL.
///
/// CuPy frees in destructors, where Python prints an exception and drops it. A hook that was written in
/// Python would give a pending KeyboardInterrupt the chance to be raised there, and the user's Ctrl-C would
/// be lost.
extern "C" __attribute__((visibility("default"))) void* memtally_cupy_free_hook() {
  using namespace memtally;
  static PythonMethod<void*, void*> method{"free_preprocess", on_cupy_free, takes_keywords};
  void* (*make_function)(void*, void*, void*) = nullptr;
  const bool is_bound = bind_function(make_function, RTLD_DEFAULT, "PyCFunction_NewEx") &&
                        bind_function(cupy_python.item_of, RTLD_DEFAULT, "PyDict_GetItemString") &&
                        bind_function(cupy_python.number_in, RTLD_DEFAULT, "PyLong_AsUnsignedLongLongMask") &&
                        bind_function(cupy_python.build_value, RTLD_DEFAULT, "Py_BuildValue");
  return is_bound ? make_function(&method, nullptr, nullptr) : nullptr;
}

/// A positive change takes a block, or is refused if the address is 0. A negative one returns it.
extern "C" __attribute__((visibility("default"))) void memtally_cupy_block(int device, std::uint64_t address,
                                                                           std::int64_t change) {
  using namespace memtally;
  record([&](Recorder& recorder) {
    if (change < 0) return blocks_returned(recorder, Allocator::cupy, address);
    const DeviceId id = recorder.devices.by_ordinal(device);
    const auto bytes = static_cast<std::uint64_t>(change);
    const StackId stack = recorder.stacks.capture_beyond_script();
    address != 0 ? block_taken(recorder, Allocator::cupy, id, address, bytes, stack)
                 : block_refused(recorder, Allocator::cupy, id, bytes, stack);
  });
}
