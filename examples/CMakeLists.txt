# The fake driver only lends its names to the linker. The program runs on whichever libcuda.so.1 it finds.
add_executable(spike spike.cpp)
target_compile_options(spike PRIVATE -g)
target_link_libraries(spike PRIVATE fake_cuda)
