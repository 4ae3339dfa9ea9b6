#include "inject/capture/direct/wrappers.hpp"

#include <map>
#include <mutex>
#include <set>

#include "inject/capture/direct/forms.hpp"
#include "inject/cuda/decoders/decoder.hpp"
#include "inject/host/log.hpp"
#include "inject/host/redirect.hpp"
#include "schema/base/error.hpp"

namespace memtally {
namespace {

/// The wrappers see to these themselves. They come first among the symbols, and in this order.
constexpr auto own_symbols =
    std::to_array<std::string_view>({"cuInit", "cuGetProcAddress", "cuGetProcAddress_v2"});
constexpr std::size_t init_symbol = 0;

/// There are about 220 symbols under --uses, and cuGetProcAddress may give another address for each than
/// dlsym.
constexpr std::size_t wrapper_count = 512;

/// What one wrapper stands for. It is set before anyone is given the wrapper, and never changes.
struct Target {
  void* function = nullptr;
  std::size_t symbol = 0;
};

std::array<Target, wrapper_count> targets;
std::atomic<CallHandler*> call_handler{nullptr};
thread_local bool is_in_wrapper = false;

CUresult dispatch(const WrappedCall& call);

template <std::size_t number, class... Word>
CUresult wrapper(Word... words) {
  return dispatch({targets[number].function, targets[number].symbol, {words...}});
}

template <std::size_t number, std::size_t... index>
constexpr auto wrapper_with(std::index_sequence<index...> /*unused*/) {
  return &wrapper<number, std::tuple_element_t<index, WrappedCall::Words>...>;
}

template <std::size_t... number>
constexpr auto all_wrappers(std::index_sequence<number...> /*unused*/) {
  return std::array{wrapper_with<number>(std::make_index_sequence<WrappedCall::Words().size()>())...};
}

constexpr auto wrappers = all_wrappers(std::make_index_sequence<wrapper_count>());

/// There is at most one, and it is never destroyed.
class WrappedDriver {
 public:
  WrappedDriver(bool follows_uses, void (*at_start)()) : at_start_(at_start) {
    read_exports();
    symbols_.assign(own_symbols.begin(), own_symbols.end());
    for (const Decoder& decoder : all_decoders(follows_uses)) {
      if (exports_.contains(decoder.name)) symbols_.push_back(decoder.name);
    }
    for (std::size_t symbol = 0; symbol < symbols_.size(); ++symbol) {
      const auto original = exports_.find(symbols_[symbol]);
      if (original != exports_.end())
        redirections_.emplace_back(
            symbols_[symbol], wrapper_for({at_address<void>(original->second), symbol}), original->second);
    }
  }

  [[nodiscard]] std::span<const std::string_view> symbols() const { return symbols_; }

  void redirect() const {
    if (!redirect_exports_of(at_address<void>(exports_.at("cuInit")), redirections_))
      throw Error("the driver's functions cannot be wrapped, since this process may not change their tables");
  }

  void started() { std::call_once(started_, at_start_); }

  /// Puts a wrapper in the place of what a successful call of cuGetProcAddress has given.
  void wrap_answer(const WrappedCall& call) {
    const char* name = at_address<const char>(call.words[0]);
    void*& answer = *at_address<void*>(call.words[1]);
    const auto version = static_cast<int>(call.words[2]);
    const bool is_per_thread = (call.words[3] & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM) != 0;
    const std::string form = form_of(name, std::min(version, newest_known_cuda), is_per_thread,
                                     [&](const std::string& symbol) { return exports_.contains(symbol); });
    const auto symbol = std::ranges::find(symbols_, form);
    if (answer == nullptr || symbol == symbols_.end() || is_wrapper(answer)) return;
    void* wrapped = version <= newest_known_cuda || answer == answer_in_known_cuda(call)
                        ? wrapper_for({answer, static_cast<std::size_t>(symbol - symbols_.begin())})
                        : nullptr;
    if (wrapped != nullptr) {
      answer = wrapped;
    } else {
      note_missed(name);
    }
  }

  void set_handler(CallHandler& handler) {
    const std::scoped_lock lock(mutex_);
    for (const std::string& name : missed_) handler.missed(name);
    call_handler = &handler;
  }

