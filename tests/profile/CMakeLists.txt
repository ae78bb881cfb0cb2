lockstep_test(counters_test.c)
