#include "inject/footprint/memory_probe.hpp"

#include <unistd.h>

#include <algorithm>
#include <utility>

namespace memtally {
namespace {

/// Tells a context from an MPS server, which may start at the same moment.
constexpr std::uint64_t smallest_context = std::uint64_t{64} << 20U;
constexpr std::size_t most_neighbours = 32;

const nvml::Process* find_pid(const std::vector<nvml::Process>& processes, std::uint32_t pid) {
  const auto found = std::ranges::find(processes, pid, &nvml::Process::pid);
  return found != processes.end() ? &*found : nullptr;
}

}  // namespace

void Gauge::expect_context() {
  if (chosen_) return;
  auto processes = tools_.nvml.processes(handle_);
  // A thread that comes second could see the context that the first is making.
  const std::scoped_lock lock(mutex_);
  if (!before_) before_ = std::move(processes);
}

void Gauge::context_refused() {
  const std::scoped_lock lock(mutex_);
  before_.reset();
}

std::uint64_t Gauge::context_appeared() {
  ++contexts_;
  if (chosen_.exchange(true)) return event::Claim::unlimited;
  std::unique_lock lock(mutex_);
  const auto earlier = before_;
  lock.unlock();
  return choose_source(earlier);
}

std::uint64_t Gauge::choose_source(const std::optional<std::vector<nvml::Process>>& earlier) {
  const auto all = tools_.nvml.processes(handle_);
  if (!all) {
    const std::string& problem = tools_.nvml.start();
    use(Source::device, 0,
        problem.empty() ? "NVML does not give each process's memory on this GPU" : problem);
    return event::Claim::unlimited;
  }
  std::vector<nvml::Process> newcomers;
  std::ranges::copy_if(*all, std::back_inserter(newcomers), [&](const nvml::Process& process) {
    return earlier && find_pid(*earlier, process.pid) == nullptr && process.bytes >= smallest_context;
  });
  // In a container, our number may be that of someone outside it.
  const auto own = static_cast<std::uint32_t>(::getpid());
  if (find_pid(newcomers.empty() ? *all : newcomers, own) != nullptr) {
    use(Source::process, own, "");
  } else if (newcomers.size() == 1) {
    use(Source::matched, newcomers.front().pid, "NVML shows other pids, as in a container");
  } else {
    use(Source::device, 0, "NVML does not show which process is this one");
    if (!newcomers.empty()) return std::ranges::min(newcomers, {}, &nvml::Process::bytes).bytes;
  }
  return event::Claim::unlimited;
}

void Gauge::use(Source source, std::uint32_t pid, const std::string& reason) {
  tools_.ring.push(event::Gauge{.pid = pid, .device = device_, .source = source});
  if (pid != 0) pid_ = pid;
  source_ = source;
  if (source == Source::process) return;
  tools_.names.note(reason + ", so the footprint is an estimate, from " +
                    (source == Source::matched ? "the process that appeared with this one's context"
                                               : "what the whole GPU had in use around single calls"));
}

std::optional<std::uint64_t> Gauge::read() {
  if (source_ != Source::device) {
    const auto all = tools_.nvml.processes(handle_, pid_);
    if (!all) {
      nvml_has_totals_ = tools_.nvml.memory(handle_).has_value();
      use(Source::device, 0, "NVML stopped answering");
    }
    const nvml::Process* own = all ? find_pid(*all, pid_) : nullptr;
    return own != nullptr ? std::optional<std::uint64_t>(own->bytes) : std::nullopt;
  }
  const bool from_nvml = nvml_has_totals_;
  const auto memory = from_nvml ? tools_.nvml.memory(handle_) : ask_driver();
  if (!memory) nvml_has_totals_ = false;
  return memory ? std::optional<std::uint64_t>(memory->used) : std::nullopt;
}

std::optional<std::uint64_t> Gauge::free_bytes() const {
  auto memory = ask_driver();
  if (!memory) memory = tools_.nvml.memory(handle_);
  return memory ? std::optional<std::uint64_t>(memory->free) : std::nullopt;
}

/// It tells only about the current context's GPU.
std::optional<nvml::Memory> Gauge::ask_driver() const {
  CUdevice current = -1;
  std::size_t free = 0;
  std::size_t total = 0;
  if (!has_context() || tools_.driver.current_device(&current) != CUDA_SUCCESS || current != device_ ||
      tools_.driver.memory_info(&free, &total) != CUDA_SUCCESS) {
    return std::nullopt;
  }
  return nvml::Memory{total, free, total - free};
}

void Gauge::send_neighbours(Time time) const {
  // Unless we know our own entry, or have none, we would list ourselves.
  auto others = pid_ != 0 || !has_context() ? tools_.nvml.processes(handle_) : std::nullopt;
  if (!others) return;
  std::erase_if(*others, [&](const nvml::Process& process) { return process.pid == pid_; });
  std::ranges::sort(*others, std::greater(), &nvml::Process::bytes);
  others->resize(std::min(others->size(), most_neighbours));
  for (const nvml::Process& other : *others) {
    tools_.ring.push(
        event::Neighbour{.time = time, .bytes = other.bytes, .pid = other.pid, .device = device_});
  }
}

}  // namespace memtally
