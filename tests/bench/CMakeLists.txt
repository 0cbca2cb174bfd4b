gs_add_pytest(bench_command PATHS test_command.py)
gs_add_pytest(bench_harness PATHS test_harness.py LABELS no_sanitizer
  ENVIRONMENT PYTHONPATH=${PROJECT_SOURCE_DIR}/bench)