 private:
  void read_exports() {
    for_each_module([&](const dl_phdr_info& module) {
      const DynamicSection section(module);
      if (section.soname() != "libcuda.so.1" || !exports_.empty()) return;
      for (const Elf64_Sym& symbol : section.symbols()) {
        if (symbol.st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol.st_info) == STT_FUNC)
          exports_.emplace(section.name_of(symbol), section.bias() + symbol.st_value);
      }
    });
    if (!exports_.contains("cuInit")) throw Error("libcuda.so.1 does not export cuInit");
  }

  /// Returns null if all wrappers are taken.
  void* wrapper_for(Target target) {
    const std::scoped_lock lock(mutex_);
    std::size_t number = 0;
    while (number < used_ &&
           (targets[number].function != target.function || targets[number].symbol != target.symbol))
      ++number;
    if (number == wrapper_count) return nullptr;
    if (number == used_) targets[used_++] = target;
    return reinterpret_cast<void*>(wrappers[number]);
  }

  /// A driver that looks its answers up in its own symbol table finds the wrappers there.
  static bool is_wrapper(const void* function) {
    return std::ranges::any_of(wrappers,
                               [&](auto each) { return reinterpret_cast<void*>(each) == function; });
  }

  /// A later CUDA may have a new form with other parameters, which would be another function than this.
  static void* answer_in_known_cuda(const WrappedCall& call) {
    void* answer = nullptr;
    const WrappedCall::Words words{call.words[0], address_of(static_cast<void*>(&answer)), newest_known_cuda,
                                   call.words[3]};
    return WrappedCall{call.function, call.symbol, words}.pass_on() == CUDA_SUCCESS ? answer : nullptr;
  }

  void note_missed(const char* name) {
    const std::scoped_lock lock(mutex_);
    CallHandler* handler = call_handler;
    if (missed_.insert(name).second && handler != nullptr) handler->missed(name);
  }

  void (*at_start_)();
  std::once_flag started_;
  std::map<std::string_view, std::uintptr_t> exports_;  ///< As they were before the wrapping.
  std::vector<std::string_view> symbols_;
  std::vector<Redirection> redirections_;

  std::mutex mutex_;
  std::size_t used_ = 0;
  std::set<std::string> missed_;
};

std::atomic<WrappedDriver*> wrapped_driver{nullptr};
std::atomic<bool> is_wrapping_whole{false};

/// A thread can be cancelled within the driver, so this is an object.
struct InWrapper {
  InWrapper() { is_in_wrapper = true; }
  InWrapper(const InWrapper&) = delete;
  InWrapper& operator=(const InWrapper&) = delete;
  ~InWrapper() { is_in_wrapper = false; }
};

[[gnu::noinline]] CUresult handle_own(const WrappedCall& call) {
  const CUresult result = call.pass_on();
  if (result != CUDA_SUCCESS || is_forked_child()) return result;
  const ProgramThreadGuard guard;
  try {
    if (call.symbol == init_symbol) {
      wrapped_driver.load()->started();
    } else {
      wrapped_driver.load()->wrap_answer(call);
    }
  } catch (const std::exception& error) {
    log::warn(std::string("some calls are not recorded: ") + error.what());
  }
  return result;
}

CUresult dispatch(const WrappedCall& call) {
  if (is_in_wrapper || Emitter::is_in_guarded_work()) return call.pass_on();
  const InWrapper inside;
  if (call.symbol < own_symbols.size()) return handle_own(call);
  CallHandler* handler = call_handler.load(std::memory_order_acquire);
  return handler != nullptr ? handler->handle(call) : call.pass_on();
}

}  // namespace

void wrap_driver(bool follows_uses, void (*at_start)()) {
  static auto* const driver = new WrappedDriver(follows_uses, at_start);
  wrapped_driver = driver;
  driver->redirect();
  is_wrapping_whole = true;
}

std::span<const std::string_view> wrapped_symbols() { return wrapped_driver.load()->symbols(); }

bool is_in_wrapped_call() { return is_in_wrapper && is_wrapping_whole; }

void handle_wrapped_calls(CallHandler& handler) { wrapped_driver.load()->set_handler(handler); }

}  // namespace memtally
