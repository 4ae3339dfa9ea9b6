// Kernel launches.
#include <array>

#include "inject/cuda/call.hpp"
#include "inject/cuda/shape.hpp"

namespace memtally {
namespace {

/// The forms of a launch spell these fields alike.
template <class Config>
void launch(const Call& call, const Config& config, TextId name = 0) {
  if (call.is_captured(config.hStream)) return;
  call.launched({.shape = shape_of(config.gridDimX, config.gridDimY, config.gridDimZ, config.blockDimX,
                                   config.blockDimY, config.blockDimZ),
                 .name = name != 0 ? name : call.recorder().names.id(call.data().symbolName),
                 .shared_bytes = config.sharedMemBytes},
                call.place(config.hStream));
}

LookupTable::Key key_of(const Call& call, CUfunction kernel) {
  return {address_of(kernel), address_of(call.data().context)};
}

/// A kernel's first launch may load its code, and take local memory and the device heap.
void begin_launch(const Call& call, CUfunction kernel, CUstream stream) {
  const FirstUses::Use use = call.uses().use_of(key_of(call, kernel));
  if (use == FirstUses::Use::done || (use == FirstUses::Use::captured && call.is_captured(stream))) return;
  call.overheads().begin_run(call.place(), call.uses().site_of(address_of(kernel)));
}

/// The runtime launches by a CUkernel, in a CUfunction's place.
std::uint32_t local_bytes_of(const Call& call, CUfunction kernel) {
  const Driver& driver = call.recorder().driver;
  int bytes = 0;
  if (driver.function_attribute(&bytes, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, kernel) ==
      CUDA_ERROR_INVALID_HANDLE) {
    driver.kernel_attribute(&bytes, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, reinterpret_cast<CUkernel>(kernel),
                            call.place().device);
  }
  return static_cast<std::uint32_t>(bytes);
}

void refuse_launch(const Call& call, CUfunction kernel) {
  event::Failure failure{.name = call.recorder().names.id(call.data().symbolName),
                         .device = call.place().device,
                         .purpose = Purpose::launch};
  if (const std::uint32_t local = local_bytes_of(call, kernel);
      local > call.recorder().driver.limit_on(CU_LIMIT_STACK_SIZE)) {
    failure.per_thread = local;
    failure.bytes = local * call.overheads().resident_threads(failure.device);
  } else if (call.overheads().any_code_calls_malloc()) {
    // The report takes this for the request only if the heap was yet to be made, and did not fit.
    failure.bytes = call.recorder().driver.limit_on(CU_LIMIT_MALLOC_HEAP_SIZE);
  }
  call.refused(failure);
}

void end_launch(const Call& call, CUfunction kernel, CUstream stream) {
  if (Overheads::is_measuring()) {
    const bool captured = call.succeeded() && call.is_captured(stream);
    const char* name = call.data().symbolName;
    call.overheads().end_run(name != nullptr ? name : "", call.outcome(!captured));
    if (call.succeeded())
      call.uses().note(key_of(call, kernel), captured ? FirstUses::Use::captured : FirstUses::Use::done,
                       call.recorder().names.id(name));
  }
  if (call.ran_out_of_memory()) refuse_launch(call, kernel);
}

template <class Params>
void before_arguments(const Call& call) {
  begin_launch(call, call.params<Params>().f, call.params<Params>().hStream);
}

template <class Params>
void launch_with_arguments(const Call& call) {
  const auto& params = call.params<Params>();
  end_launch(call, params.f, params.hStream);
  if (call.succeeded()) launch(call, params, call.uses().name_of(key_of(call, params.f)));
}

void before_config(const Call& call) {
  const auto& params = call.params<cuLaunchKernelEx_params>();
  if (params.config != nullptr) begin_launch(call, params.f, params.config->hStream);
}

void launch_with_config(const Call& call) {
  const auto& params = call.params<cuLaunchKernelEx_params>();
  if (params.config == nullptr) return;
  end_launch(call, params.f, params.config->hStream);
  if (call.succeeded()) launch(call, *params.config, call.uses().name_of(key_of(call, params.f)));
}

void launch_on_several_devices(const Call& call) {
  if (!call.succeeded()) return;
  const auto& params = call.params<cuLaunchCooperativeKernelMultiDevice_params>();
  for (const CUDA_LAUNCH_PARAMS& each : std::span(params.launchParamsList, params.numDevices))
    launch(call, each);
}

/// The oldest forms take their block from an earlier call, so it reads 0.
void launch_grid(const Call& call, int width, int height, CUstream stream) {
  if (!call.succeeded()) return;
  const auto x = static_cast<unsigned>(width);
  const auto y = static_cast<unsigned>(height);
  launch(call, CUlaunchConfig{x, y, 1, 0, 0, 0, 0, stream, nullptr, 0});
}

void launch_one_block(const Call& call) { launch_grid(call, 1, 1, nullptr); }

void launch_grid_now(const Call& call) {
  const auto& params = call.params<cuLaunchGrid_params>();
  launch_grid(call, params.grid_width, params.grid_height, nullptr);
}

void launch_grid_in_stream(const Call& call) {
  const auto& params = call.params<cuLaunchGridAsync_params>();
  launch_grid(call, params.grid_width, params.grid_height, params.hStream);
}

constexpr auto before_plain = before_arguments<cuLaunchKernel_params>;
constexpr auto before_cooperative = before_arguments<cuLaunchCooperativeKernel_params>;
constexpr auto launch_plain = launch_with_arguments<cuLaunchKernel_params>;
constexpr auto launch_cooperative = launch_with_arguments<cuLaunchCooperativeKernel_params>;

constexpr std::array launch_table{
    MEMTALLY_CALL(cuLaunchKernel, before_plain, launch_plain),
    MEMTALLY_CALL(cuLaunchKernel_ptsz, before_plain, launch_plain),
    MEMTALLY_CALL(cuLaunchKernelEx, before_config, launch_with_config),
    MEMTALLY_CALL(cuLaunchKernelEx_ptsz, before_config, launch_with_config),
    MEMTALLY_CALL(cuLaunchCooperativeKernel, before_cooperative, launch_cooperative),
    MEMTALLY_CALL(cuLaunchCooperativeKernel_ptsz, before_cooperative, launch_cooperative),
    MEMTALLY_CALL(cuLaunchCooperativeKernelMultiDevice, nullptr, launch_on_several_devices),
    MEMTALLY_CALL(cuLaunch, nullptr, launch_one_block),
    MEMTALLY_CALL(cuLaunchGrid, nullptr, launch_grid_now),
    MEMTALLY_CALL(cuLaunchGridAsync, nullptr, launch_grid_in_stream),
};

}  // namespace

std::span<const CallDecoder> launch_calls() { return launch_table; }

}  // namespace memtally
