# The fake driver only lends its names to the linker. The programs run on whichever libcuda.so.1 they find.
function(add_example name)
  add_executable(${name} ${name}.cpp)
  target_compile_options(${name} PRIVATE -O2 -g "-ffile-prefix-map=${PROJECT_SOURCE_DIR}=memtally")
  target_link_libraries(${name} PRIVATE fake_cuda ${ARGN})
endfunction()

add_example(spike)
add_example(leak)
add_example(local_memory)
add_example(pool nvtx_headers)
