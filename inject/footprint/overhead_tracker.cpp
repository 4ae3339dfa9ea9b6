#include "inject/footprint/overhead_tracker.hpp"

#include <utility>
#include <vector>

namespace memtally {
namespace {

constexpr std::uint64_t mib = std::uint64_t{1} << 20U;
constexpr std::uint64_t page_bytes = 2 * mib;

/// CUPTI takes its memory while the driver makes a context, where no reading can tell the two apart. This is
/// what a context grows by under CUPTI 13.0; a GPU test compares it with a run without memtally.
constexpr event::Claim cupti_share{
    .most = 12 * mib, .least_mib = 64, .kind = PartKind::memtally, .estimated = 1};

/// What local memory holds for each thread besides its stack, before any code asks for more.
constexpr std::uint64_t local_memory_base = 576;

enum class Around : std::uint8_t { none, plain, run, unload, context };

/// Plain, so that it needs no destructor.
struct Measurement {
  Around call = Around::none;
  Place place{};
  bool has_baseline = false;
  bool moved_code = false;
  TextId library = 0;
  TextId context_name = 0;
  StackId site = 0;
  std::size_t stack_limit = 0;
};

thread_local Measurement current;

}  // namespace

bool Overheads::is_measuring() { return current.call != Around::none; }

void Overheads::begin(const Place& place, StackId site) {
  meter_.call_began();
  current = {.call = Around::plain, .place = place, .has_baseline = meter_.read(place.device), .site = site};
}

void Overheads::begin_run(const Place& place, StackId site) {
  begin(place, site);
  current.call = Around::run;
  if (place.device != no_device) current.stack_limit = driver_.limit_on(CU_LIMIT_STACK_SIZE);
}

void Overheads::begin_load(const Place& place, StackId site, const std::string& library) {
  begin(place, site);
  current.library = names_.id(library);
}

void Overheads::begin_unload(const Place& place, StackId site) {
  meter_.call_began();
  current = {.call = Around::unload,
             .place = place,
             .has_baseline = reads_whole_gpu(place.device) && meter_.read(place.device),
             .site = site};
}

void Overheads::begin_context(DeviceId device, std::string_view name) {
  loads_eagerly();
  if (device != no_device && !meter_.is_stopped()) meter_.gauge(device).expect_context();
  begin({.device = device});
  current.call = Around::context;
  current.context_name = names_.id(name);
}

void Overheads::end(PartKind kind, std::string_view name) {
  std::array claims{claim_for(kind, name)};
  close(claims);
}

void Overheads::end_code() {
  if (!is_measuring() || current.place.device == no_device ||
      (current.call == Around::unload && !current.moved_code))
    return close({});
  std::array claims{code_claim()};
  close(claims);
}

void Overheads::end_run(std::string_view cause, Outcome outcome, PartKind rest, std::string_view rest_name) {
  if (!is_measuring() || current.place.device == no_device) return close({});
  std::vector<event::Claim> claims;
  if (const auto local = local_memory_claim(cause, outcome)) claims.push_back(*local);
  if (const std::size_t heap = any_code_calls_malloc_ ? driver_.limit_on(CU_LIMIT_MALLOC_HEAP_SIZE) : 0;
      heap != 0) {
    claims.push_back({.most = heap + 2 * page_bytes,
                      .least_mib = static_cast<std::uint32_t>(std::max(heap, page_bytes) / mib),
                      .name = names_.id(cause),
                      .stack = stacks_.capture(),
                      .kind = PartKind::device_heap});
  }
  claims.push_back(rest == PartKind::code ? code_claim() : claim_for(rest, rest_name));
  close(claims);
}

/// The driver shows a kernel's need by raising the stack limit. To resize local memory it first releases all
/// of it; if the new size is refused, the next launch takes the old size again.
std::optional<event::Claim> Overheads::local_memory_claim(std::string_view cause, Outcome outcome) {
  const std::size_t before = current.stack_limit;
  const std::size_t after = driver_.limit_on(CU_LIMIT_STACK_SIZE);
  const bool refused = outcome == Outcome::refused;
  std::atomic<bool>& released = local_memory_released_.at(current.place.device);
  if (after == before && !refused && !released) return std::nullopt;

  const std::uint64_t threads = resident_threads(current.place.device);
  const std::uint64_t most = refused || released
                                 ? (std::max(before, after) + local_memory_base) * threads + page_bytes
                                 : (std::max(before, after) - std::min(before, after)) * threads + page_bytes;
  if (refused || after < before) uses_.forget_uses();
  released = refused || (released && outcome != Outcome::ran && after == before);
  return event::Claim{.most = most,
                      .name = after != before ? names_.id(cause) : 0,
                      .stack = after != before ? stacks_.capture() : 0,
                      .detail = static_cast<std::uint32_t>(after),
                      .kind = PartKind::local_memory};
}

void Overheads::end_context() {
  if (!is_measuring() || current.place.device == no_device) return close({});
  if (current.place.context == 0) {
    meter_.gauge(current.place.device).context_refused();
    return close({});
  }
  if (!current.moved_code) return close({});
  current.library = names_.id(registered_libraries());
  end_code();
}

void Overheads::close(std::span<event::Claim> claims) {
  if (is_measuring() && !claims.empty())
    read(current.place, claims, current.has_baseline, Meter::Moment::around_call);
  current = {};
  meter_.call_ended();
}

/// Without a reading from just before, the claims may take what came earlier: our own drift, which makes them
/// estimates, or by readings of the whole GPU, a neighbour's memory.
void Overheads::read(const Place& place, std::span<event::Claim> claims, bool has_baseline,
                     Meter::Moment moment) {
  if (place.device == no_device || meter_.is_stopped()) return;
  if (!has_baseline && reads_whole_gpu(place.device)) return;
  for (event::Claim& claim : claims) {
    claim.context = place.context;
    if (!has_baseline) claim.estimated = 1;
  }
  meter_.read(place.device, claims, moment);
}

bool Overheads::reads_whole_gpu(DeviceId device) {
  return device != no_device && !meter_.is_stopped() && meter_.gauge(device).source() == Source::device;
}

event::Claim Overheads::claim_for(PartKind kind, std::string_view name) {
  const bool has_site = kind == PartKind::code || kind == PartKind::graph;
  const StackId site = is_measuring() ? current.site : 0;
  return {.name = names_.id(name), .stack = site != 0 || !has_site ? site : stacks_.capture(), .kind = kind};
}

event::Claim Overheads::code_claim() {
  event::Claim claim = claim_for(PartKind::code, current.library != 0 ? "" : stacks_.calling_library());
  if (current.library != 0) claim.name = current.library;
  claim.detail = loading_mode_ == CU_MODULE_EAGER_LOADING ? 1U : 0U;
  return claim;
}

void Overheads::context_created(const Place& place) {
  if (place.device == no_device || meter_.is_stopped()) return;
  if (const std::scoped_lock lock(mutex_); !contexts_.insert(place.context).second) return;
  Gauge& gauge = meter_.gauge(place.device);
  const bool is_first = !gauge.has_context();
  const std::uint64_t most = gauge.context_appeared();
  const bool is_expected = current.call == Around::context && current.place.device == place.device;
  // Before its first context, NVML charges a process nothing.
  const bool has_baseline =
      (is_expected && current.has_baseline) || (is_first && gauge.source() != Source::device);
  std::array claims{cupti_share, event::Claim{.most = most,
                                              .name = is_expected ? current.context_name : 0,
                                              .stack = stacks_.capture(),
                                              .kind = PartKind::context}};
  if (most != event::Claim::unlimited) claims.back().most -= cupti_share.most;
  const auto moment = is_first ? Meter::Moment::first_context : Meter::Moment::within_call;
  read(place, claims, has_baseline, moment);
  if (!is_expected) return;
  current.place = place;
  current.has_baseline = meter_.read(place.device, {}, moment);
}

void Overheads::context_ending(const Place& place) {
  uses_.context_ending(place.context);
  // CUPTI also announces the end of a green context that was refused, and whose start it never announced.
  if (const std::scoped_lock lock(mutex_); contexts_.erase(place.context) == 0) return;
  if (place.device != no_device && !meter_.is_stopped()) meter_.gauge(place.device).context_ending();
}

void Overheads::module_loaded(const Place& place, std::uint32_t id, bool calls_malloc) {
  if (calls_malloc) any_code_calls_malloc_ = true;
  const bool is_expected = is_measuring() && current.place.device == place.device;
  if (is_expected) current.moved_code = true;
  if (is_expected && current.call == Around::context) return;

  std::array claims{code_claim()};
  std::unique_lock lock(mutex_);
  library_of_module_[id] = claims.front().name;
  lock.unlock();
  // In a launch, this sets the code apart from the local memory and the heap that come after it.
  // A reading of the whole GPU may need the driver, which is busy with this very call.
  if ((is_expected && current.call != Around::run) || reads_whole_gpu(place.device)) return;
  read(place, claims, is_expected && current.has_baseline, Meter::Moment::within_call);
}

void Overheads::module_unloading(std::uint32_t id) {
  // Unless the program asked for this, there is no telling whose handles go.
  current.call == Around::unload ? uses_.module_unloading() : uses_.forget_uses();
  std::unique_lock lock(mutex_);
  const auto module = library_of_module_.extract(id);
  lock.unlock();
  if (current.call != Around::unload || std::exchange(current.moved_code, true)) return;
  current.library = module.empty() ? 0 : module.mapped();
  if (reads_whole_gpu(current.place.device)) return;
  current.has_baseline = meter_.read(current.place.device, {}, Meter::Moment::within_call);
}

void Overheads::library_registered(const std::string& library) {
  const std::scoped_lock lock(mutex_);
  if (!library.empty()) registered_.insert(library);
}

std::string Overheads::registered_libraries() {
  const std::scoped_lock lock(mutex_);
  std::string all;
  for (const std::string& library : registered_) all += (all.empty() ? "" : ", ") + library;
  return all;
}

bool Overheads::loads_eagerly() {
  CUmoduleLoadingMode mode{};
  if (loading_mode_ == 0 && driver_.loading_mode(&mode) == CUDA_SUCCESS) loading_mode_ = mode;
  return loading_mode_ == CU_MODULE_EAGER_LOADING;
}

std::uint64_t Overheads::resident_threads(DeviceId device) const {
  int processors = 0;
  int threads = 0;
  driver_.device_attribute(&processors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device);
  driver_.device_attribute(&threads, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, device);
  return static_cast<std::uint64_t>(processors) * static_cast<std::uint64_t>(threads);
}

}  // namespace memtally
