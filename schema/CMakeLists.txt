file(GLOB_RECURSE sql_files CONFIGURE_DEPENDS *.sql)
memtally_embed_sql("${PROJECT_BINARY_DIR}/generated" ${sql_files})

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(memtally_schema STATIC ${sources})
target_include_directories(memtally_schema PUBLIC "${PROJECT_SOURCE_DIR}" PRIVATE "${PROJECT_BINARY_DIR}/generated")
target_link_libraries(memtally_schema PRIVATE memtally::sqlite)
