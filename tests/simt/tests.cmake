# The tests that run on the emulator.
set(module GSEARCH_CUDA_MODULE=$<TARGET_FILE:gsearch_simt>)

add_library(simt_int8_tests OBJECT test_screen_cost.cpp ../gpu/test_int8.cpp)
gs_configure(simt_int8_tests)
target_link_libraries(simt_int8_tests PRIVATE simt_runtime)
gs_add_test_executable(simt_checks SOURCES test_resources.cpp ${GS_GPU_TESTS_OF_CUDA}
                       LIBRARIES simt_int8_tests gpu_tests simt_gpu)
foreach(group scan int8 rows copy select matmul launch bound gemm guest failure memory cost)
  gs_add_command_test(simt_${group} COMMAND simt_checks ${group})
endforeach()
gs_add_command_test(simt_threads COMMAND simt_checks threads LABELS race)
add_dependencies(race_tests simt_checks)
foreach(direction up down)
  gs_add_command_test(simt_gemm_errs_${direction} LABELS no_sanitizer
    COMMAND simt_checks bound_is scan_awkward scan_falls_back scan_range
    ENVIRONMENT GSEARCH_SIMT_GEMM_ERROR=${direction} GSEARCH_SIMT_SEED=2)
endforeach()

target_sources(simt_checks PRIVATE test_memory.cpp)
gs_add_test_executable(simt_build_costs SOURCES build_costs.c LIBRARIES gs_test_runner ${CMAKE_DL_LIBS})
gs_add_command_test(simt_build_costs COMMAND simt_build_costs --device cuda ENVIRONMENT ${module}
                    LABELS no_sanitizer)

gs_add_command_test(simt_tensors COMMAND tensor_checks --device cuda --scale 0.005
                    ENVIRONMENT ${module} LABELS slow no_sanitizer)
if(TARGET conformance)
  # In parts, so that they share the cores. The last takes whatever the others do not name.
  set(run conformance --device cuda --scale 0.02)
  set(others --except screen/ --except recall/on_)
  foreach(part counts filters memory model)
    gs_add_command_test(simt_conformance_${part} COMMAND ${run} ${part}/
                        ENVIRONMENT ${module} LABELS slow once)
    list(APPEND others --except ${part}/)
  endforeach()
  gs_add_command_test(simt_conformance_others COMMAND ${run} ${others}
                      ENVIRONMENT ${module} LABELS slow once)
  # The runs above take the path that suits each shape. These force one, but for searches by recall.
  foreach(path fused direct cublas)
    gs_add_command_test(simt_conformance_${path}
      COMMAND ${run} counts/ filters/ ids/ numbers/ properties/ range/ rows/ screen/
      ENVIRONMENT ${module} GSEARCH_CUDA_PATHS=${path},bits LABELS slow no_sanitizer)
  endforeach()
  # The runs above plan their launches for one multiprocessor. An H100 has 132, and with 3 a search
  # by recall takes the block size between the two.
  gs_add_command_test(simt_conformance_h100_grids LABELS slow no_sanitizer
    COMMAND ${run} building/ ids/ probing/ range/ screen/low_rank
    ENVIRONMENT ${module} GSEARCH_SIMT_MULTIPROCESSORS=132 GSEARCH_SIMT_CHECK_POINTERS=1)
  gs_add_command_test(simt_conformance_small_grids LABELS slow no_sanitizer
    COMMAND ${run} probing/takes_the_steps ENVIRONMENT ${module} GSEARCH_SIMT_MULTIPROCESSORS=3)
  # The whole suite, as on a card that has no room: Flat keeps its codes, and IVF its bit codes.
  gs_add_command_test(simt_conformance_rows_on_host COMMAND ${run}
    ENVIRONMENT ${module} GSEARCH_CUDA_ROWS=host LABELS slow no_sanitizer)
  # IVF keeps all its codes here. The second card uses the rows in files, unless it must pad them.
  gs_add_command_test(simt_conformance_on_disk LABELS slow no_sanitizer ENVIRONMENT ${module}
    COMMAND conformance --device cuda:1 --on-disk --scale 0.02 ids/ model/ range/ rows/)
  # These need many rows. simt_scan overflows the same buffers under the sanitizers.
  gs_add_command_test(simt_conformance_screen COMMAND ${run} screen/
                      ENVIRONMENT ${module} LABELS slow no_sanitizer)
  # These measure the recall on the CPU at full size. The checks of bits/ run the same kernels.
  gs_add_command_test(simt_conformance_recall COMMAND ${run} recall/on_
                      ENVIRONMENT ${module} LABELS slow no_sanitizer)
