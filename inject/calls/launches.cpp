// Kernel launches.
#include <array>

#include "inject/calls/call.hpp"
#include "inject/shape.hpp"

namespace memtally {
namespace {

/// The forms of a launch spell these fields alike.
template <class Config>
void launch(const Call& call, const Config& config) {
  if (call.is_captured(config.hStream)) return;
  call.launched({.shape = shape_of(config.gridDimX, config.gridDimY, config.gridDimZ, config.blockDimX,
                                   config.blockDimY, config.blockDimZ),
                 .name = call.recorder().names.id(call.data().symbolName),
                 .shared_bytes = config.sharedMemBytes},
                call.place(config.hStream));
}

template <class Params>
void launch_with_arguments(const Call& call) {
  if (call.succeeded()) launch(call, call.params<Params>());
}

void launch_with_config(const Call& call) {
  if (call.succeeded()) launch(call, *call.params<cuLaunchKernelEx_params>().config);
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

constexpr auto launch_plain = launch_with_arguments<cuLaunchKernel_params>;
constexpr auto launch_cooperative = launch_with_arguments<cuLaunchCooperativeKernel_params>;

constexpr std::array table{
    MEMTALLY_CALL(cuLaunchKernel, nullptr, launch_plain),
    MEMTALLY_CALL(cuLaunchKernel_ptsz, nullptr, launch_plain),
    MEMTALLY_CALL(cuLaunchKernelEx, nullptr, launch_with_config),
    MEMTALLY_CALL(cuLaunchKernelEx_ptsz, nullptr, launch_with_config),
    MEMTALLY_CALL(cuLaunchCooperativeKernel, nullptr, launch_cooperative),
    MEMTALLY_CALL(cuLaunchCooperativeKernel_ptsz, nullptr, launch_cooperative),
    MEMTALLY_CALL(cuLaunchCooperativeKernelMultiDevice, nullptr, launch_on_several_devices),
    MEMTALLY_CALL(cuLaunch, nullptr, launch_one_block),
    MEMTALLY_CALL(cuLaunchGrid, nullptr, launch_grid_now),
    MEMTALLY_CALL(cuLaunchGridAsync, nullptr, launch_grid_in_stream),
};

}  // namespace

std::span<const CallDecoder> launch_calls() { return table; }

}  // namespace memtally
