#include "inject/footprint/overhead_tracker.hpp"

#include <utility>
#include <vector>

namespace memtally {
namespace {

constexpr std::uint64_t mib = std::uint64_t{1} << 20U;
/// The driver takes GPU memory in pages of this size.
constexpr std::uint64_t page_bytes = 2 * mib;

/// CUPTI takes its memory while the driver creates a context, where no sample can tell the two apart. 12 MiB
/// is what a context grows by under CUPTI 13.0, which a GPU test compares with a run without memtally. A
/// change of under 64 MiB is no ordinary context, and includes nothing of CUPTI's.
constexpr event::OverheadCharge cupti_charge{
    .max_bytes = 12 * mib, .min_mib = 64, .kind = PartKind::memtally, .estimated = 1};

/// The bytes of local memory that each thread has besides its stack.
constexpr std::uint64_t local_memory_base = 576;

enum class MeasuredCall : std::uint8_t { none, plain, run, unload, context };

/// The measurement that a thread has open. It has no destructor, so that it can be used while the thread
/// exits.
struct OpenCall {
  MeasuredCall call = MeasuredCall::none;
  CallScope scope{};
  bool has_baseline = false;  ///< Whether an undisturbed sample was taken at the entry.
  bool moved_code = false;    ///< Whether a module was loaded or unloaded during the call.
  TextId library = 0;
  TextId context_name = 0;
  StackId site = 0;
  std::size_t stack_limit = 0;  ///< The context's stack limit at the entry.
};

thread_local OpenCall current;

}  // namespace

void OverheadTracker::adopt_earlier_contexts() {
  for (int ordinal = 0; ordinal < static_cast<int>(RingCounters::max_devices); ++ordinal) {
    unsigned flags = 0;
    int has_primary = 0;
    if (recorder_.driver.primary_state(ordinal, &flags, &has_primary) != CUDA_SUCCESS) break;
    MemoryProbe& probe = sampler_.probe(static_cast<DeviceId>(ordinal));
    if (has_primary == 0 && !probe.lists_this_process()) continue;
    const DeviceId device = recorder_.devices.by_ordinal(ordinal);
    adopted_.insert(device);
    probe.adopt_context();
    std::array charges{Charge{.kind = PartKind::before_attach}};
    if (!samples_whole_gpu(device)) sample({.device = device}, charges, true, Timing::around_call);
  }
}

bool OverheadTracker::is_measuring() const { return current.call != MeasuredCall::none; }

void OverheadTracker::begin(const CallScope& scope, StackId site) {
  sampler_.call_began();
  current = {.call = MeasuredCall::plain,
             .scope = scope,
             .has_baseline = sampler_.sample(scope.device),
             .site = site};
}

void OverheadTracker::begin_run(const CallScope& scope, StackId site) {
  begin(scope, site);
  current.call = MeasuredCall::run;
  if (scope.device != no_device) current.stack_limit = recorder_.driver.limit_on(CU_LIMIT_STACK_SIZE);
}

void OverheadTracker::begin_load(const CallScope& scope, StackId site, const std::string& library) {
  begin(scope, site);
  current.library = recorder_.emitter.intern(library);
}

// The baseline is normally taken in module_unloading(). A sample of the whole GPU cannot be, so it is taken
// here.
void OverheadTracker::begin_unload(const CallScope& scope, StackId site) {
  sampler_.call_began();
  current = {.call = MeasuredCall::unload,
             .scope = scope,
             .has_baseline = samples_whole_gpu(scope.device) && sampler_.sample(scope.device),
             .site = site};
}

void OverheadTracker::begin_context(DeviceId device, std::string_view name) {
  recorder_.modules.ask_if_loading_is_eager();
  if (can_sample(device)) sampler_.probe(device).expect_context();
  begin({.device = device}, 0);
  current.call = MeasuredCall::context;
  current.context_name = recorder_.emitter.intern(name);
}

void OverheadTracker::end(PartKind kind, std::string_view name) {
  std::array charges{charge_to(kind, name)};
  finish(charges);
}

void OverheadTracker::end_code() {
  const bool unloaded_nothing = current.call == MeasuredCall::unload && !current.moved_code;
  std::vector<Charge> charges;
  if (is_measuring() && current.scope.device != no_device && !unloaded_nothing)
    charges.push_back(code_charge());
  finish(charges);
}

void OverheadTracker::end_run(std::string_view cause, Outcome outcome, PartKind rest,
                              std::string_view rest_name) {
  std::vector<Charge> charges;
  if (is_measuring() && current.scope.device != no_device) {
    if (const auto local_memory = local_memory_charge(cause, outcome)) charges.push_back(*local_memory);
    if (const auto heap = device_heap_charge(cause)) charges.push_back(*heap);
    charges.push_back(rest == PartKind::code ? code_charge() : charge_to(rest, rest_name));
  }
  finish(charges);
}

// The context itself was charged in context_created(). What is left is code that was loaded eagerly with it.
void OverheadTracker::end_context() {
  const bool is_on_gpu = is_measuring() && current.scope.device != no_device;
  if (is_on_gpu && current.scope.context == 0) sampler_.probe(current.scope.device).context_refused();
  if (is_on_gpu && current.scope.context != 0 && current.moved_code) {
    current.library = recorder_.emitter.intern(recorder_.modules.registered_libraries());
    end_code();
  } else {
    finish({});
  }
}

void OverheadTracker::finish(std::span<Charge> charges) {
  if (is_measuring() && !charges.empty())
    sample(current.scope, charges, current.has_baseline, Timing::around_call);
  current = {};
  sampler_.call_ended();
}

/// Without a baseline, the charges may also take what changed before the call. If that can only be this
/// process's memory, they are marked as estimates. If it may be another process's, they are dropped.
void OverheadTracker::sample(const CallScope& scope, std::span<Charge> charges, bool has_baseline,
                             Timing timing) {
  if (!can_sample(scope.device) || (!has_baseline && samples_whole_gpu(scope.device))) return;
  for (Charge& charge : charges) {
    charge.context = scope.context;
    if (!has_baseline) charge.estimated = 1;
  }
  sampler_.sample(scope.device, charges, timing);
}

bool OverheadTracker::samples_whole_gpu(DeviceId device) {
  return can_sample(device) && sampler_.probe(device).source() == SampleSource::device;
}

event::OverheadCharge OverheadTracker::charge_to(PartKind kind, std::string_view name) {
  Charge charge{.name = recorder_.emitter.intern(name), .stack = current.site, .kind = kind};
  if (charge.stack == 0 && (kind == PartKind::code || kind == PartKind::graph))
    charge.stack = recorder_.stacks.capture();
  return charge;
}

event::OverheadCharge OverheadTracker::code_charge() {
  Charge charge = charge_to(PartKind::code, current.library != 0 ? "" : recorder_.stacks.calling_library());
  if (current.library != 0) charge.name = current.library;
  charge.detail = recorder_.modules.is_loading_eager() ? 1U : 0U;
  return charge;
}

/// When a kernel needs more local memory, the driver raises the context's stack limit, which shows how much.
/// To resize local memory it first releases all of it. If the new size is refused, the next launch takes the
/// old size again.
std::optional<event::OverheadCharge> OverheadTracker::local_memory_charge(std::string_view cause,
                                                                          Outcome outcome) {
  const std::size_t before = current.stack_limit;
  const std::size_t after = recorder_.driver.limit_on(CU_LIMIT_STACK_SIZE);
  const bool refused = outcome == Outcome::out_of_memory;
  std::atomic<bool>& released = local_memory_released_.at(current.scope.device);
  if (after == before && !refused && !released) return std::nullopt;

  const std::uint64_t larger = std::max(before, after);
  const std::uint64_t per_thread =
      refused || released ? larger + local_memory_base : larger - std::min(before, after);
  // A kernel that has run before may need its local memory again now.
  if (refused || after < before) recorder_.uses.forget_uses();
  released = refused || (released && outcome != Outcome::kernel_ran && after == before);
  return Charge{
      .max_bytes = per_thread * recorder_.driver.resident_threads(current.scope.device) + page_bytes,
      .name = after != before ? recorder_.emitter.intern(cause) : 0,
      .stack = after != before ? recorder_.stacks.capture() : 0,
      .detail = static_cast<std::uint32_t>(after),
      .kind = PartKind::local_memory};
}

/// The heap is taken whole, at the first launch of a kernel that calls malloc, with up to two pages more.
std::optional<event::OverheadCharge> OverheadTracker::device_heap_charge(std::string_view cause) {
  const std::size_t heap =
      recorder_.modules.any_calls_malloc() ? recorder_.driver.limit_on(CU_LIMIT_MALLOC_HEAP_SIZE) : 0;
  if (heap == 0) return std::nullopt;
  return Charge{.max_bytes = heap + 2 * page_bytes,
                .min_mib = static_cast<std::uint32_t>(std::max(heap, page_bytes) / mib),
                .name = recorder_.emitter.intern(cause),
                .stack = recorder_.stacks.capture(),
                .kind = PartKind::device_heap};
}

void OverheadTracker::context_created(const CallScope& scope) {
  if (!can_sample(scope.device)) return;
  if (const std::scoped_lock lock(mutex_); !contexts_.insert(scope.context).second) return;
  MemoryProbe& probe = sampler_.probe(scope.device);
  const bool is_first = !probe.has_context();
  const std::uint64_t max_bytes = probe.context_created();
  const bool is_expected = current.call == MeasuredCall::context && current.scope.device == scope.device;
  // NVML charges a process nothing before its first context, so the baseline is then known to be 0.
  const bool has_baseline =
      (is_expected && current.has_baseline) || (is_first && probe.source() != SampleSource::device);
  std::array charges{cupti_charge, Charge{.max_bytes = max_bytes,
                                          .name = is_expected ? current.context_name : 0,
                                          .stack = recorder_.stacks.capture(),
                                          .kind = PartKind::context}};
  if (has_cupti_ && max_bytes != Charge::unlimited) charges.back().max_bytes -= cupti_charge.max_bytes;
  const Timing timing = is_first ? Timing::first_context : Timing::within_call;
  sample(scope, std::span(charges).subspan(has_cupti_ ? 0 : 1), has_baseline, timing);
  if (!is_expected) return;
  current.scope = scope;
  current.has_baseline = sampler_.sample(scope.device, {}, timing);
}

void OverheadTracker::context_ending(const CallScope& scope) {
  // CUPTI also reports the end of a green context that was refused, although it never reported its creation.
  if (const std::scoped_lock lock(mutex_);
      contexts_.erase(scope.context) == 0 && adopted_.erase(scope.device) == 0)
    return;
  if (can_sample(scope.device)) sampler_.probe(scope.device).context_ending();
}

void OverheadTracker::module_loaded(const CallScope& scope, std::uint32_t id) {
  const bool is_expected = is_measuring() && current.scope.device == scope.device;
  if (is_expected) current.moved_code = true;
  if (is_expected && current.call == MeasuredCall::context) return;

  std::array charges{code_charge()};
  std::unique_lock lock(mutex_);
  library_of_module_[id] = charges.front().name;
  lock.unlock();
  // A call that only loads is sampled at its exit. In a launch, a sample here separates the code from the
  // local memory and the heap that come after it.
  if (is_expected && current.call != MeasuredCall::run) return;
  // A sample of the whole GPU may need the driver, which is busy with this very call.
  if (!samples_whole_gpu(scope.device))
    sample(scope, charges, is_expected && current.has_baseline, Timing::within_call);
}

void OverheadTracker::module_unloading(std::uint32_t id) {
  // Unless the program asked for this unload, there is no telling which handles end with it.
  if (current.call == MeasuredCall::unload) {
    recorder_.uses.module_unloading();
  } else {
    recorder_.uses.forget_uses();
  }
  std::unique_lock lock(mutex_);
  const auto module = library_of_module_.extract(id);
  lock.unlock();
  if (current.call != MeasuredCall::unload || std::exchange(current.moved_code, true)) return;
  current.library = module.empty() ? 0 : module.mapped();
  if (!samples_whole_gpu(current.scope.device))
    current.has_baseline = sampler_.sample(current.scope.device, {}, Timing::within_call);
}

// Only a sample tells how much of its reserve the pool had before an attach.
void OverheadTracker::pool_first_used(DeviceId device) {
  if (const std::scoped_lock lock(mutex_); !adopted_.contains(device)) return;
  sampler_.sample(device);
}

void OverheadTracker::sample_at_refusal(event::Failure& failure) {
  if (!can_sample(failure.device)) return;
  sampler_.sample(failure.device);
  const MemoryProbe& probe = sampler_.probe(failure.device);
  failure.device_free_bytes = probe.free_bytes().value_or(event::Failure::unknown);
  probe.record_neighbours(failure.time);
}

}  // namespace memtally
