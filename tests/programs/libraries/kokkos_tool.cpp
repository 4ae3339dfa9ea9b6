// A user's own tool for Kokkos, which prints what it is told.
#include <array>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>

extern "C" void kokkosp_init_library() {
  std::printf("tool started with %s\n", std::getenv("KOKKOS_TOOLS_LIBS"));
}

extern "C" void kokkosp_allocate_data(std::array<char, 64> space, const char* label, const void* /*block*/,
                                      std::uint64_t bytes) {
  std::printf("tool saw %s %s %" PRIu64 "\n", space.data(), label, bytes);
}
