#include "inject/allocators/nvtx/ranges.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <map>
#include <set>

#include "schema/base/process.hpp"
#include "schema/base/text.hpp"

namespace memtally {
namespace {

using nvtx::Attributes;
using nvtx::Message;

/// Each domain has its own stack of pushed ranges on each thread. Those past the last share it.
constexpr std::size_t stacks_per_thread = 32;

struct Domain {
  std::string prefix;
  std::size_t stack = 0;
};

struct EarlyRange {
  event::RangeBegun begun;
  const Domain* domain;
  std::string text;
};

/// Never destroyed, since the program may use NVTX to its very end.
struct Shared {
  Shared() {
    // A child of fork() may go on to use NVTX, and to start CUDA.
    pthread_atfork([] { get().mutex.lock(); }, [] { get().mutex.unlock(); }, [] { get().mutex.unlock(); });
  }
  static Shared& get() {
    static Shared& shared = *new Shared;
    return shared;
  }

  std::mutex mutex;
  std::map<std::string, Domain> domains;
  std::set<std::string, std::less<>> strings;
  std::map<std::uint64_t, EarlyRange> early;
  LookupTable name_ids;
  std::map<const Domain*, std::size_t> names_by_domain;
  std::size_t names_in_domains = 0;
};

std::atomic<bool> is_early{true};
std::atomic<std::uint64_t> last_number{0};

struct ThreadStacks {
  std::uint64_t number;
  std::array<std::uint32_t, stacks_per_thread> depths;

  /// Returns the key of the range at the top of a stack. From the highest bit down, it has a 1 that sets it
  /// apart from the keys of started ranges, the thread's number, 5 bits for the stack and 24 for the depth.
  std::uint64_t key(std::size_t stack) {
    if (number == 0) number = ++last_thread;
    return std::uint64_t{1} << 63U | number << 29U | stack << 24U | (depths[stack] & 0xFFFFFFU);
  }
  static inline std::atomic<std::uint64_t> last_thread{0};
};
thread_local ThreadStacks thread_stacks{};

/// Runs `work` on one of the program's threads, and swallows any exception, even a lack of memory.
template <class Work>
auto quietly(Work work) noexcept -> decltype(work()) {
  const ProgramThreadGuard guard;
  try {
    return work();
  } catch (const std::exception&) {
    return decltype(work())();
  }
}

LookupTable::Key key_of(const Domain* domain, std::string_view text) {
  return {std::hash<std::string_view>()(text), address_of(domain)};
}

/// The caller must hold the lock.
TextId define_name(Recorder& recorder, const Domain* domain, std::string_view text) {
  Shared& shared = Shared::get();
  if (const auto known = shared.name_ids.find(key_of(domain, text))) return static_cast<TextId>(*known);
  // Libraries such as XLA make up a name for each operation, but in domains of their own.
  std::size_t& count = shared.names_by_domain[domain];
  if (count >= most_range_names || (domain != nullptr && shared.names_in_domains >= most_names_in_domains))
    return recorder.emitter.intern(overflow_range_name);
  const TextId id = recorder.emitter.intern((domain != nullptr ? domain->prefix : "") +
                                            std::string(text.empty() ? "(unnamed)" : text));
  if (id != 0) shared.name_ids.set(key_of(domain, text), id);
  ++count;
  if (domain != nullptr) ++shared.names_in_domains;
  return id;
}

/// If there is no recording yet, runs `work` on the early ranges, under the lock, and returns true.
template <class Work>
bool kept_for_later(Work work) {
  return is_early && quietly([&] {
           const std::scoped_lock lock(Shared::get().mutex);
           if (is_early) work(Shared::get().early);
           return is_early.load();
         });
}

void begin(std::uint64_t key, const Domain* domain, const Message& message) {
  std::string room;
  if (kept_for_later([&](auto& early) {
        // Not thread_id(), whose answer a child of fork() would inherit.
        const auto thread = static_cast<std::uint32_t>(::syscall(SYS_gettid));
        early[key] = {
            {.time = now(), .key = key, .thread = thread}, domain, std::string(text_of(message, room))};
      }))
    return;
  record([&](Recorder& recorder) {
    const std::string_view text = text_of(message, room);
    auto name = Shared::get().name_ids.find(key_of(domain, text));
    if (!name) {
      const std::scoped_lock lock(Shared::get().mutex);
      name = define_name(recorder, domain, text);
    }
    recorder.emitter.push(event::RangeBegun{now(), key, static_cast<TextId>(*name), thread_id()});
  });
}

void end(const Domain* /*domain*/, std::uint64_t key) {
  if (kept_for_later([&](auto& early) { early.erase(key); })) return;
  record([&](Recorder& recorder) { recorder.emitter.push(event::RangeEnded{now(), key}); });
}

std::uint64_t start(const Domain* domain, const Message& message) {
  const std::uint64_t key = ++last_number;
  begin(key, domain, message);
  return key;
}

int push(const Domain* domain, const Message& message) {
  const std::size_t stack = domain != nullptr ? domain->stack : 0;
  begin(thread_stacks.key(stack), domain, message);
  return static_cast<int>(thread_stacks.depths[stack]++);
}

int pop(const Domain* domain) {
  const std::size_t stack = domain != nullptr ? domain->stack : 0;
  if (thread_stacks.depths[stack] == 0) return -1;
  const auto depth = static_cast<int>(--thread_stacks.depths[stack]);
  end(domain, thread_stacks.key(stack));
  return depth;
}

Message message_of(const char* text) { return {Message::narrow, text}; }
Message message_of(const wchar_t* text) { return {Message::wide, text}; }
Message message_of(const Attributes* attributes) {
  return attributes != nullptr && attributes->size >= sizeof *attributes ? attributes->message : Message{};
}

template <class Text>
const Domain* create_domain(Text name) {
  return quietly([&]() -> const Domain* {
    std::string room;
    const std::string text(text_of(message_of(name), room));
    // XLA takes this domain for a sign that Nsight is attached. It then sends the names of its operations
    // there, and jax.profiler gets none. Without a tool, NVTX answers null.
    if (text == "TSL") return nullptr;
    const std::scoped_lock lock(Shared::get().mutex);
    auto& domains = Shared::get().domains;
    return &domains.try_emplace(text, Domain{text + ":", std::min(domains.size() + 1, stacks_per_thread - 1)})
                .first->second;
  });
}

template <class Text>
const std::string* register_string(const Domain* /*domain*/, Text text) {
  return quietly([&] {
    std::string room;
    const std::scoped_lock lock(Shared::get().mutex);
    return &*Shared::get().strings.emplace(text_of(message_of(text), room)).first;
  });
}

template <auto open, class Text>
std::invoke_result_t<decltype(open), const Domain*, Message> in_domain(const Domain* domain, Text text) {
  return open(domain, message_of(text));
}

template <auto open, class Text>
std::invoke_result_t<decltype(open), const Domain*, Message> by_default(Text text) {
  return open(nullptr, message_of(text));
}

void end_by_default(std::uint64_t key) { end(nullptr, key); }
int pop_by_default() { return pop(nullptr); }

struct Slot {
  template <class Signature>
  Slot(unsigned number, Signature* to) : id(number), function(reinterpret_cast<nvtx::Function>(to)) {}

