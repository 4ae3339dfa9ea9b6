# All that the tests need is under one folder, which can be copied to a machine with a GPU.
set(test_root "${PROJECT_BINARY_DIR}/test-kit")
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${test_root}/bin")
set(CMAKE_SKIP_BUILD_RPATH ON)

find_path(NVTX_INCLUDE_DIR nvtx3/nvToolsExtMem.h HINTS "${CUDA_INCLUDE_DIR}" "${PROJECT_SOURCE_DIR}/.deps/nvtx"
          PATH_SUFFIXES ${cuda_suffixes})
memtally_require(NVTX_INCLUDE_DIR "The header of NVTX's memory extension, which the tests need,")
add_library(nvtx_headers INTERFACE IMPORTED)
target_include_directories(nvtx_headers INTERFACE "${NVTX_INCLUDE_DIR}")
target_link_libraries(nvtx_headers INTERFACE ${CMAKE_DL_LIBS})

add_subdirectory(fake)
add_subdirectory(programs)
add_subdirectory(../examples "${PROJECT_BINARY_DIR}/examples")
if(MEMTALLY_LIBRARY_ONLY)
  return()
endif()
add_subdirectory(bench)
add_subdirectory(fuzz)
add_subdirectory(toy_allocator)
# portability/cuda_versions.sh runs this against other headers. It is a target so that it is linted.
add_library(layouts OBJECT portability/layouts.cpp)
target_link_libraries(layouts PRIVATE memtally_schema memtally::cuda_headers)

add_executable(unlinked_with_sanitizer programs/unlinked.cpp)
target_link_libraries(unlinked_with_sanitizer PRIVATE memtally::cuda_headers ${CMAKE_DL_LIBS})
target_link_options(unlinked_with_sanitizer PRIVATE -fsanitize=address)

find_package(Catch2 REQUIRED)
find_package(rapidcheck REQUIRED)

add_library(catch_main STATIC support/catch_main.cpp)
target_link_libraries(catch_main PUBLIC Catch2::Catch2)
target_include_directories(catch_main PUBLIC "${PROJECT_SOURCE_DIR}")

# The tests' own code needs no speed, and builds in half the time without it.
function(add_test_program name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE catch_main)
  target_compile_options(${name} PRIVATE -O0)
endfunction()
target_compile_options(catch_main PRIVATE -O0)

add_test_program(ring_tests unit/ring_test.cpp ../schema/events/ring.cpp)
target_compile_options(ring_tests PRIVATE -fsanitize=thread -g)
target_link_options(ring_tests PRIVATE -fsanitize=thread)
# Older ThreadSanitizers cannot cope with the address randomisation of newer kernels.
add_test(NAME ring_under_thread_sanitizer COMMAND setarch -R $<TARGET_FILE:ring_tests>)

