#include "inject/footprint/memory_probe.hpp"

#include <unistd.h>

#include <algorithm>
#include <utility>

namespace memtally {
namespace {

/// No context is smaller than this. An MPS server, which may start at the same moment, is.
constexpr std::uint64_t smallest_context = std::uint64_t{64} << 20U;
/// Only the largest are recorded, so that a refusal on a crowded GPU cannot flood the ring.
constexpr std::size_t max_neighbours = 32;

const nvml::Process* find_pid(const std::vector<nvml::Process>& processes, std::uint32_t pid) {
  const auto found = std::ranges::find(processes, pid, &nvml::Process::pid);
  return found != processes.end() ? &*found : nullptr;
}

}  // namespace

void MemoryProbe::expect_context() {
  if (has_chosen_source_) return;
  auto processes = nvml_.processes(handle_);
  // Only the first thread's list is kept, since a later one could already show the context that it is
  // creating.
  const std::scoped_lock lock(mutex_);
  if (!processes_before_) processes_before_ = std::move(processes);
}

void MemoryProbe::context_refused() {
  const std::scoped_lock lock(mutex_);
  processes_before_.reset();
}

std::uint64_t MemoryProbe::context_created() {
  ++contexts_;
  if (has_chosen_source_.exchange(true)) return event::OverheadCharge::unlimited;
  std::unique_lock lock(mutex_);
  const auto earlier = processes_before_;
  lock.unlock();
  return choose_source(earlier);
}

void MemoryProbe::adopt_context() {
  processes_before_.emplace();
  context_created();
}

bool MemoryProbe::lists_this_process() const {
  const auto all = nvml_.processes(handle_);
  return all && find_pid(*all, static_cast<std::uint32_t>(::getpid())) != nullptr;
}

std::uint64_t MemoryProbe::choose_source(const std::optional<std::vector<nvml::Process>>& earlier) {
  const auto all = nvml_.processes(handle_);
  if (!all) {
    const std::string& problem = nvml_.start();
    use(SampleSource::device, 0,
        problem.empty() ? "NVML does not give each process's memory on this GPU" : problem);
    return event::OverheadCharge::unlimited;
  }
  std::vector<nvml::Process> newcomers;
  std::ranges::copy_if(*all, std::back_inserter(newcomers), [&](const nvml::Process& process) {
    return earlier && find_pid(*earlier, process.pid) == nullptr && process.bytes >= smallest_context;
  });
  // In a container, our pid may also be the pid of an unrelated process outside it. So a new process is
  // preferred.
  const auto own = static_cast<std::uint32_t>(::getpid());
  if (find_pid(newcomers.empty() ? *all : newcomers, own) != nullptr) {
    use(SampleSource::process, own, "");
  } else if (newcomers.size() == 1) {
    use(SampleSource::matched, newcomers.front().pid, "NVML shows other pids, as in a container");
  } else {
    use(SampleSource::device, 0, "NVML does not show which process is this one");
    if (!newcomers.empty()) return std::ranges::min(newcomers, {}, &nvml::Process::bytes).bytes;
  }
  return event::OverheadCharge::unlimited;
}

void MemoryProbe::use(SampleSource source, std::uint32_t pid, const std::string& reason) {
  emitter_.push(event::ProbeSource{.pid = pid, .device = device_, .source = source});
  if (pid != 0) pid_ = pid;
  source_ = source;
  if (source == SampleSource::process) return;
  emitter_.add_notice(reason + ", so the footprint is an estimate, from " +
                      (source == SampleSource::matched
                           ? "the process that appeared with this one's context"
                           : "what the whole GPU had in use around single calls"));
}

std::optional<std::uint64_t> MemoryProbe::read() {
  if (source_ != SampleSource::device) {
    const auto all = nvml_.processes(handle_, pid_);
    if (!all) {
      nvml_has_totals_ = nvml_.memory(handle_).has_value();
      use(SampleSource::device, 0, "NVML stopped answering");
    }
    const nvml::Process* own = all ? find_pid(*all, pid_) : nullptr;
    return own != nullptr ? std::optional<std::uint64_t>(own->bytes) : std::nullopt;
  }
  const bool from_nvml = nvml_has_totals_;
  const auto memory = from_nvml ? nvml_.memory(handle_) : ask_driver();
  if (!memory) nvml_has_totals_ = false;
  return memory ? std::optional<std::uint64_t>(memory->used) : std::nullopt;
}

std::optional<std::uint64_t> MemoryProbe::free_bytes() const {
  auto memory = ask_driver();
  if (!memory) memory = nvml_.memory(handle_);
  return memory ? std::optional<std::uint64_t>(memory->free) : std::nullopt;
}

/// The driver can only tell about the GPU of the current context.
std::optional<nvml::Memory> MemoryProbe::ask_driver() const {
  CUdevice current = -1;
  std::size_t free = 0;
  std::size_t total = 0;
  if (!has_context() || driver_.current_device(&current) != CUDA_SUCCESS || current != device_ ||
      driver_.memory_info(&free, &total) != CUDA_SUCCESS) {
    return std::nullopt;
  }
  return nvml::Memory{total, free, total - free};
}

void MemoryProbe::record_neighbours(Time time) const {
  // If this process is in the list and its entry is not known, it would be recorded as its own neighbour.
  auto others = pid_ != 0 || !has_context() ? nvml_.processes(handle_) : std::nullopt;
  if (!others) return;
  std::erase_if(*others, [&](const nvml::Process& process) { return process.pid == pid_; });
  std::ranges::sort(*others, std::greater(), &nvml::Process::bytes);
  others->resize(std::min(others->size(), max_neighbours));
  for (const nvml::Process& other : *others) {
    emitter_.push(event::Neighbour{.time = time, .bytes = other.bytes, .pid = other.pid, .device = device_});
  }
}

}  // namespace memtally
