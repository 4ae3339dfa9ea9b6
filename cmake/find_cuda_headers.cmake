# Sets CUDA_INCLUDE_DIR and CUPTI_INCLUDE_DIR, or fails. tools/setup.sh runs this as a script, and may
# name a further header in ALSO.
# Only the headers are needed: the libraries are loaded at run time.
find_program(MEMTALLY_NVCC nvcc)
get_filename_component(nvcc_folder "${MEMTALLY_NVCC}" DIRECTORY)
cmake_host_system_information(RESULT processor QUERY OS_PLATFORM)
set(cuda_roots ${CUDAToolkit_ROOT} "${CMAKE_CURRENT_LIST_DIR}/../.deps/cuda" $ENV{CUDA_HOME} $ENV{CUDA_PATH}
               "${nvcc_folder}/.." /usr/local/cuda $ENV{CONDA_PREFIX} /usr)
set(cuda_suffixes "targets/${processor}-linux/include" targets/sbsa-linux/include include extras/CUPTI/include)
find_path(CUPTI_INCLUDE_DIR cupti.h HINTS ${cuda_roots} PATH_SUFFIXES ${cuda_suffixes})
find_path(CUDA_INCLUDE_DIR cuda.h HINTS "${CUPTI_INCLUDE_DIR}" ${cuda_roots} PATH_SUFFIXES ${cuda_suffixes})

set(cuda_major 0)
if(CUDA_INCLUDE_DIR)
  file(STRINGS "${CUDA_INCLUDE_DIR}/cuda.h" version_line REGEX "define CUDA_VERSION [0-9]+")
  string(REGEX REPLACE ".* ([0-9]+)[0-9][0-9][0-9]$" "\\1" cuda_major "${version_line}")
endif()
if(NOT CUPTI_INCLUDE_DIR OR cuda_major LESS 12)
  unset(CUDA_INCLUDE_DIR CACHE)
  unset(CUPTI_INCLUDE_DIR CACHE)
  message(FATAL_ERROR "The headers of CUDA and CUPTI, 12 or later, were not found. Name a toolkit with "
                      "-DCUDAToolkit_ROOT, or let tools/setup.sh fetch them.")
endif()
if(ALSO AND NOT EXISTS "${CUDA_INCLUDE_DIR}/${ALSO}")
  message(FATAL_ERROR "This toolkit lacks ${ALSO}.")
endif()