endif()
gs_add_test_executable(simt_ivf_costs SOURCES ivf_costs.c LIBRARIES gs_test_runner ${CMAKE_DL_LIBS})
gs_add_command_test(simt_ivf_costs COMMAND simt_ivf_costs --device cuda ENVIRONMENT ${module}
                    LABELS no_sanitizer)
gs_add_test_executable(simt_flat_costs SOURCES flat_costs.c LIBRARIES gs_test_runner ${CMAKE_DL_LIBS})
gs_add_command_test(simt_flat_costs COMMAND simt_flat_costs --device cuda ENVIRONMENT ${module}
                    LABELS no_sanitizer)
gs_add_test_executable(simt_small_card SOURCES small_card.c LIBRARIES gs_test_runner)
gs_add_command_test(simt_small_card COMMAND simt_small_card --device cuda LABELS slow once
                    ENVIRONMENT ${module} GSEARCH_SIMT_BYTES=2097152)
gs_add_command_test(simt_index_file ENVIRONMENT ${module} LABELS no_sanitizer
  COMMAND index_file --device cuda --scale 0.05 round_trip/bytes round_trip/every_metric saving/each
          on_disk/card on_disk/checkpoint_moves)

# Other processors switch stacks with ucontext, so one program does that here too.
gs_add_test_executable(simt_planted_faults SOURCES planted_faults.cpp LIBRARIES simt_runtime)
gs_add_test_executable(simt_planted_faults_portable SOURCES planted_faults.cpp fiber.cpp
                       scheduler.cpp LIBRARIES simt_runtime)
target_compile_definitions(simt_planted_faults_portable PRIVATE SIMT_PORTABLE_FIBERS)

function(expect_caught fault report)
  gs_add_command_test(simt_catches_${fault}${ARGN} COMMAND ${CMAKE_COMMAND}
    -DPROGRAM=$<TARGET_FILE:simt_planted_faults${ARGN}> -DFAULT=${fault} "-DREPORT=${report}"
    -P ${CMAKE_CURRENT_SOURCE_DIR}/expect_caught.cmake)
endfunction()
expect_caught(missing_barrier "wrong values")
expect_caught(missing_barrier "wrong values" _portable)
expect_caught(missing_warp_barrier "wrong values")
expect_caught(missing_wait "wrong values")
expect_caught(divergent_barrier "only 100 of 256 threads reach the barrier")
expect_caught(mask_too_wide "which never come")
expect_caught(mask_too_narrow "is outside mask 0000ffff")
expect_caught(misaligned_load "misaligned")
expect_caught(overrun "overran a block|use-after-poison")
expect_caught(host_read "host code touched device memory")
expect_caught(leading_dimension_too_small "its leading dimension is 4")
expect_caught(leading_dimension_too_large "A: .* not within a live block")
if(NOT GSEARCH_SANITIZE AND CMAKE_CXX_COMPILER_ID STREQUAL GNU
   AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 11)
  expect_caught(host_pointer "a pointer to host memory")
  set_property(TEST simt_catches_host_pointer APPEND
               PROPERTY ENVIRONMENT GSEARCH_SIMT_CHECK_POINTERS=1)
endif()
if(GSEARCH_SANITIZE MATCHES address AND GSEARCH_SANITIZE MATCHES undefined)
  expect_caught(misaligned_store "misaligned address")
  expect_caught(overread "use-after-poison")
  expect_caught(shared_overrun "global-buffer-overflow")
endif()

# The fused kernel itself, built with one piece of its source replaced. That object takes the place
# of the library's, and a check that the real one passes must then fail.
set(fused ${PROJECT_SOURCE_DIR}/gpu/kernels/fused.cu)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${fused})
function(expect_fused_caught fault sound planted check report)
  file(READ ${fused} source)
  string(REGEX REPLACE "${sound}" "${planted}" changed "${source}")
  if(changed STREQUAL source)
    message(FATAL_ERROR "fused.cu has no '${sound}' in which to plant a fault")
  endif()
  file(CONFIGURE OUTPUT fused_${fault}.cpp CONTENT "${changed}" @ONLY)
  gs_add_test_executable(simt_fused_${fault} SOURCES ${CMAKE_CURRENT_BINARY_DIR}/fused_${fault}.cpp
                         LIBRARIES simt_int8_tests gpu_tests simt_gpu)
  gs_add_command_test(simt_catches_fused_${fault} COMMAND simt_fused_${fault} ${check} LABELS no_sanitizer)
  set_tests_properties(simt_catches_fused_${fault} PROPERTIES PASS_REGULAR_EXPRESSION "${report}")