file(GLOB unit_tests CONFIGURE_DEPENDS unit/*.cpp)
list(FILTER unit_tests EXCLUDE REGEX "/ring_test\\.cpp$")
add_test_program(unit_tests ${unit_tests} support/recording.cpp ../inject/cuda/array_size.cpp ../inject/stacks/join.cpp
                 ../inject/cuda/module_image.cpp ../inject/cuda/first_uses.cpp ../inject/capture/direct/forms.cpp)
target_compile_definitions(unit_tests PRIVATE "SOURCE_FOLDER=\"${PROJECT_SOURCE_DIR}\"" "CUDA_HEADERS=\"${CUDA_INCLUDE_DIR}\"")
target_link_libraries(unit_tests PRIVATE memtally_tools memtally::cuda_headers rapidcheck)
add_test(NAME units_and_properties COMMAND unit_tests)

file(GLOB product_tests CONFIGURE_DEPENDS product/*_test.cpp)
list(TRANSFORM product_tests REPLACE ".*/(.+)_test\\.cpp$" "\\1" OUTPUT_VARIABLE subjects)
# The first needs a GPU, the second runs once for each version of Python, and the third needs a debugger.
list(REMOVE_ITEM subjects frameworks python attach)
add_test_program(product_tests support/help.cpp support/parts.cpp support/workspace.cpp ${product_tests})
target_link_libraries(product_tests PRIVATE memtally_schema memtally::sqlite memtally::cuda_headers memtally::protozero
                      memtally::json)
target_compile_definitions(product_tests PRIVATE "SOURCE_FOLDER=\"${PROJECT_SOURCE_DIR}\"")

file(GLOB scripts CONFIGURE_DEPENDS gpu/*.py programs/*.py)
file(MAKE_DIRECTORY "${test_root}/scripts")
foreach(script IN LISTS scripts)
  configure_file("${script}" "${test_root}/scripts/" COPYONLY)
endforeach()
configure_file(gpu/run.sh "${test_root}/run-on-gpu.sh" COPYONLY)

add_test(NAME install COMMAND "${CMAKE_COMMAND}" --install "${PROJECT_BINARY_DIR}" --prefix "${test_root}/prefix")
set_tests_properties(install PROPERTIES FIXTURES_SETUP prefix)
if(Catch2_VERSION VERSION_LESS 3)
  set(fail_on_no_tests --warn NoTests)
endif()
foreach(subject IN LISTS subjects)
  add_test(NAME fake_${subject} COMMAND product_tests ${fail_on_no_tests} --filenames-as-tags "[#${subject}_test]~[gpu]~[pprof]")
  set_tests_properties(fake_${subject} PROPERTIES FIXTURES_REQUIRED prefix TIMEOUT 600)
endforeach()
# The subjects that are about recording run once more, by direct capture.
foreach(subject allocators caches calls causes database endings figures fit footprint hosts jobs kokkos leading_frames leaks long_runs
        missing other_tools out_of_memory python ranges uses)
  add_test(NAME direct_${subject} COMMAND product_tests ${fail_on_no_tests} --filenames-as-tags
           "[#${subject}_test]~[gpu]~[cupti]~[free-threaded]")
  set_tests_properties(direct_${subject} PROPERTIES FIXTURES_REQUIRED prefix TIMEOUT 600 ENVIRONMENT MEMTALLY_TEST_CAPTURE=direct)
endforeach()
foreach(version 3.9 3.10 3.11 3.12 3.13 3.14 3.15 3.14t)
  set(tags "[#python_test]~[free-threaded]")
  if(version MATCHES "t$")
    set(tags "[free-threaded]")
  endif()
  add_test(NAME python_${version} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/with_python.sh" ${version}
           $<TARGET_FILE:product_tests> ${fail_on_no_tests} --filenames-as-tags "${tags}")
  set_tests_properties(python_${version} PROPERTIES FIXTURES_REQUIRED prefix SKIP_RETURN_CODE 77 TIMEOUT 600)
endforeach()
add_test(NAME pprof COMMAND sh -c "command -v go || { echo 'SKIPPED: there is no go here.'; exit 77; }; \"$0\" [pprof]"
         $<TARGET_FILE:product_tests>)
foreach(browser IN ITEMS chromium firefox)
  add_test(NAME page_in_${browser} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/html/run.sh" "${test_root}" ${browser})
endforeach()
add_test(NAME fake_attach COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/with_gdb.sh" $<TARGET_FILE:product_tests> ${fail_on_no_tests}
         --filenames-as-tags "[#attach_test]")
add_test(NAME python_module COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/python/run.sh" "${test_root}")
set_tests_properties(pprof page_in_chromium page_in_firefox fake_attach python_module
                     PROPERTIES FIXTURES_REQUIRED prefix SKIP_RETURN_CODE 77 TIMEOUT 600)
foreach(set IN ITEMS first second released)
  # The released set has programs of the first, as the release that wrote format 2 recorded them.
  string(REPLACE released first programs ${set})
  add_test(NAME corpus_${set} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/corpus/score.py" $<TARGET_FILE:memtally_command>
           "${CMAKE_CURRENT_SOURCE_DIR}/corpus/${set}.tar.xz" "${CMAKE_CURRENT_SOURCE_DIR}/corpus/${programs}")
endforeach()
add_test(NAME accuracy COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/accuracy/score.py" $<TARGET_FILE:memtally_command>)
# The longest tests start first, so that no core idles at the end.
set_tests_properties(fake_hosts fake_endings page_in_chromium page_in_firefox python_module PROPERTIES COST 100)
add_test(NAME real_gpu COMMAND bash "${test_root}/run-on-gpu.sh")
set_tests_properties(real_gpu PROPERTIES FIXTURES_REQUIRED prefix SKIP_RETURN_CODE 77 RUN_SERIAL ON)
