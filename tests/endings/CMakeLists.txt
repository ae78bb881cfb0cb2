lockstep_share(endings ${CMAKE_CURRENT_SOURCE_DIR})
lockstep_test(endings_test.c ref sim)
