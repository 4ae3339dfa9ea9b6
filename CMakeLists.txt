cmake_minimum_required(VERSION 3.22)
project(memtally VERSION 0.1.0 DESCRIPTION "A GPU memory profiler for CUDA programs" LANGUAGES CXX)

option(BUILD_TESTING "Build the tests, the fake driver and the examples" ON)
option(MEMTALLY_FUZZ "Instrument for libFuzzer and AddressSanitizer; needs clang" OFF)
option(MEMTALLY_WERROR "Treat compiler warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type" FORCE)
  set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG" CACHE STRING "Flags of the release build" FORCE)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra -Wpedantic -Wconversion $<$<NOT:$<BOOL:${CMAKE_UNITY_BUILD}>>:-Wshadow>
                    $<$<BOOL:${MEMTALLY_WERROR}>:-Werror>)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # GCC 12 sees an overlap in every "text" + std::string.
  add_compile_options(-Wno-restrict)
endif()
if(MEMTALLY_FUZZ)
  add_compile_options(-g -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all -fno-sanitize=enum)
endif()
add_compile_definitions(MEMTALLY_VERSION="${PROJECT_VERSION}")

include(cmake/dependencies.cmake)
include(cmake/embed_sql.cmake)
include(cmake/private_libraries.cmake)

add_subdirectory(schema)
add_subdirectory(inject)
add_subdirectory(tools)

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
