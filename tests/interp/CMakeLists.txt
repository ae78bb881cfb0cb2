lockstep_test(undefined_test.c interp)
lockstep_test(witness_test.c)
lockstep_test(input_test.c)
target_link_libraries(input_test PRIVATE lockstep_ir)
