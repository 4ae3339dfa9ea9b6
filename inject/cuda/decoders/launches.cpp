// Kernel launches.
#include <array>

#include "inject/cuda/decoders/decoder.hpp"
#include "inject/cuda/shape.hpp"

namespace memtally {
namespace {

/// `Config` is CUlaunchConfig or CUDA_LAUNCH_PARAMS, whose fields have the same names. Passing the id of the
/// kernel's name saves hashing the name.
template <class Config>
void record_kernel(const Call& call, CUfunction kernel, const Config& config, TextId name = 0) {
  if (call.is_capturing(config.hStream)) return;
  call.record_launch({.shape = shape_of(config.gridDimX, config.gridDimY, config.gridDimZ, config.blockDimX,
                                        config.blockDimY, config.blockDimZ),
                      .name = name != 0 ? name : call.intern(call.kernel_name(kernel)),
                      .shared_bytes = config.sharedMemBytes},
                     call.scope(config.hStream));
}

FirstUses::Key kernel_key(const Call& call, CUfunction kernel) {
  return {address_of(kernel), address_of(call.captured().context)};
}

/// A kernel's first launch may load its code, and take local memory and the device heap.
void begin_launch(const Call& call, CUfunction kernel, CUstream stream) {
  const FirstUses::Use use = call.uses().use_of(kernel_key(call, kernel));
  if (use == FirstUses::Use::done || (use == FirstUses::Use::captured && call.is_capturing(stream))) return;
  call.footprint().begin_run(call.scope(), call.uses().site_of(address_of(kernel)));
}

/// The runtime passes a CUkernel where a CUfunction is declared, and the two need different queries.
std::uint32_t local_bytes_of(const Call& call, CUfunction kernel) {
  const Driver& driver = call.recorder().driver;
  int bytes = 0;
  if (driver.function_attribute(&bytes, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, kernel) ==
      CUDA_ERROR_INVALID_HANDLE) {
    driver.kernel_attribute(&bytes, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, reinterpret_cast<CUkernel>(kernel),
                            call.scope().device);
  }
  return static_cast<std::uint32_t>(bytes);
}

void record_refused_launch(const Call& call, CUfunction kernel) {
  const Driver& driver = call.recorder().driver;
  event::Failure failure{.name = call.intern(call.kernel_name(kernel)),
                         .device = call.scope().device,
                         .purpose = Purpose::launch};
  if (const std::uint32_t local = local_bytes_of(call, kernel);
      local > driver.limit_on(CU_LIMIT_STACK_SIZE)) {
    failure.per_thread = local;
    failure.bytes = local * driver.resident_threads(failure.device);
  } else if (call.recorder().modules.any_calls_malloc()) {
    // The report takes this size as the request only if the heap did not exist yet, and would not have
    // fitted.
    failure.bytes = driver.limit_on(CU_LIMIT_MALLOC_HEAP_SIZE);
  }
  call.record_refusal(failure);
}

void end_launch(const Call& call, CUfunction kernel, const CUlaunchConfig& config) {
  const FirstUses::Key key = kernel_key(call, kernel);
  if (call.footprint().is_measuring()) {
    const bool is_captured = call.succeeded() && call.is_capturing(config.hStream);
    const char* name = call.kernel_name(kernel);
    call.footprint().end_run(name != nullptr ? name : "", call.outcome(!is_captured), PartKind::code, "");
    if (call.succeeded())
      call.uses().note(key, is_captured ? FirstUses::Use::captured : FirstUses::Use::done, call.intern(name));
  }
  if (call.ran_out_of_memory()) record_refused_launch(call, kernel);
  if (call.succeeded()) record_kernel(call, kernel, config, call.uses().name_of(key));
}

CUlaunchConfig config_from_arguments(const Call& call) {
  const auto [kernel, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, stream] =
      call.arguments<CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                     CUstream>();
  return {grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, stream, nullptr, 0};
}

/// `Before` are the types of the parameters in front of the kernel.
template <class... Before>
bool has_run_before(const Call& call) {
  return call.uses().use_of(kernel_key(call, call.argument<Before..., CUfunction>())) == FirstUses::Use::done;
}

void begin_plain_launch(const Call& call) {
  begin_launch(call, call.argument<CUfunction>(), config_from_arguments(call).hStream);
}

void end_plain_launch(const Call& call) {
  end_launch(call, call.argument<CUfunction>(), config_from_arguments(call));
}

void begin_launch_with_config(const Call& call) {
  const auto [config, kernel] = call.arguments<const CUlaunchConfig*, CUfunction>();
  if (config != nullptr) begin_launch(call, kernel, config->hStream);
}

void end_launch_with_config(const Call& call) {
  const auto [config, kernel] = call.arguments<const CUlaunchConfig*, CUfunction>();
  if (config != nullptr) end_launch(call, kernel, *config);
}

constexpr Decoder plain_launch(std::string_view name) {
  return {.name = name,
          .at_entry = begin_plain_launch,
          .at_exit = end_plain_launch,
          .skips_entry = has_run_before<>};
}

constexpr Decoder launch_with_config(std::string_view name) {
  return {.name = name,
          .at_entry = begin_launch_with_config,
          .at_exit = end_launch_with_config,
          .skips_entry = has_run_before<const CUlaunchConfig*>};
}

void launch_on_several_devices(const Call& call) {
  if (!call.succeeded()) return;
  const auto [launches, count] = call.arguments<const CUDA_LAUNCH_PARAMS*, unsigned>();
  for (const CUDA_LAUNCH_PARAMS& launch : std::span(launches, count))
    record_kernel(call, launch.function, launch);
}

/// The oldest launches take their block size from an earlier call that is not followed, so it is recorded as
/// 0.
void record_oldest_launch(const Call& call, int width, int height, CUstream stream) {
  if (!call.succeeded()) return;
  const auto x = static_cast<unsigned>(width);
  const auto y = static_cast<unsigned>(height);
  record_kernel(call, call.argument<CUfunction>(), CUlaunchConfig{x, y, 1, 0, 0, 0, 0, stream, nullptr, 0});
}

void launch_one_block(const Call& call) { record_oldest_launch(call, 1, 1, nullptr); }

void launch_grid(const Call& call) {
  const auto [kernel, width, height] = call.arguments<CUfunction, int, int>();
  record_oldest_launch(call, width, height, nullptr);
}

void launch_grid_in_stream(const Call& call) {
  const auto [kernel, width, height, stream] = call.arguments<CUfunction, int, int, CUstream>();
  record_oldest_launch(call, width, height, stream);
}

}  // namespace

std::span<const Decoder> launch_decoders() {
  static constexpr auto rows = std::to_array<Decoder>({
      plain_launch("cuLaunchKernel"),
      plain_launch("cuLaunchKernel_ptsz"),
      launch_with_config("cuLaunchKernelEx"),
      launch_with_config("cuLaunchKernelEx_ptsz"),
      plain_launch("cuLaunchCooperativeKernel"),
      plain_launch("cuLaunchCooperativeKernel_ptsz"),
      {"cuLaunchCooperativeKernelMultiDevice", nullptr, launch_on_several_devices},
      {"cuLaunch", nullptr, launch_one_block},
      {"cuLaunchGrid", nullptr, launch_grid},
      {"cuLaunchGridAsync", nullptr, launch_grid_in_stream},
  });
  return rows;
}

}  // namespace memtally
