# For a quick loop in the build tree. CI tests the installed wheel, with python/check-wheel.
if(TARGET python_package)
  set(environment PYTHONPATH=${PROJECT_BINARY_DIR}/python)
  if(TARGET gsearch_simt)
    list(APPEND environment GSEARCH_TEST_EMULATOR=$<TARGET_FILE:gsearch_simt>)
  endif()
  gs_add_pytest(python PATHS . LABELS slow no_sanitizer ENVIRONMENT ${environment})
endif()
