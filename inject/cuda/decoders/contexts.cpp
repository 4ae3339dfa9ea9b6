// Contexts, their limits and their streams, which all take memory with no allocation.
#include <array>

#include "inject/cuda/decoders/decoder.hpp"

namespace memtally {
namespace {

std::string_view context_name(const Call& call) {
  return call.name() == "cuGreenCtxCreate" ? "green context" : "";
}

/// `Before` are the types of the parameters between the new context and its device.
template <class... Before>
struct CreateContext {
  static DeviceId device(const Call& call) {
    return call.recorder().devices.by_ordinal(call.argument<CUcontext*, Before..., CUdevice>());
  }
  static void begin(const Call& call) { call.footprint().begin_context(device(call), context_name(call)); }
  static void end(const Call& call) {
    call.footprint().end_context();
    call.record_if_refused(context_name(call), device(call));
  }
  static constexpr Decoder row(std::string_view name, bool is_newer = false) {
    return {name, begin, end, is_newer};
  }
};

const char* limit_name(CUlimit limit) {
  if (limit == CU_LIMIT_PRINTF_FIFO_SIZE) return "printf buffer";
  if (limit == CU_LIMIT_MALLOC_HEAP_SIZE) return "device heap";
  return limit == CU_LIMIT_STACK_SIZE ? "stack" : "other limits";
}

void begin_set_limit(const Call& call) { call.footprint().begin_run(call.scope(), 0); }

void end_set_limit(const Call& call) {
  const auto [limit, value] = call.arguments<CUlimit, std::size_t>();
  const bool is_heap = limit == CU_LIMIT_MALLOC_HEAP_SIZE || limit == CU_LIMIT_PRINTF_FIFO_SIZE;
  call.footprint().end_run(call.name(), call.outcome(false),
                           is_heap ? PartKind::device_heap : PartKind::context, limit_name(limit));
  if (!call.ran_out_of_memory()) return;

  event::Failure failure{
      .name = call.intern(limit_name(limit)), .device = call.scope().device, .purpose = Purpose::limit};
  if (is_heap) failure.bytes = value;
  if (limit == CU_LIMIT_STACK_SIZE) {
    failure.per_thread = static_cast<std::uint32_t>(std::min<std::size_t>(value, UINT32_MAX));
    failure.bytes = failure.per_thread * call.recorder().driver.resident_threads(failure.device);
  }
  call.record_refusal(failure);
}

/// Decides which creations and destructions of streams are measured. Some programs create and destroy a few
/// streams over and over, so a call is measured only if it takes the number of streams outside its recent
/// band.
class StreamCount {
 public:
  bool leaves_band_after(int change) {
    const int live = live_ += change;
    const int top = top_of_band_;
    if (live <= top && live + band_width >= top) return false;
    top_of_band_ = live > top ? live : live + band_width;
    return true;
  }

 private:
  /// A stream takes about half a MiB, so at most about 8 MiB go unmeasured.
  static constexpr int band_width = 16;
  std::atomic<int> live_{0};
  std::atomic<int> top_of_band_{0};
};

StreamCount stream_count;

template <int change>
void begin_stream_call(const Call& call) {
  call.recorder().devices.forget_streams();
  if (stream_count.leaves_band_after(change)) begin_measuring(call);
}

void end_stream_call(const Call& call) {
  call.footprint().end(PartKind::context, "streams");
  call.record_if_refused("stream", call.scope().device);
}

void end_create_stream(const Call& call) {
  end_stream_call(call);
  if (!call.succeeded()) return;
  CUstream stream = *call.argument<CUstream*>();
  const CallScope scope = call.scope(stream);
  call.recorder().devices.stream_created(stream, scope.stream);
  call.record_handle(MemoryKind::stream, stream, scope);
}

void begin_destroy_stream(const Call& call) {
  call.recorder().devices.stream_ending(call.argument<CUstream>());
  call.record_end_of_handle(call.argument<CUstream>());
  begin_stream_call<-1>(call);
}

}  // namespace

std::span<const Decoder> context_decoders() {
  static constexpr auto rows = std::to_array<Decoder>({
      CreateContext<>::row("cuDevicePrimaryCtxRetain"),
      CreateContext<unsigned>::row("cuCtxCreate_v2"),
      CreateContext<const void*, int, unsigned>::row("cuCtxCreate_v3"),
      CreateContext<const void*, unsigned>::row("cuCtxCreate_v4", Decoder::newer),
      CreateContext<const void*>::row("cuGreenCtxCreate", Decoder::newer),
      // These need no decoding. They are listed so that no sample is trusted while a context is half
      // destroyed.
      {"cuCtxDestroy_v2"},
      {"cuGreenCtxDestroy", nullptr, nullptr, Decoder::newer},
      {"cuDevicePrimaryCtxRelease"},
      {"cuDevicePrimaryCtxRelease_v2"},
      {"cuDevicePrimaryCtxReset"},
      {"cuDevicePrimaryCtxReset_v2"},
      {"cuCtxSetLimit", begin_set_limit, end_set_limit},
      {"cuStreamCreate", begin_stream_call<1>, end_create_stream},
      {"cuStreamCreateWithPriority", begin_stream_call<1>, end_create_stream},
      {"cuGreenCtxStreamCreate", begin_stream_call<1>, end_create_stream, Decoder::newer},
      {"cuStreamDestroy_v2", begin_destroy_stream, end_stream_call},
  });
  return rows;
}

}  // namespace memtally
