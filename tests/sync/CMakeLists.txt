lockstep_share(sync ${CMAKE_CURRENT_SOURCE_DIR})
lockstep_test(sync_test.c ref sim)
set_tests_properties(sync.ref sync.sim PROPERTIES LABELS slow)
