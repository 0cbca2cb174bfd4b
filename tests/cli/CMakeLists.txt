if(NOT TARGET gsearch_cli)
  return()
endif()

set(environment GSEARCH_HDF5=$<TARGET_EXISTS:gs_hdf5>)
gs_add_pytest(cli_commands ENVIRONMENT ${environment}
  PATHS test_search.py test_index_files.py test_process.py)
gs_add_pytest(cli_formats ENVIRONMENT ${environment}
  PATHS test_binary.py test_text.py test_words_and_json.py test_hdf5.py test_convert.py)
gs_add_pytest(cli_faiss ENVIRONMENT ${environment} PATHS test_faiss.py test_samples.py)
