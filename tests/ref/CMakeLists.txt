lockstep_test(math_test.c)
set_tests_properties(math PROPERTIES LABELS slow)
