set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

add_executable(range_worker range_worker.cpp)
target_link_libraries(range_worker PRIVATE Rafter::annotate Threads::Threads)

add_executable(opencl_worker opencl_worker.cpp)
target_link_libraries(opencl_worker PRIVATE opencl_session Rafter::annotate)

add_executable(job_generator EXCLUDE_FROM_ALL job_generator.cpp)
target_link_libraries(job_generator PRIVATE rafter_analysis)

add_executable(run_generator run_generator.cpp)
target_link_libraries(run_generator PRIVATE rafter_analysis)

if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_library(single_step MODULE single_step.cpp)
  set_target_properties(single_step PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
endif()

if(RAFTER_HAS_CUDA)
  rafter_cuda_program(cuda_worker)
  rafter_cupti_client(null_cupti_client)
endif()
