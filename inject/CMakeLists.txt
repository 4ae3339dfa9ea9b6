add_library(memtally SHARED
  calls/array_size.cpp calls/arrays.cpp calls/call.cpp calls/contexts.cpp calls/graph_launches.cpp
  calls/handles.cpp calls/launches.cpp calls/modules.cpp calls/pointers.cpp calls/stream_ordered.cpp
  cupti/activity.cpp cupti/cupti.cpp cupti/guest.cpp cupti/search.cpp cupti/static_variables.cpp
  cupti/subscriber.cpp
  footprint/gauge.cpp footprint/meter.cpp footprint/nvml.cpp footprint/overheads.cpp
  frameworks/blocks.cpp frameworks/cupy.cpp frameworks/pytorch.cpp
  host/dynamic_section.cpp host/modules.cpp host/redirect.cpp host/threads.cpp
  nvtx/heaps.cpp nvtx/ranges.cpp python/frames.cpp python/interpreter.cpp
  stacks/join.cpp stacks/stack_tree.cpp stacks/trails.cpp stacks/unwinder.cpp
  devices.cpp driver.cpp entry.cpp graphs.cpp log.cpp names.cpp pools.cpp recorder.cpp self_test.cpp
  session.cpp writer_thread.cpp)
target_link_libraries(memtally PRIVATE memtally_schema memtally::cuda_headers memtally::fmt ${CMAKE_DL_LIBS})
# The C++ runtime is private, only the entry points are exported, and the library is never unloaded.
target_link_options(memtally PRIVATE -static-libstdc++ -static-libgcc "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map"
                    LINKER:-z,defs LINKER:-z,nodelete LINKER:-z,now LINKER:--gc-sections)
set_target_properties(memtally PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib"
                      LINK_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
install(TARGETS memtally LIBRARY DESTINATION lib)

foreach(script memtally_cupy.py sitecustomize.py)
  configure_file("frameworks/startup/${script}" "${private_folder}/python/${script}" COPYONLY)
endforeach()
