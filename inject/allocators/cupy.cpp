// Follows CuPy's memory pools. python/memtally_cupy.py registers a MemoryHook with CuPy, which calls in here.
#include "inject/allocators/adapter.hpp"
#include "inject/host/modules.hpp"
#include "inject/stacks/python/method.hpp"

namespace memtally {
namespace {

const AllocatorAdapter cupy_adapter("CuPy", {});

/// The functions of Python's stable API that the hook for frees needs.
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
  const std::uint64_t address = number("mem_ptr");
  const std::uint64_t bytes = number("mem_size");
  record([&](Recorder& recorder) {
    if (bytes == 0) return;
    AllocatorAdapter::tell_size(recorder, address, [&] {
      return std::pair(recorder.devices.by_ordinal(static_cast<std::int64_t>(number("device_id"))), bytes);
    });
    cupy_adapter.block_returned(recorder, address);
  });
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

/// A positive `change` is the size of a block that was taken or, if the address is 0, refused. A negative one
/// means that the block was returned.
extern "C" __attribute__((visibility("default"))) void memtally_cupy_block_on_stream(int device,
                                                                                     std::uint64_t address,
                                                                                     std::int64_t change,
                                                                                     CUstream stream) {
  using namespace memtally;
  record([&](Recorder& recorder) {
    if (change < 0) {
      cupy_adapter.block_returned(recorder, address);
      return;
    }
    const DeviceId id = recorder.devices.by_ordinal(device);
    const auto bytes = static_cast<std::uint64_t>(change);
    const StackId stack = recorder.stacks.capture_beyond_script();
    if (address != 0) {
      cupy_adapter.block_taken(recorder, id, address, bytes, stack, {.stream = stream});
    } else {
      cupy_adapter.block_refused(recorder, id, bytes, stack);
    }
  });
}

extern "C" __attribute__((visibility("default"))) void memtally_cupy_block(int device, std::uint64_t address,
                                                                           std::int64_t change) {
  memtally_cupy_block_on_stream(device, address, change, nullptr);
}
