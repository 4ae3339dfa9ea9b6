// The calls that load code onto a GPU, and unload it.
#include <array>

#include "inject/cuda/decoders/decoder.hpp"

namespace memtally {
namespace {

/// With this as its site, a load is charged to the stack of the call that is under way.
constexpr StackId current_stack = 0;

void begin_load(const Call& call) { call.footprint().begin_load(call.scope(), current_stack, ""); }

/// Ends any call that may have loaded or unloaded code, and charges the change in the footprint to that code.
void end_load(const Call& call) {
  call.footprint().end_code();
  if (!call.ran_out_of_memory()) return;
  call.record_refusal(event::Failure{.name = call.intern(call.recorder().stacks.calling_library()),
                                     .device = call.scope().device,
                                     .purpose = Purpose::module});
}

/// With lazy loading, registering a library takes no GPU memory, so nothing is measured.
void begin_register_library(const Call& call, const void* image) {
  Recorder& recorder = call.recorder();
  if (!recorder.modules.ask_if_loading_is_eager()) return;
  // The runtime registers the code of every shared library at once, so the caller need not be the code's
  // owner.
  std::string library = recorder.stacks.library_at(image);
  if (library.empty()) library = recorder.stacks.calling_library();
  recorder.modules.library_registered(library);
  call.footprint().begin_load(call.scope(), current_stack, library);
}

void begin_library_from_data(const Call& call) {
  begin_register_library(call, call.argument<CUlibrary*, const void*>());
}

void begin_library_from_file(const Call& call) { begin_register_library(call, nullptr); }

/// The first argument receives the handle of the new module or library.
void end_create_module(const Call& call) {
  end_load(call);
  if (call.succeeded()) call.record_object(MemoryKind::module, *call.argument<void**>());
}

void begin_unload(const Call& call) {
  call.footprint().begin_unload(call.scope(), call.record_end_of_object(call.argument<void*>()));
}

/// With lazy loading, the first query about a kernel or a variable loads it. Programs repeat such queries at
/// every launch, so only the first one for each handle, name and context is measured.
void begin_query(const Call& call, const void* handle, const char* name) {
  // FirstUses remembers what has been measured. A launch is noted there under its kernel and its context, so
  // a query adds 1 to the context's address to get a key of its own.
  FirstUses::Key key{address_of(handle), address_of(call.captured().context) + 1};
  if (name != nullptr) key.second ^= std::hash<std::string_view>()(name);
  if (call.uses().use_of(key) == FirstUses::Use::done) return;
  call.uses().note(key, FirstUses::Use::done);
  // The code is charged to the stack that loaded this handle's module or library, if that is known.
  call.footprint().begin_load(call.scope(), call.uses().site_of(key.first), "");
}

/// `Before` are the types of the parameters in front of the handle that is asked about.
template <class... Before>
void begin_query_about_handle(const Call& call) {
  begin_query(call, call.argument<Before..., void*>(), nullptr);
}

/// The same, where a name follows the handle.
template <class... Before>
void begin_query_by_name(const Call& call) {
  begin_query(call, call.argument<Before..., void*>(), call.argument<Before..., void*, const char*>());
}

/// The first argument receives a handle that comes from the second.
void note_derived_handle(const Call& call) {
  const auto [derived, source] = call.arguments<void**, void*>();
  if (call.succeeded()) call.uses().handle_derived(address_of(*derived), address_of(source));
}

void end_query_for_handle(const Call& call) {
  if (call.footprint().is_measuring()) note_derived_handle(call);
  end_load(call);
}

constexpr auto begin_query_for_variable = begin_query_by_name<CUdeviceptr*, std::size_t*>;

}  // namespace

std::span<const Decoder> module_decoders() {
  static constexpr auto rows = std::to_array<Decoder>({
      {"cuModuleLoad", begin_load, end_create_module},
      {"cuModuleLoadData", begin_load, end_create_module},
      {"cuModuleLoadDataEx", begin_load, end_create_module},
      {"cuModuleLoadFatBinary", begin_load, end_create_module},
      {"cuLibraryLoadData", begin_library_from_data, end_create_module},
      {"cuLibraryLoadFromFile", begin_library_from_file, end_create_module},
      {"cuModuleUnload", begin_unload, end_load},
      {"cuLibraryUnload", begin_unload, end_load},
      {"cuModuleGetFunction", begin_query_by_name<CUfunction*>, end_query_for_handle},
      {"cuLibraryGetModule", begin_query_about_handle<CUmodule*>, end_query_for_handle},
      {"cuKernelGetFunction", begin_query_about_handle<CUfunction*>, end_query_for_handle},
      // This loads nothing, since a CUkernel belongs to no context.
      {"cuLibraryGetKernel", nullptr, note_derived_handle},
      {"cuModuleGetGlobal_v2", begin_query_for_variable, end_load},
      {"cuLibraryGetGlobal", begin_query_for_variable, end_load},
      {"cuLibraryGetManaged", begin_query_for_variable, end_load},
      {"cuFuncGetAttribute", begin_query_about_handle<int*, CUfunction_attribute>, end_load},
      {"cuFuncSetAttribute", begin_query_about_handle<>, end_load},
  });
  return rows;
}

}  // namespace memtally
