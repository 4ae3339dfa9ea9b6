// Contexts, their limits and their streams, which all take memory with no allocation.
#include <array>

#include "inject/cuda/call.hpp"

namespace memtally {
namespace {

template <class Params>
DeviceId device_of(const Call& call) {
  return call.recorder().devices.by_ordinal(call.params<Params>().dev);
}

template <class Params>
constexpr std::string_view context_name =
    std::is_same_v<Params, later::cuGreenCtxCreate_params> ? "green context" : "";

template <class Params>
void begin_create(const Call& call) {
  call.overheads().begin_context(device_of<Params>(call), context_name<Params>);
}

template <class Params>
void end_create(const Call& call) {
  call.overheads().end_context();
  call.refused_object(context_name<Params>, device_of<Params>(call));
}

void begin_set_limit(const Call& call) { call.overheads().begin_run(call.place()); }

void end_set_limit(const Call& call) {
  const auto& params = call.params<cuCtxSetLimit_params>();
  const bool is_stack = params.limit == CU_LIMIT_STACK_SIZE;
  const bool is_heap = params.limit == CU_LIMIT_MALLOC_HEAP_SIZE || params.limit == CU_LIMIT_PRINTF_FIFO_SIZE;
  const char* name = params.limit == CU_LIMIT_PRINTF_FIFO_SIZE ? "printf buffer"
                     : is_heap                                 ? "device heap"
                     : is_stack                                ? "stack"
                                                               : "other limits";
  call.overheads().end_run(call.name(), call.outcome(false),
                           is_heap ? PartKind::device_heap : PartKind::context, name);
  if (!call.ran_out_of_memory()) return;

  event::Failure failure{
      .name = call.recorder().names.id(name), .device = call.place().device, .purpose = Purpose::limit};
  if (is_heap) failure.bytes = params.value;
  if (is_stack) {
    failure.per_thread = static_cast<std::uint32_t>(std::min<std::size_t>(params.value, UINT32_MAX));
    failure.bytes = failure.per_thread * call.overheads().resident_threads(failure.device);
  }
  call.refused(failure);
}

/// A stream takes about half a MiB. A program that makes and destroys a few over and over is not measured
/// each time: only when their number leaves the range that it has been in.
class StreamCount {
 public:
  bool is_news_after(int change) {
    const int live = live_ += change;
    const int highest = highest_;
    if (live <= highest && live + range >= highest) return false;
    highest_ = live > highest ? live : live + range;
    return true;
  }

 private:
  static constexpr int range = 16;
  std::atomic<int> live_{0};
  std::atomic<int> highest_{0};
};

StreamCount streams;

template <int change>
void begin_stream(const Call& call) {
  call.recorder().devices.forget_streams();
  if (streams.is_news_after(change)) call.overheads().begin(call.place());
}

void end_stream(const Call& call) {
  call.overheads().end(PartKind::context, "streams");
  call.refused_object("stream", call.place().device);
}

#define CREATION(name) MEMTALLY_CALL(name, begin_create<name##_params>, end_create<name##_params>)

constexpr std::array context_table{
    CREATION(cuDevicePrimaryCtxRetain),
    CREATION(cuCtxCreate_v2),
    CREATION(cuCtxCreate_v3),
    MEMTALLY_LATER_CALL(cuCtxCreate_v4, begin_create<later::cuCtxCreate_v4_params>,
                        end_create<later::cuCtxCreate_v4_params>),
    MEMTALLY_LATER_CALL(cuGreenCtxCreate, begin_create<later::cuGreenCtxCreate_params>,
                        end_create<later::cuGreenCtxCreate_params>),
    // These need no decoder. They are listed so that no reading is taken while a context is half gone.
    MEMTALLY_CALL(cuCtxDestroy_v2, nullptr, nullptr),
    MEMTALLY_LATER_CALL(cuGreenCtxDestroy, nullptr, nullptr),
    MEMTALLY_CALL(cuDevicePrimaryCtxRelease, nullptr, nullptr),
    MEMTALLY_CALL(cuDevicePrimaryCtxRelease_v2, nullptr, nullptr),
    MEMTALLY_CALL(cuDevicePrimaryCtxReset, nullptr, nullptr),
    MEMTALLY_CALL(cuDevicePrimaryCtxReset_v2, nullptr, nullptr),
    MEMTALLY_CALL(cuCtxSetLimit, begin_set_limit, end_set_limit),
    MEMTALLY_CALL(cuStreamCreate, begin_stream<1>, end_stream),
    MEMTALLY_CALL(cuStreamCreateWithPriority, begin_stream<1>, end_stream),
    MEMTALLY_LATER_CALL(cuGreenCtxStreamCreate, begin_stream<1>, end_stream),
    MEMTALLY_CALL(cuStreamDestroy_v2, begin_stream<-1>, end_stream),
};

}  // namespace

std::span<const CallDecoder> context_calls() { return context_table; }

}  // namespace memtally
