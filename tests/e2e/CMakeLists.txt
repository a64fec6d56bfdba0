# Debian's pytest belongs to Debian's Python, which need not be the first on PATH.
find_program(RAFTER_PYTEST NAMES pytest-3 pytest REQUIRED)

set(environment "RAFTER_BUILD=${PROJECT_BINARY_DIR}" "RAFTER_SANITIZER=${RAFTER_SANITIZER}"
  "RAFTER_SANITIZER_RUNTIME=${RAFTER_SANITIZER_RUNTIME}" PYTHONDONTWRITEBYTECODE=1)
if(RAFTER_SANITIZER_RUNTIME)
  # An installed collector has no search path.
  cmake_path(GET RAFTER_SANITIZER_RUNTIME PARENT_PATH runtime_folder)
  list(APPEND environment "LD_LIBRARY_PATH=${runtime_folder}")
endif()
file(GLOB modules CONFIGURE_DEPENDS test_*.py)
foreach(module IN LISTS modules)
  get_filename_component(name "${module}" NAME_WE)
  add_test(NAME e2e.${name} COMMAND "${RAFTER_PYTEST}" -q -rs "${module}")
  set_tests_properties(e2e.${name} PROPERTIES TIMEOUT 900 ENVIRONMENT "${environment}")
endforeach()

# These wait for sleeps and for processes that run in real time, which other tests would hold up.
set_tests_properties(e2e.test_findings_examples e2e.test_host_samples e2e.test_mpi e2e.test_sampling
  PROPERTIES RUN_SERIAL ON)
