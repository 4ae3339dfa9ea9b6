# Without MEMTALLY_FUZZ it is only compiled, so that it cannot rot.
add_library(fuzz_readers_code OBJECT readers.cpp)
target_link_libraries(fuzz_readers_code PUBLIC memtally_tools)
if(MEMTALLY_FUZZ)
  add_executable(fuzz_readers)
  target_link_libraries(fuzz_readers PRIVATE fuzz_readers_code)
  target_link_options(fuzz_readers PRIVATE -fsanitize=fuzzer,address,undefined)
endif()
