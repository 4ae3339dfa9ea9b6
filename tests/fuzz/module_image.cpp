// Fuzzes the readers of cubins and of symbol tables, which run inside the user's program.
#include "inject/cuda/module_image.hpp"

#include <cstdlib>

#include "inject/host/symbol_table.hpp"
#include "tests/support/cubin.hpp"

namespace {

void read_all_of(const std::vector<char>& bytes) {
  const auto image = memtally::read_module_image({bytes.data(), bytes.size()});
  for (const auto& variable : image.value_or(memtally::ModuleImage()).variables) {
    if (variable.name.find('\0') != std::string_view::npos) std::abort();
  }
  memtally::for_each_symbol_in({bytes.data(), bytes.size()},
                               [](std::string_view name, memtally::Export /*symbol*/) {
                                 if (name.find('\0') != std::string_view::npos) std::abort();
                               });
}

}  // namespace

// The input is read as it is, and also as the bits to flip in a sound file.
// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const std::string sound =
      cubin_with({{"table", 64}, {"counter", 4, ".nv.global.init", true}, {"malloc", 0, ""}});
  read_all_of({data, data + size});
  std::vector<char> damaged(sound.begin(), sound.end());
  for (std::size_t i = 0; i + 2 < size; i += 3) {
    char& byte = damaged[(data[i] * 256U + data[i + 1]) % damaged.size()];
    byte = static_cast<char>(byte ^ data[i + 2]);
  }
  read_all_of(damaged);
  return 0;
}