endfunction()
if(NOT GSEARCH_SANITIZE)
  expect_fused_caught(wait "await_copies<kStages - 2>" "await_copies<kStages - 1>"
                      int8_tiles "FAILED.*found == expected")
  expect_fused_caught(barrier "__syncthreads\\(\\)(.[ \n]*fetch_rows)" "__syncwarp()\\1"
                      int8_tiles "FAILED.*found == expected")
  expect_fused_caught(swizzle "row >> 1 & 3" "row & 0"
                      cost_of_the_fused "FAILED.*bank_conflicts == 0")
endif()

# Each reason that a card cannot be used.
gs_add_test_executable(simt_find_device SOURCES find_device.c)
add_library(simt_other_version MODULE other_version.c)
gs_configure(simt_other_version)
set_target_properties(simt_other_version PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

function(expect_refused case device text)
  gs_add_command_test(simt_refuses_${case} COMMAND simt_find_device ${device} ${text}
                      ENVIRONMENT ${ARGN})
endfunction()
expect_refused(missing_module cuda "cannot be loaded" GSEARCH_CUDA_MODULE=/no/such/module.so)
expect_refused(foreign_module cuda "not a gsearch module"
               GSEARCH_CUDA_MODULE=$<TARGET_FILE:simt_nvrtc>)
expect_refused(other_version cuda "another build"
               GSEARCH_CUDA_MODULE=$<TARGET_FILE:simt_other_version>)
expect_refused(no_driver cuda "no NVIDIA driver" ${module} GSEARCH_SIMT_DRIVER=0)
expect_refused(old_driver cuda "supports CUDA 12.4" ${module} GSEARCH_SIMT_DRIVER=12040)
expect_refused(stub_driver cuda "stub" ${module} GSEARCH_SIMT_START_ERROR=34)
expect_refused(no_device cuda "sees no device" ${module} GSEARCH_SIMT_START_ERROR=100)
expect_refused(no_code cuda "no code for" ${module} GSEARCH_SIMT_START_ERROR=209)
expect_refused(new_ptx cuda "build with CUDAARCHS=90" ${module} GSEARCH_SIMT_START_ERROR=222)
expect_refused(bad_ordinal cuda:2 "the driver sees 2" ${module})
gs_add_command_test(simt_refuses_after_fork COMMAND simt_find_device cuda "after fork" forked
                    ENVIRONMENT ${module})

# A path that is wrong on purpose is dropped at first use, and searches are still right.
gs_add_command_test(simt_first_use COMMAND gpu_first_use ENVIRONMENT ${module})
function(expect_dropped instruction)
  gs_add_command_test(simt_first_use_catches_${instruction} COMMAND gpu_first_use ${ARGN}
                      ENVIRONMENT ${module} GSEARCH_SIMT_WRONG=${instruction} LABELS no_sanitizer)
endfunction()
expect_dropped(mma fused)
expect_dropped(dp4a direct bits)
expect_dropped(gemm cublas)

add_library(simt_nvml MODULE nvml.c)
gs_configure(simt_nvml)
set_target_properties(simt_nvml PROPERTIES OUTPUT_NAME nvidia-ml SUFFIX .so.1
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# So that the script still works when a card turns up. It builds in this tree, so it runs alone.
gs_add_test_executable(simt_ceilings SOURCES ../gpu/ceilings.cpp LIBRARIES simt_gpu)
if(GSEARCH_PYTHON)
  gs_add_command_test(simt_gpu_check_script LABELS slow no_sanitizer
    COMMAND ${PROJECT_SOURCE_DIR}/scripts/gpu-check --emulator --build ${PROJECT_BINARY_DIR}
    ENVIRONMENT PYTHON=${GSEARCH_PYTHON})
  set_tests_properties(simt_gpu_check_script PROPERTIES RUN_SERIAL ON)
endif()

# The emulator always has a card, so a test here that would skip for want of one fails.
get_directory_property(tests TESTS)
set_property(TEST ${tests} PROPERTY SKIP_RETURN_CODE)
