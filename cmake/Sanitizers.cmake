# What the presets `address` and `thread` need beyond their flags.

if(RAFTER_SANITIZER STREQUAL "address")
  # A shared runtime lets programs that were built without it, such as Python, load the collector.
  execute_process(COMMAND "${CMAKE_CXX_COMPILER}" -print-runtime-dir
    OUTPUT_VARIABLE runtime_folder OUTPUT_STRIP_TRAILING_WHITESPACE)
  add_link_options(-shared-libasan "-Wl,-rpath,${runtime_folder}")
  set(RAFTER_SANITIZER_RUNTIME "${runtime_folder}/libclang_rt.asan-${CMAKE_SYSTEM_PROCESSOR}.so")
endif()

function(rafter_instrument_parsers)
  get_property(folders DIRECTORY "${PROJECT_SOURCE_DIR}/src/import" PROPERTY SUBDIRECTORIES)
  list(FILTER folders EXCLUDE REGEX "/open$")
  set(parsers fuzzer rafter_capture_segments rafter_capture_schema rafter_counters_metrics rafter_counters_sampled)
  foreach(folder IN LISTS folders)
    get_property(targets DIRECTORY "${folder}" PROPERTY BUILDSYSTEM_TARGETS)
    list(APPEND parsers ${targets})
  endforeach()
  # The standard headers are a third of the time that the parsers take to compile.
  target_precompile_headers(rafter_base PRIVATE <algorithm> <cmath> <deque> <filesystem> <functional> <map>
    <memory> <optional> <set> <span> <unordered_map> <unordered_set> <variant> <vector> <fmt/core.h>)
  foreach(parser rafter_base rafter_counters_exact)
    target_compile_options(${parser} PRIVATE -fsanitize=fuzzer-no-link)
  endforeach()
  # To share that header, the program is compiled as the libraries are, and not with -fPIE.
  set_target_properties(fuzzer PROPERTIES POSITION_INDEPENDENT_CODE OFF)
  target_compile_options(fuzzer PRIVATE -fPIC)
  foreach(parser IN LISTS parsers)
    target_compile_options(${parser} PRIVATE -fsanitize=fuzzer-no-link)
    target_precompile_headers(${parser} REUSE_FROM rafter_base)
  endforeach()
endfunction()

function(rafter_adjust_for_sanitizer)
  # The first is loaded into every shell and tool of a command. In the second, CUPTI opens a library with
  # RTLD_DEEPBIND, which the sanitizers refuse.
  foreach(plain IN ITEMS rafter_preload cupti_counters)
    if(TARGET ${plain})
      target_compile_options(${plain} PRIVATE -fno-sanitize=all)
      target_link_options(${plain} PRIVATE -fno-sanitize=all)
    endif()
  endforeach()
  if(RAFTER_SANITIZER STREQUAL "address")
    rafter_instrument_parsers()
    target_link_options(fuzzer PRIVATE -static-libsan)
    # Loaded only with the collector, the runtime would replace operator new for some of a program's libraries.
    target_link_options(rafter_preload PRIVATE "LINKER:--no-as-needed,${RAFTER_SANITIZER_RUNTIME},--as-needed")
    # Tests take it for a library with no lines of the user's.
    target_compile_options(opencl_library PRIVATE -g0)
  else()
    # ThreadSanitizer's runtime is in the program.
    target_link_options(rafter_inject PRIVATE -Wl,-z,undefs)
    # The collector reads buffers that CUPTI is still filling, on purpose: see docs/architecture.md.
    if(TARGET fake_cupti)
      target_compile_options(fake_cupti PRIVATE -fno-sanitize=thread)
    endif()
  endif()
endfunction()

cmake_language(DEFER CALL rafter_adjust_for_sanitizer)
