// The calls that load code onto a GPU, and unload it.
#include <array>

#include "inject/cuda/call.hpp"

namespace memtally {
namespace {

void begin_load(const Call& call) { call.overheads().begin_load(call.place(), 0); }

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
  call.overheads().begin_load(call.place(), 0, library);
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
  call.overheads().begin_unload(call.place(), call.object_going(call.params<Params>().*handle));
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
  if (call.uses().use_of(key) == FirstUses::Use::done) return;
  call.uses().note(key, FirstUses::Use::done);
  call.overheads().begin_load(call.place(), call.uses().site_of(key.first));
}

template <class Params, auto source, auto handle>
void note_source(const Call& call) {
  const auto& params = call.params<Params>();
  if (call.succeeded()) call.uses().handle_derived(address_of(*(params.*handle)), address_of(params.*source));
}

/// For a question whose answer is a handle.
template <class Params, auto source, auto handle>
void end_lookup(const Call& call) {
  if (Overheads::is_measuring()) note_source<Params, source, handle>(call);
  end_load(call);
}

#define QUESTION(name, handle) \
  MEMTALLY_CALL(name, (begin_first_question<name##_params, &name##_params::handle>), end_load)
#define LOOKUP(name, source, handle)                                                 \
  MEMTALLY_CALL(name, (begin_first_question<name##_params, &name##_params::source>), \
                (end_lookup<name##_params, &name##_params::source, &name##_params::handle>))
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
    LOOKUP(cuModuleGetFunction, hmod, hfunc),
    QUESTION(cuModuleGetGlobal_v2, hmod),
    LOOKUP(cuLibraryGetModule, library, pMod),
    QUESTION(cuLibraryGetGlobal, library),
    QUESTION(cuLibraryGetManaged, library),
    LOOKUP(cuKernelGetFunction, kernel, pFunc),
    // This one loads nothing, since a kernel's handle belongs to no context.
    MEMTALLY_CALL(cuLibraryGetKernel, nullptr,
                  (note_source<cuLibraryGetKernel_params, &cuLibraryGetKernel_params::library,
                               &cuLibraryGetKernel_params::pKernel>)),
    QUESTION(cuFuncGetAttribute, hfunc),
    QUESTION(cuFuncSetAttribute, hfunc),
};

}  // namespace

std::span<const CallDecoder> module_calls() { return module_table; }

}  // namespace memtally
