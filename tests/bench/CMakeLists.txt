add_executable(writer_speed writer_speed.cpp)
target_link_libraries(writer_speed PRIVATE memtally_schema memtally::sqlite)

foreach(script common.py fleet.py on_fake.py on_gpu.py step.py step_jax.py)
  configure_file("${script}" "${test_root}/bench/${script}" COPYONLY)
endforeach()
