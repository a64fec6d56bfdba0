# Only the preset `address` builds these. Elsewhere they are declared so that the linters see them.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(fuzzer EXCLUDE_FROM_ALL ${sources})
target_link_libraries(fuzzer PRIVATE rafter_import_formats rafter_import_table rafter_capture_segments rafter_counters_metrics SQLite::SQLite3
                      PkgConfig::xxhash -fsanitize=fuzzer)

# The rest of those libraries is slow to compile.
target_sources(fuzzer PRIVATE "${PROJECT_SOURCE_DIR}/src/gpu/ceilings/cache_file.cpp"
                              "${PROJECT_SOURCE_DIR}/src/inject/cuda/cubin.cpp"
                              "${PROJECT_SOURCE_DIR}/src/inject/cuda/sass.cpp")
foreach(name IN ITEMS encoding outline slices event_block)
  target_sources(fuzzer PRIVATE "${PROJECT_SOURCE_DIR}/src/analysis/tracks/${name}.cpp")
endforeach()
target_link_libraries(fuzzer PRIVATE ZLIB::ZLIB)
target_include_directories(fuzzer PRIVATE "$<TARGET_PROPERTY:rafter_gpu_ceilings,INTERFACE_INCLUDE_DIRECTORIES>"
                           "$<TARGET_PROPERTY:rafter_analysis,INTERFACE_INCLUDE_DIRECTORIES>" "${PROJECT_SOURCE_DIR}/src")
