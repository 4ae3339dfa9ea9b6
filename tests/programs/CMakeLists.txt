# The programs name libcuda.so.1 but no folder for it, so the fake and the real driver serve alike.
function(add_program name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE scenario_support)
endfunction()

add_library(scenario_support OBJECT scenario.cpp)
target_compile_options(scenario_support PUBLIC -g)
target_link_libraries(scenario_support PUBLIC fake_cuda Threads::Threads ${CMAKE_DL_LIBS})

file(GLOB scenario_files CONFIGURE_DEPENDS *.cpp)
list(FILTER scenario_files EXCLUDE REGEX "/(edited|hot_path|profiler|restricted|scenario|taker|unlinked)\\.cpp$")
add_program(scenarios ${scenario_files})
target_link_libraries(scenarios PRIVATE nvtx_headers)
set_target_properties(scenarios PROPERTIES ENABLE_EXPORTS ON)
set_source_files_properties(static_runtime.cpp PROPERTIES COMPILE_OPTIONS -g0)

add_program(scenarios_per_thread graphs.cpp memory.cpp)
target_compile_definitions(scenarios_per_thread PRIVATE CUDA_API_PER_THREAD_DEFAULT_STREAM)

add_program(hot_path hot_path.cpp)
target_link_libraries(hot_path PRIVATE nvtx_headers)
set_target_properties(hot_path PROPERTIES ENABLE_EXPORTS ON)

add_program(before_edit edited.cpp)
add_program(after_edit edited.cpp)
target_compile_definitions(after_edit PRIVATE SECOND_VERSION)

add_program(scenarios_with_cupti profiler.cpp)
target_link_libraries(scenarios_with_cupti PRIVATE fake_cupti)

foreach(name first second)
  add_library(${name} MODULE taker.cpp)
  target_compile_options(${name} PRIVATE -g)
  target_link_libraries(${name} PRIVATE fake_cuda)
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
endforeach()

add_library(sleeper MODULE libraries/sleeper.cpp)
target_link_libraries(sleeper PRIVATE fake_cuda)
set_target_properties(sleeper PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")

add_library(kokkos_tool MODULE libraries/kokkos_tool.cpp)
set_target_properties(kokkos_tool PROPERTIES CXX_VISIBILITY_PRESET default LIBRARY_OUTPUT_DIRECTORY "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")

add_library(early SHARED libraries/early.cpp)
target_link_libraries(early PRIVATE fake_cuda)
add_library(interposer MODULE libraries/interposer.cpp)
target_link_libraries(interposer PRIVATE memtally::cuda_headers ${CMAKE_DL_LIBS})
set_target_properties(early interposer PROPERTIES CXX_VISIBILITY_PRESET default LIBRARY_OUTPUT_DIRECTORY "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")

add_executable(unlinked unlinked.cpp)
target_link_libraries(unlinked PRIVATE memtally::cuda_headers ${CMAKE_DL_LIBS})

add_executable(restricted restricted.cpp)

if(MEMTALLY_NVCC)
  foreach(linkage static shared)
    set(program "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/runtime_${linkage}")
    add_custom_command(OUTPUT "${program}" DEPENDS runtime.cu
      COMMAND "${MEMTALLY_NVCC}" -g -cudart ${linkage} -o "${program}" "${CMAKE_CURRENT_SOURCE_DIR}/runtime.cu")
    list(APPEND runtime_programs "${program}")
  endforeach()
  set(program "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/calls")
  add_custom_command(OUTPUT "${program}" DEPENDS ../bench/calls.cu
    COMMAND "${MEMTALLY_NVCC}" -O2 -o "${program}" "${CMAKE_CURRENT_SOURCE_DIR}/../bench/calls.cu")
  list(APPEND runtime_programs "${program}")
  # Not part of "all", since nvcc accepts only some compilers.
  add_custom_target(runtime_programs DEPENDS ${runtime_programs})
endif()
