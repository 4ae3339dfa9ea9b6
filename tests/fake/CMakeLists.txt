# Stand-ins for libcuda, libcupti and NVML, found through LD_LIBRARY_PATH and never installed.
add_library(fake_cuda SHARED devices.cpp driver.cpp footprint.cpp graphs.cpp handles.cpp kernels.cpp memory.cpp pools.cpp)
add_library(fake_cupti SHARED cupti.cpp)
target_include_directories(fake_cuda PUBLIC "${PROJECT_SOURCE_DIR}")
target_link_libraries(fake_cuda PUBLIC memtally::cuda_headers PRIVATE ${CMAKE_DL_LIBS})
target_link_libraries(fake_cupti PRIVATE fake_cuda)
set_target_properties(fake_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY "${test_root}/fake/driver")
set_target_properties(fake_cupti PROPERTIES OUTPUT_NAME cupti SOVERSION ${cuda_major}
                      LIBRARY_OUTPUT_DIRECTORY "${test_root}/fake/toolkit/lib64")
set_target_properties(fake_cuda fake_cupti PROPERTIES CXX_VISIBILITY_PRESET default)

add_library(fake_nvml SHARED nvml.cpp)
target_link_libraries(fake_nvml PRIVATE fake_cuda)
set_target_properties(fake_nvml PROPERTIES OUTPUT_NAME nvidia-ml SOVERSION 1 CXX_VISIBILITY_PRESET default
                      LIBRARY_OUTPUT_DIRECTORY "${test_root}/fake/nvml")
