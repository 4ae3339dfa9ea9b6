# Without MEMTALLY_FUZZ they are only compiled, so that they cannot rot.
function(add_fuzzer name library)
  add_library(fuzz_${name}_code OBJECT ${name}.cpp ${ARGN})
  target_link_libraries(fuzz_${name}_code PUBLIC ${library})
  if(MEMTALLY_FUZZ)
    add_executable(fuzz_${name})
    target_link_libraries(fuzz_${name} PRIVATE fuzz_${name}_code)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer,address,undefined)
  endif()
endfunction()

add_fuzzer(readers memtally_tools)
add_fuzzer(module_image memtally_schema ../../inject/cuda/module_image.cpp ../../inject/host/symbol_table.cpp ../../inject/host/modules.cpp)
add_fuzzer(cache_settings memtally_tools)
