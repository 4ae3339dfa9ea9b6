file(GLOB sql_files CONFIGURE_DEPENDS sql/*.sql)
memtally_embed_sql("${PROJECT_BINARY_DIR}/generated" ${sql_files})

add_library(memtally_schema STATIC
  account.cpp caches.cpp caches_store.cpp coarsen.cpp file.cpp footprint.cpp footprint_store.cpp foreign.cpp
  format.cpp history.cpp ledger.cpp ledger_store.cpp merge.cpp process.cpp ranges.cpp ranges_store.cpp reader.cpp recovery.cpp ring.cpp ring_file.cpp
  settings.cpp sqlite.cpp stack_reader.cpp symbols.cpp text.cpp window.cpp writer.cpp)
target_include_directories(memtally_schema PUBLIC "${PROJECT_SOURCE_DIR}" PRIVATE "${PROJECT_BINARY_DIR}/generated")
target_link_libraries(memtally_schema PRIVATE memtally::sqlite)
