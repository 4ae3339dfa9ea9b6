#if __has_include(<catch2/catch_session.hpp>)
#include <catch2/catch_session.hpp>
#else
#define CATCH_CONFIG_RUNNER
#include <catch2/catch.hpp>
#endif

int main(int count, char** arguments) {
  // The property tests' seed, unless the caller has chosen one.
  setenv("RC_PARAMS", "seed=2718 max_success=150", 0);
  return Catch::Session().run(count, arguments);
}
