if(NOT GUNRAR_TESTS)
  return()
endif()
gunrar_add_test(wrapper wrapper_test.cpp)

set(python python3)
if(GUNRAR_PYTHON)
  set(python "${GUNRAR_PYTHON}")
endif()

add_test(NAME cli COMMAND "${python}" -B -m pytest -q -rs -p no:cacheprovider tests/cli
         WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
set_tests_properties(cli PROPERTIES ENVIRONMENT "GUNRAR_COMMAND=$<TARGET_FILE:gunrar_command>")
