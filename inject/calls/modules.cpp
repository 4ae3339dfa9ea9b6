// The calls that load code onto a GPU, and unload it.
#include <array>

#include "inject/calls/call.hpp"

namespace memtally {
namespace {

void begin_load(const Call& call) { call.overheads().begin_load(call.place(), ""); }

void end_load(const Call& call) {
  call.overheads().end_code();
  if (!call.ran_out_of_memory()) return;
  Recorder& recorder = call.recorder();
  call.refused(event::Failure{.name = recorder.names.id(recorder.stacks.calling_library()),
                              .device = call.place().device,
                              .purpose = Purpose::module});
}

void begin_library(const Call& call, const void* image) {
  if (!call.overheads().loads_eagerly()) return;
  // The runtime registers every library's code at once, so the caller is not the owner.
  std::string library = call.recorder().stacks.library_at(image);
  if (library.empty()) library = call.recorder().stacks.calling_library();
  call.overheads().library_registered(library);
  call.overheads().begin_load(call.place(), library);
}

void begin_library_data(const Call& call) {
  begin_library(call, call.params<cuLibraryLoadData_params>().code);
}

void begin_library_file(const Call& call) { begin_library(call, nullptr); }

template <class Params, auto handle>
void loaded(const Call& call) {
  end_load(call);
  if (call.succeeded()) call.object_made(MemoryKind::module, *(call.params<Params>().*handle));
}

template <class Params, auto handle>
void begin_unload(const Call& call) {
  call.object_going(call.params<Params>().*handle);
  call.overheads().begin_unload(call.place());
}

/// With lazy loading, the first question about a kernel or a variable loads it. Programs ask again at every
/// launch.
template <class Params, auto handle>
void begin_first_question(const Call& call) {
  const auto& params = call.params<Params>();
  LookupTable::Key key{address_of(params.*handle), address_of(call.data().context) + 1};
  if constexpr (requires { params.name; }) {
    if (params.name != nullptr) key.second ^= std::hash<std::string_view>()(params.name);
  }
  if (call.overheads().use_of(key) == Overheads::Use::done) return;
  call.overheads().note_use(key, Overheads::Use::done);
  begin_load(call);
}

#define QUESTION(name, handle) \
  MEMTALLY_CALL(name, (begin_first_question<name##_params, &name##_params::handle>), end_load)

#define LOAD(name, at_entry, handle) \
  MEMTALLY_CALL(name, at_entry, (loaded<name##_params, &name##_params::handle>))
#define UNLOAD(name, handle) \
  MEMTALLY_CALL(name, (begin_unload<name##_params, &name##_params::handle>), end_load)

constexpr std::array module_table{
    LOAD(cuModuleLoad, begin_load, module),
    LOAD(cuModuleLoadData, begin_load, module),
    LOAD(cuModuleLoadDataEx, begin_load, module),
    LOAD(cuModuleLoadFatBinary, begin_load, module),
    LOAD(cuLibraryLoadData, begin_library_data, library),
    LOAD(cuLibraryLoadFromFile, begin_library_file, library),
    UNLOAD(cuModuleUnload, hmod),
    UNLOAD(cuLibraryUnload, library),
    QUESTION(cuModuleGetFunction, hmod),
    QUESTION(cuModuleGetGlobal_v2, hmod),
    QUESTION(cuLibraryGetModule, library),
    QUESTION(cuLibraryGetGlobal, library),
    QUESTION(cuLibraryGetManaged, library),
    QUESTION(cuKernelGetFunction, kernel),
    QUESTION(cuFuncGetAttribute, hfunc),
    QUESTION(cuFuncSetAttribute, hfunc),
};

}  // namespace

std::span<const CallDecoder> module_calls() { return module_table; }

}  // namespace memtally