  unsigned id;
  nvtx::Function function;
};

void fill(const nvtx::CallbackTables& tables, int module, std::initializer_list<Slot> wanted) {
  nvtx::Function** slots = nullptr;
  unsigned last = 0;
  if (tables.get(module, &slots, &last) == 0 || slots == nullptr) return;
  for (const Slot& slot : wanted) {
    if (slot.id <= last && slots[slot.id] != nullptr) *slots[slot.id] = slot.function;
  }
}

}  // namespace

void follow_ranges(const nvtx::CallbackTables& tables) {
  using Narrow = const char*;
  using Wide = const wchar_t*;
  using Full = const Attributes*;
  // The numbers are NVTX's callback ids: NVTX_CBID_CORE_RangeStartEx to NVTX_CBID_CORE_RangePop here, and
  // those of NVTX_CBID_CORE2 for ranges, registered strings and domains below.
  fill(tables, nvtx::CallbackTables::core,
       {{4, &by_default<start, Full>},
        {5, &by_default<start, Narrow>},
        {6, &by_default<start, Wide>},
        {7, &end_by_default},
        {8, &by_default<push, Full>},
        {9, &by_default<push, Narrow>},
        {10, &by_default<push, Wide>},
        {11, &pop_by_default}});
  fill(tables, nvtx::CallbackTables::core_with_domains,
       {{2, &in_domain<start, Full>},
        {3, &end},
        {4, &in_domain<push, Full>},
        {5, &pop},
        {10, &register_string<Narrow>},
        {11, &register_string<Wide>},
        {12, &create_domain<Narrow>},
        {13, &create_domain<Wide>}});
}

void send_early_ranges(Recorder& recorder) {
  Shared& shared = Shared::get();
  const std::scoped_lock lock(shared.mutex);
  for (auto& [key, range] : shared.early) {
    range.begun.name = define_name(recorder, range.domain, range.text);
    recorder.emitter.push(range.begun);
  }
  shared.early.clear();
  is_early = false;
}

std::string_view text_of(const Message& message, std::string& room) {
  if (message.value == nullptr) return {};
  if (message.type == Message::narrow) return static_cast<const char*>(message.value);
  if (message.type == Message::registered) return *static_cast<const std::string*>(message.value);
  if (message.type != Message::wide) return {};
  for (const wchar_t letter : std::wstring_view(static_cast<const wchar_t*>(message.value)))
    append_utf8(room, static_cast<char32_t>(letter));
  return room;
}

}  // namespace memtally
