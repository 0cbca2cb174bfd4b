gs_add_part(gs_expr axes.c build.c graph.c lexer.c op.c parse.c parse_expression.c parser.c passes.c
            plan.c plan_op.c plan_sizes.c print.c program.c source.c source_prelude.c text.c)

# Generated kernels start with the text of these headers, so that both devices share one definition.
set(text "")
foreach(header base/half.h view/convert.h expr/elementary.h expr/power.h expr/scalar.h)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/${header})
  file(READ ${PROJECT_SOURCE_DIR}/src/${header} content)
  string(APPEND text "${content}")
endforeach()
string(REGEX REPLACE "#include [^\n]*\n" "" text "${text}")
string(HEX "${text}" bytes)
string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
file(CONFIGURE OUTPUT shared_headers.inc CONTENT "${bytes}\n")
target_include_directories(gs_expr PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
