file(GLOB_RECURSE sql_files CONFIGURE_DEPENDS *.sql)
memtally_embed_sql("${PROJECT_BINARY_DIR}/generated" ${sql_files})

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(memtally_schema STATIC ${sources})
# The table of allocators is an object of its own, so that a test can link one with another row in its place.
set_source_files_properties(events/allocators.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(memtally_schema PUBLIC "${PROJECT_SOURCE_DIR}" PRIVATE "${PROJECT_BINARY_DIR}/generated")
target_link_libraries(memtally_schema PRIVATE memtally::sqlite)
