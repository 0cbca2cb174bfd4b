# Declaring tests. Every kind takes:
#   LABELS       slow: left out of the quick run. race: run under ThreadSanitizer.
#                no_sanitizer: left out of the run under AddressSanitizer.
#                once: too slow to run twice, so a full run has it only under AddressSanitizer.
#   ENVIRONMENT  NAME=value entries.
#   TIMEOUT      seconds; 600 by default.
# Every test finds the folder of real sample files, which may be absent, in $GSEARCH_SAMPLES, and
# the gsearch program in $GSEARCH_BIN. Exit status 77 reports a skip.
set(GSEARCH_SAMPLES ${PROJECT_SOURCE_DIR}/../shared/data CACHE PATH "Real files for tests to read")
set(GSEARCH_FUZZ_SECONDS 10 CACHE STRING "How long CTest runs each fuzzer")

gs_find_library(gs_criterion HEADER criterion/criterion.h NAMES criterion PACKAGE libcriterion-dev
                WITHOUT "the unit tests")

find_program(GSEARCH_PYTHON python3 HINTS ENV VIRTUAL_ENV ${PROJECT_SOURCE_DIR}/.venv
             PATH_SUFFIXES bin DOC "A Python with the packages of scripts/requirements-test.txt")
execute_process(COMMAND ${GSEARCH_PYTHON} -c
  "from importlib.util import find_spec; assert find_spec('pytest') and find_spec('numpy')"
  RESULT_VARIABLE GS_PYTEST_MISSING OUTPUT_QUIET ERROR_QUIET)
if(GS_PYTEST_MISSING)
  gs_note_missing("the tests in Python" "${GSEARCH_PYTHON} lacks pytest or numpy")
endif()

# Each test program holds OpenBLAS, which gold links in less than half the default linker's time.
if(GS_PRIVATE_BLAS)
  include(CheckLinkerFlag)
  check_linker_flag(C -fuse-ld=gold GS_HAVE_GOLD)
endif()

# gs_add_command_test(<name> COMMAND <word>...)
function(gs_add_command_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" TIMEOUT "COMMAND;LABELS;ENVIRONMENT")
  if(NOT arg_TIMEOUT)
    set(arg_TIMEOUT 600)
  endif()
  set(environment
    GSEARCH_SAMPLES=${GSEARCH_SAMPLES} GSEARCH_BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/gsearch)
  if(GSEARCH_SANITIZE)
    # Without the abort, a Criterion test that leaks still passes.
    list(APPEND environment GSEARCH_SANITIZE=${GSEARCH_SANITIZE}
      ASAN_OPTIONS=abort_on_error=1:allocator_may_return_null=1
      UBSAN_OPTIONS=abort_on_error=1:print_stacktrace=1 TSAN_OPTIONS=halt_on_error=1)
  endif()
  list(APPEND environment ${arg_ENVIRONMENT})
  add_test(NAME ${name} COMMAND ${arg_COMMAND})
  set_tests_properties(${name} PROPERTIES
    LABELS "${arg_LABELS}" ENVIRONMENT "${environment}" TIMEOUT ${arg_TIMEOUT} SKIP_RETURN_CODE 77)
endfunction()

# A program for tests. It links the static library, unless SHARED is given, to reach internals.
# gs_add_test_executable(<name> [SHARED] SOURCES <file>... [LIBRARIES <target>...])
function(gs_add_test_executable name)
  cmake_parse_arguments(PARSE_ARGV 1 arg SHARED "" "SOURCES;LIBRARIES")
  add_executable(${name} ${arg_SOURCES})
  gs_configure(${name})
  target_link_libraries(${name} PRIVATE
    ${arg_LIBRARIES} $<IF:$<BOOL:${arg_SHARED}>,gsearch,gsearch_static> m)
  if(GS_HAVE_GOLD)
    target_link_options(${name} PRIVATE -fuse-ld=gold)
  endif()
endfunction()

# A test with its own main. With the label race, the target race_tests builds it.
# gs_add_program_test(<name> [SHARED] SOURCES <file>... [LIBRARIES <target>...] [ARGS <word>...])
add_custom_target(race_tests)
function(gs_add_program_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg SHARED TIMEOUT "SOURCES;LIBRARIES;ARGS;LABELS;ENVIRONMENT")
  set(shared "")
  if(arg_SHARED)
    set(shared SHARED)
  endif()
  gs_add_test_executable(${name} ${shared} SOURCES ${arg_SOURCES} LIBRARIES ${arg_LIBRARIES})
  gs_add_command_test(${name} COMMAND ${name} ${arg_ARGS}
    LABELS ${arg_LABELS} ENVIRONMENT ${arg_ENVIRONMENT} TIMEOUT ${arg_TIMEOUT})
  if("race" IN_LIST arg_LABELS)
    add_dependencies(race_tests ${name})
  endif()
endfunction()

# A Criterion test. It takes the same arguments, and defines no target if Criterion is missing.
function(gs_add_test name)
  if(TARGET gs_criterion)
    gs_add_program_test(${name} LIBRARIES gs_criterion ARGS --jobs=1 ${ARGN})
  endif()
endfunction()

# Runs pytest over files or folders, given relative to the calling CMakeLists.txt.
# gs_add_pytest(<name> PATHS <path>... [ARGS <word>...])
function(gs_add_pytest name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" TIMEOUT "PATHS;ARGS;LABELS;ENVIRONMENT")
  if(GS_PYTEST_MISSING)
    return()
  endif()
  list(TRANSFORM arg_PATHS PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
  gs_add_command_test(${name}
    COMMAND ${GSEARCH_PYTHON} -B -m pytest -q -rs -p no:cacheprovider ${arg_PATHS} ${arg_ARGS}
    LABELS pytest ${arg_LABELS} ENVIRONMENT ${arg_ENVIRONMENT} TIMEOUT ${arg_TIMEOUT})
endfunction()

# A libFuzzer target. CORPUS folders are only read; what a run finds stays in the build tree.
# gs_add_fuzzer(<name> SOURCES <file>... [LIBRARIES <target>...] [CORPUS <folder>...]
#               [ARGS <libFuzzer flag>...])
add_custom_target(fuzzers)
function(gs_add_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES;CORPUS;ARGS")
  gs_add_test_executable(${name} SOURCES ${arg_SOURCES} LIBRARIES ${arg_LIBRARIES})
  if(NOT GSEARCH_FUZZ)
    # Still declared, so that clang-tidy and clangd know how it compiles.
    set_target_properties(${name} PROPERTIES EXCLUDE_FROM_ALL ON)
    return()
  endif()
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers ${name})
  set(found ${CMAKE_CURRENT_BINARY_DIR}/${name}_corpus)
  file(MAKE_DIRECTORY ${found})
  list(TRANSFORM arg_CORPUS PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/ REGEX "^[^/]")
  gs_add_command_test(${name} LABELS fuzz COMMAND ${name} -seed=1 -timeout=30
    -max_total_time=${GSEARCH_FUZZ_SECONDS} ${arg_ARGS} ${found} ${arg_CORPUS})
endfunction()
