// The parts of the injected library that need no driver.
#include <map>
#include <random>
#include <thread>

#include "inject/cuda/first_uses.hpp"
#include "inject/cuda/module_image.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/cubin.hpp"

using namespace memtally;

namespace {

const std::vector<CubinSymbol> sample_symbols{{"zeroed", 4000},
                                              {"filled", 16, ".nv.global.init"},
                                              {"constants", 256, ".nv.constant3"},
                                              {"managed", 64, ".nv.global", true},
                                              {"parameters", 8, ".nv.constant0.kernel"},
                                              {"tile", 128, ".nv.shared.kernel"},
                                              {".nv.reservedSmem.offset0", 4, ""}};

}  // namespace

TEST_CASE("a module's variables are those in global memory and in the program's constants") {
  const std::string cubin = cubin_with(sample_symbols, GENERATE(0U, 70'000U));
  const auto image = read_module_image(cubin);
  REQUIRE(image.has_value());
  CHECK(image.value_or(ModuleImage()).variables ==
        std::vector<ModuleImage::Variable>{
            {"zeroed", 4000}, {"filled", 16}, {"constants", 256}, {"managed", 64, true}});
}

TEST_CASE("a module calls malloc only if it imports that very name") {
  const auto calls_malloc = [](const CubinSymbol& symbol) {
    return read_module_image(cubin_with({symbol})).value_or(ModuleImage()).calls_malloc;
  };
  CHECK(calls_malloc({"malloc", 0, ""}));
  CHECK(!calls_malloc({"my_malloc", 0, ""}));
  CHECK(!calls_malloc({"malloc", 4}));
}

TEST_CASE("an image that is cut short is refused") {
  const std::string cubin = cubin_with(sample_symbols);
  for (std::size_t size = 0; size < cubin.size(); ++size) REQUIRE(!read_module_image({cubin.data(), size}));
}

TEST_CASE("a lookup table holds what a map holds") {
  // NOLINTNEXTLINE(bugprone-random-generator-seed): the test is the same every time.
  std::mt19937_64 random(1);
  LookupTable table;
  std::map<LookupTable::Key, std::uint64_t> model;
  for (std::uint64_t step = 0; step < 50'000; ++step) {
    const LookupTable::Key key{random() % 300 * 64, random() % 2};
    const auto known = model.find(key);
    if (table.find(key) != (known != model.end() ? std::optional(known->second) : std::nullopt)) FAIL(step);
    if (random() % 2 == 0) {
      table.set(key, model[key] = step);
    } else {
      table.erase(key);
      model.erase(key);
    }
  }
  CHECK(table.size() == model.size());
}

TEST_CASE("a reader of a lookup table never misses a key while others are erased") {
  LookupTable table;
  std::atomic<std::uint64_t> newest{0};
  constexpr std::uint64_t last = 300'000;
  constexpr std::uint64_t held = 30;
  table.set({0}, 0);
  std::jthread writer([&] {
    for (std::uint64_t key = 1; key <= last; ++key) {
      table.set({key * key}, key);
      newest = key;
      if (key >= held) table.erase({(key - held) * (key - held)});
    }
  });
  std::uint64_t misses = 0;
  for (std::uint64_t key = 0; key != last; key = newest) {
    if (table.find({key * key}) != key && newest < key + held) ++misses;
  }
  CHECK(misses == 0);
}

TEST_CASE("what is known of a handle ends with its owner and with no other") {
  using Use = FirstUses::Use;
  FirstUses uses;
  const FirstUses::Key of_library{12, 99};
  const FirstUses::Key of_module{21, 99};
  const FirstUses::Key of_nobody{31, 99};
  uses.owner_created(10, 0, 7);
  uses.handle_derived(11, 10);
  uses.handle_derived(12, 11);
  uses.owner_created(20, 1, 8);
  uses.handle_derived(21, 20);
  for (const FirstUses::Key& key : {of_library, of_module, of_nobody}) uses.note(key, Use::done, 5);
  CHECK(uses.site_of(12) == 7);
  CHECK(uses.site_of(31) == 0);

  uses.module_unloading();
  CHECK(uses.use_of(of_nobody) == Use::none);
  uses.owner_ending(10);
  CHECK(uses.use_of(of_library) == Use::none);
  CHECK(uses.use_of(of_module) == Use::done);
  CHECK(uses.name_of(of_module) == 5);
  uses.context_ending(1);
  CHECK(uses.size() == 0);
}
