if(NOT GUNRAR_TESTS)
  return()
endif()
gunrar_add_test(wrapper wrapper_test.cpp)
gunrar_add_pytest(cli GUNRAR_COMMAND=$<TARGET_FILE:gunrar_command>)
set_tests_properties(cli PROPERTIES COST 100) # it is long, and would otherwise run alone at the end
