lockstep_share(aimed ${CMAKE_CURRENT_SOURCE_DIR}/pairs)
lockstep_test(aimed_test.c)
lockstep_test(evidence_test.c)
set_tests_properties(aimed PROPERTIES LABELS slow)
