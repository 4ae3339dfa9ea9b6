# Follows the recipe for a new allocator, with one file and one row, and links a second library and a second command
# from the objects of the first. product/toy_allocator_test.cpp runs them.
set(row [[{.id = Allocator{200}, .pool_name = "Toy", .library = "/toy_program", .owner = "the toy's cache",
           .caches = true, .hint_when_unseen = "the toy is not hooked"},]])

set(table "${PROJECT_SOURCE_DIR}/schema/events/allocators.cpp")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${table}")
file(READ "${table}" text)
string(REPLACE "// A new allocator's row goes here, with the next id." "${row}" text "${text}")
file(CONFIGURE OUTPUT allocators.cpp CONTENT "@text@" @ONLY)

# The linker takes this object, and so never looks for the real table in the archive of schema/.
add_library(toy_table OBJECT "${CMAKE_CURRENT_BINARY_DIR}/allocators.cpp")
target_link_libraries(toy_table PRIVATE memtally_schema)
set_target_properties(toy_table PROPERTIES UNITY_BUILD OFF)

memtally_add_library(toy_library "${test_root}/toy" adapter.cpp $<TARGET_OBJECTS:toy_table>)
memtally_add_command(toy_command "${test_root}/toy" $<TARGET_OBJECTS:toy_table>)
add_program(toy_program program.cpp)
target_compile_options(toy_program PRIVATE -O0)
