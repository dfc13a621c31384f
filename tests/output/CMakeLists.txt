gunrar_add_test(output directory_test.cpp failure_test.cpp interference_test.cpp order_test.cpp
                       safety_test.cpp)
