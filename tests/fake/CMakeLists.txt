# Stand-ins for libcuda, libcupti and NVML, found through LD_LIBRARY_PATH and never installed.
add_library(fake_cuda SHARED copies.cpp devices.cpp driver.cpp footprint.cpp graphs.cpp handles.cpp kernels.cpp memory.cpp modules.cpp
            objects.cpp pools.cpp addresses.cpp)
add_library(fake_cupti_code OBJECT cupti.cpp)
add_library(fake_cupti SHARED)
add_library(fake_cupti_11 SHARED)
target_include_directories(fake_cuda PUBLIC "${PROJECT_SOURCE_DIR}")
target_link_libraries(fake_cuda PUBLIC memtally::cuda_headers PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
target_link_libraries(fake_cupti_code PUBLIC fake_cuda)
# The names of the driver's callbacks come from CUPTI's own list of their ids.
find_file(CUPTI_CALLBACK_LIST cupti_driver_cbid.h HINTS "${CUPTI_INCLUDE_DIR}" "${CUDA_INCLUDE_DIR}" NO_DEFAULT_PATH REQUIRED)
file(STRINGS "${CUPTI_CALLBACK_LIST}" callbacks REGEX "CUPTI_DRIVER_TRACE_CBID_cu.* = ")
list(TRANSFORM callbacks REPLACE ".*CBID_([A-Za-z0-9_]+) *= *([0-9]+).*" "{\\2, \"\\1\"},")
list(TRANSFORM callbacks REPLACE ".*\"(.+)\".*" "SYMBOL(\\1)" OUTPUT_VARIABLE symbols)
list(JOIN symbols "\n" symbols)
file(CONFIGURE OUTPUT driver_symbols.inc CONTENT "${symbols}\n")
list(JOIN callbacks "\n" callbacks)
file(CONFIGURE OUTPUT callback_names.inc CONTENT "${callbacks}\n")
# The versions in which each call got a new form come from the types of its function pointers.
file(STRINGS "${CUDA_INCLUDE_DIR}/cudaTypedefs.h" forms REGEX "\\*PFN_cu[A-Za-z0-9]+_v[0-9]+\\)")
string(REGEX MATCHALL "\\*PFN_cu[A-Za-z0-9]+_v[0-9]+" forms "${forms}")
list(TRANSFORM forms REPLACE ".PFN_(.+)_v([0-9]+)" "{\"\\1\", \\2},")
list(JOIN forms "\n" forms)
file(CONFIGURE OUTPUT driver_forms.inc CONTENT "${forms}\n")
target_include_directories(fake_cuda PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
set_source_files_properties(addresses.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# A call from one of the fake driver's functions to another must not be intercepted as the program's.
target_link_options(fake_cuda PRIVATE LINKER:-Bsymbolic-functions)
target_include_directories(fake_cupti_code PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(fake_cupti PRIVATE fake_cupti_code)
target_link_libraries(fake_cupti_11 PRIVATE fake_cupti_code)
set_target_properties(fake_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY "${test_root}/fake/driver")
set_target_properties(fake_cupti PROPERTIES OUTPUT_NAME cupti SOVERSION ${cuda_major}
                      LIBRARY_OUTPUT_DIRECTORY "${test_root}/fake/toolkit/lib64")
set_target_properties(fake_cupti_11 PROPERTIES OUTPUT_NAME cupti SOVERSION 11.8 LIBRARY_OUTPUT_DIRECTORY "${test_root}/fake/old")
set_target_properties(fake_cuda fake_cupti_code PROPERTIES CXX_VISIBILITY_PRESET default)

add_library(fake_nvml SHARED nvml.cpp)
target_link_libraries(fake_nvml PRIVATE fake_cuda)
set_target_properties(fake_nvml PROPERTIES OUTPUT_NAME nvidia-ml SOVERSION 1 CXX_VISIBILITY_PRESET default
                      LIBRARY_OUTPUT_DIRECTORY "${test_root}/fake/nvml")

# Stand-ins for PyTorch's allocator: one that reports to the profiler as the real one does, and one that does not.
add_library(fake_c10 SHARED torch_profiler.cpp)
target_include_directories(fake_c10 PRIVATE "${PROJECT_SOURCE_DIR}")
add_library(fake_torch MODULE torch_allocator.cpp)
add_library(fake_torch_without_hook MODULE torch_allocator.cpp)
target_compile_definitions(fake_torch_without_hook PRIVATE WITHOUT_HOOK)
target_link_libraries(fake_torch PRIVATE fake_cuda fake_c10)
target_link_libraries(fake_torch_without_hook PRIVATE fake_cuda)
set_target_properties(fake_c10 fake_torch fake_torch_without_hook PROPERTIES
                      OUTPUT_NAME c10_cuda CXX_VISIBILITY_PRESET default LIBRARY_OUTPUT_DIRECTORY "${test_root}/fake/torch")
set_target_properties(fake_c10 PROPERTIES OUTPUT_NAME c10)
set_target_properties(fake_torch_without_hook PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${test_root}/fake/torch/without_hook")

# Stand-ins for XLA's plugin: one that memtally knows, and one whose allocator has another layout.
foreach(layout known other)
  add_library(fake_xla_${layout} MODULE xla_plugin.cpp)
  target_link_libraries(fake_xla_${layout} PRIVATE fake_cuda)
  set_target_properties(fake_xla_${layout} PROPERTIES OUTPUT_NAME xla_cuda_plugin PREFIX "" LIBRARY_OUTPUT_DIRECTORY "${test_root}/fake/xla/${layout}")
endforeach()
target_compile_definitions(fake_xla_other PRIVATE OTHER_LAYOUT)

file(GLOB_RECURSE scripts CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/packages" packages/*.py)
foreach(script IN LISTS scripts)
  configure_file("packages/${script}" "${test_root}/fake/site-packages/${script}" COPYONLY)
endforeach()
