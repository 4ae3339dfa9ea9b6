// Puts a wrapper in the place of each function of the driver's that memtally follows.
//
// The wrappers go into the driver's own symbol table, where dlsym and the loader find them, into the import
// slots that are filled already, and into the answers of cuGetProcAddress. Every other function keeps its
// address.
#pragma once

#include <cuda.h>

#include <array>
#include <cstdint>
#include <span>
#include <string_view>
#include <utility>

namespace memtally {

/// A call whose types are not known. No function that is followed takes a floating-point argument, so each of
/// its arguments has one word, or a large struct several. The words beyond the last argument mean nothing.
struct WrappedCall {
  /// cuIpcOpenMemHandle needs the most: six registers, and eight words on the stack for its handle.
  using Words = std::array<std::uint64_t, 14>;

  [[nodiscard]] CUresult pass_on() const { return pass_on(std::make_index_sequence<Words().size()>()); }

  void* function;      ///< The driver's own.
  std::size_t symbol;  ///< An index into wrapped_symbols().
  const Words& words;

 private:
  template <std::size_t... index>
  [[nodiscard]] CUresult pass_on(std::index_sequence<index...> /*unused*/) const {
    return reinterpret_cast<CUresult (*)(std::tuple_element_t<index, Words>...)>(function)(words[index]...);
  }
};

/// Takes over the program's calls from the wrappers. It gets none that the driver, another tool or memtally
/// makes from within one of them.
class CallHandler {
 public:
  virtual CUresult handle(const WrappedCall& call) = 0;
  /// The program has been given a function that is not wrapped, although it is a form of `name`, which is
  /// followed.
  virtual void missed(std::string_view name) = 0;

 protected:
  ~CallHandler() = default;
};

/// Wraps the libcuda that is loaded, and throws if that fails. Any number of threads may call this at once.
/// `at_start` is run once, when cuInit first succeeds, and other threads' cuInit waits for it.
void wrap_driver(bool follows_uses, void (*at_start)());
/// This may be called only from within a wrapped call.
std::span<const std::string_view> wrapped_symbols();
/// Returns whether the calling thread came into the driver through a wrapper.
bool is_in_wrapped_call();
/// Until this is called, the wrappers only pass calls on. The handler must never be destroyed.
void handle_wrapped_calls(CallHandler& handler);

}  // namespace memtally
