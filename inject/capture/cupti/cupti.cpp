#include "inject/capture/cupti/cupti.hpp"

#include "inject/capture/cupti/search.hpp"
#include "inject/capture/cupti/versions.hpp"
#include "inject/host/dynamic_section.hpp"
#include "inject/host/log.hpp"
#include "schema/base/error.hpp"
#include "schema/base/process.hpp"

namespace memtally {
namespace {

constexpr int oldest_major = 12;

struct Loaded {
  void* library;
  std::string path;
  bool by_program = false;
};

std::string loader_error() {
  const char* error = dlerror();
  return error != nullptr ? error : "unknown error";
}

/// Returns where the loader found a library, which may have been asked for by its name alone.
std::string path_of(void* library, const Path& asked_for) {
  const link_map* module = nullptr;
  return ::dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&module)) == 0 ? module->l_name
                                                                              : asked_for.c_str();
}

std::string remedy(int major) {
  const std::string package = major > oldest_major ? "nvidia-cuda-cupti" : "nvidia-cuda-cupti-cu12";
  return "Install CUPTI " + std::to_string(major) + " (it comes with the CUDA Toolkit, with pip's " +
         package + " and with conda's cuda-cupti), or set MEMTALLY_CUPTI to its path";
}

/// A process must not have two copies of CUPTI, so one that the program has loaded comes before any other.
std::optional<Loaded> already_loaded(const std::vector<LoadedModule>& modules) {
  for (const LoadedModule& module : modules) {
    if (!module.file_name().starts_with("libcupti")) continue;
    void* library = dlopen(module.path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    if (library != nullptr) return Loaded{library, module.path, true};
  }
  return std::nullopt;
}

Loaded load_chosen(Path path, int major) {
  std::error_code ignored;
  for (int candidate = major; std::filesystem::is_directory(path, ignored); --candidate) {
    if (candidate < oldest_major) {
      throw Error("MEMTALLY_CUPTI names the folder " + path.string() + ", which holds no " +
                  cupti_file_name(major));
    }
    if (name_is_taken(path / cupti_file_name(candidate))) path /= cupti_file_name(candidate);
  }
  void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (library == nullptr) throw Error("MEMTALLY_CUPTI cannot be loaded: " + loader_error());
  return {library, path_of(library, path)};
}

Loaded load(int driver_version) {
  const int major = driver_version / 1000;
  const std::string driver = "the driver is for CUDA " + cuda_version_text(driver_version);
  if (major < oldest_major) throw Error(driver + ", and memtally needs 12 or later. Update the driver");

  const std::vector<LoadedModule> modules = loaded_modules();
  if (const auto loaded = already_loaded(modules)) return *loaded;
  if (const std::string chosen = environment("MEMTALLY_CUPTI"); !chosen.empty())
    return load_chosen(chosen, major);

  // A CUPTI works with later drivers, but not with an earlier major version.
  const std::vector<Path> folders = cupti_folders(modules);
  for (const Path& folder : folders) {
    for (int candidate = major; candidate >= oldest_major; --candidate) {
      const Path path = folder / cupti_file_name(candidate);
      if (!folder.empty() && !name_is_taken(path)) continue;
      if (void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL))
        return {library, path_of(library, path)};
      log::detail(loader_error());
    }
  }
  for (const Path& folder : folders) {
    if (const Path newer = folder / cupti_file_name(major + 1); !folder.empty() && name_is_taken(newer)) {
      throw Error(driver + ", and " + newer.string() + " is too new for it. " + remedy(major));
    }
  }
  throw Error("no CUPTI was found, and " + driver + ". " + remedy(major));
}

/// Returns the major version of CUDA that a CUPTI belongs to. Only the library's own name tells 11.8
/// from 12.0.
int major_of(std::uint32_t version, const void* function) {
  if (version >= cupti_13_0) return static_cast<int>(version / 10000);
  bool is_older = version < cupti_12_0;
  for_each_module([&](const dl_phdr_info& module) {
    const DynamicSection section(module);
    is_older |= section.contains(function) && section.soname().starts_with("libcupti.so.11");
  });
  return is_older ? 11 : 12;
}

}  // namespace

