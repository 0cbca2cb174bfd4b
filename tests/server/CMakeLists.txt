if(NOT TARGET gs_server)
  return()
endif()

gs_add_pytest(server PATHS test_routes.py test_metadata.py test_bad_requests.py test_guards.py
                           test_limits.py test_storage.py test_docs.py)
gs_add_pytest(server_concurrency PATHS test_concurrency.py)
gs_add_pytest(server_crash PATHS test_crash.py LABELS slow)
gs_add_pytest(server_openapi PATHS test_openapi.py LABELS slow)
if(TARGET gsearch_simt)
  gs_add_pytest(simt_server PATHS test_device.py LABELS no_sanitizer
                ENVIRONMENT GSEARCH_CUDA_MODULE=$<TARGET_FILE:gsearch_simt>)
endif()