Cupti::Cupti(int driver_version) {
  const Loaded loaded = load(driver_version);
  path = loaded.path;
  was_loaded_by_program = loaded.by_program;
  const auto need = [&](auto& function, const char* name) {
    if (!bind_function(function, loaded.library, name)) {
      throw Error(path + " lacks " + name + ". " + remedy(driver_version / 1000));
    }
  };
  decltype(&cuptiGetVersion) get_version = nullptr;
  need(get_version, "cuptiGetVersion");
  get_version(&version);
  const int major = major_of(version, reinterpret_cast<const void*>(get_version));
  if (version != 0 && major < oldest_major && was_loaded_by_program) {
    throw Error("the program brings " + path + ", which is for CUDA 11 or earlier, and a process can have " +
                "only one CUPTI. Use a build of the program for CUDA 12 or later");
  }
  if (version != 0 && (major < oldest_major || major > driver_version / 1000)) {
    throw Error(path + " is for CUDA " + std::to_string(major) + ", but the driver is for CUDA " +
                cuda_version_text(driver_version) + ". " + remedy(driver_version / 1000));
  }

  need(result_string, "cuptiGetResultString");
  need(subscribe, "cuptiSubscribe");
  need(unsubscribe, "cuptiUnsubscribe");
  need(enable_callback, "cuptiEnableCallback");
  need(callback_name, "cuptiGetCallbackName");
  need(callback_state, "cuptiGetCallbackState");
  need(context_id, "cuptiGetContextId");
  need(device_id, "cuptiGetDeviceId");
  need(stream_id, "cuptiGetStreamIdEx");
  need(timestamp, "cuptiGetTimestamp");
  need(register_buffers, "cuptiActivityRegisterCallbacks");
  need(register_clock, "cuptiActivityRegisterTimestampCallback");
  need(enable_activity, "cuptiActivityEnable");
  need(disable_activity, "cuptiActivityDisable");
  need(flush, "cuptiActivityFlushAll");
  need(next_record, "cuptiActivityGetNextRecord");
  need(dropped_records, "cuptiActivityGetNumDroppedRecords");
  bind_function(configure_counters, loaded.library, "cuptiActivityConfigureUnifiedMemoryCounter");
  bind_function(register_buffers_v2, loaded.library, "cuptiActivityRegisterCallbacks_v2");
  bind_function(enable_activity_v2, loaded.library, "cuptiActivityEnable_v2");
  bind_function(enable_and_dump_v2, loaded.library, "cuptiActivityEnableAndDump_v2");
  bind_function(disable_activity_v2, loaded.library, "cuptiActivityDisable_v2");
}

std::string Cupti::explain(CUptiResult result) const {
  const char* text = nullptr;
  return result_string(result, &text) == CUPTI_SUCCESS && text != nullptr ? text
                                                                          : "error " + std::to_string(result);
}

std::optional<std::uint32_t> Cupti::device_of(CUcontext context) const {
  std::uint32_t device = 0;
  return device_id(context, &device) == CUPTI_SUCCESS ? std::optional(device) : std::nullopt;
}

std::optional<std::uint32_t> Cupti::id_of(CUcontext context) const {
  std::uint32_t id = 0;
  return context_id(context, &id) == CUPTI_SUCCESS ? std::optional(id) : std::nullopt;
}

std::optional<std::uint32_t> Cupti::id_of(CUcontext context, CUstream stream) const {
  std::uint32_t id = 0;
  const std::uint8_t is_per_thread = stream == CU_STREAM_PER_THREAD ? 1 : 0;
  return stream_id(context, stream, is_per_thread, &id) == CUPTI_SUCCESS ? std::optional(id) : std::nullopt;
}

}  // namespace memtally
