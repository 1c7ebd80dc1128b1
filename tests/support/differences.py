"""The tests that show each difference between a dialect and its original.

A key is a phrase from one line of "Differences from the originals" in docs/dialects.md.
"""

TESTS_OF_DIFFERENCE = {
    "threads never lose": [
        "test_threads_never_lose_an_update",
        "test_threads_never_reorder_an_accumulation",
    ],
    "never follows the memory": [
        "test_the_order_does_not_follow_memory",
        "test_differs_in_an_order_that_never_follows_memory",
    ],
    "the last always wins": [
        "test_there_is_no_limit_on_indices_and_the_last_writer_wins",
        "test_scatter_nd_update_works_in_place_and_the_last_tuple_wins",
    ],
    "windows are applied whole": ["test_windows_are_applied_whole_as_in_xla"],
    "the buckets of a segment sum": ["test_buckets_are_combined_in_order"],
    "nothing is written before": [
        "test_differs_in_writing_nothing_before_an_error",
        "test_put_agrees",
    ],
    "every index and offset": [
        "test_a_broken_constraint_is_refused_before_writing",
        "test_differs_in_checking_every_index_before_writing",
        "test_a_refused_write_changes_neither_cache",
        "test_quant_scatter_refuses",
    ],
    "its slice is empty": [
        "test_indices_of_empty_slices_are_checked",
        "test_differs_in_checking_the_index_of_an_empty_slice",
    ],
    "an unknown `reduction`": ["test_nodes_that_onnx_forbids_are_refused"],
    "truncated to 32 bits": ["test_wide_indices_are_not_truncated"],
    "a uint64 index": ["test_a_huge_unsigned_index_is_never_negative"],
    "a read-only array": ["test_a_read_only_array_is_not_written"],
    "a strided source": ["test_differs_in_refusing_a_strided_source_that_shares_memory"],
    "lacks a kernel": [
        "test_float16_rounds_at_each_update_where_the_runtime_has_no_kernel",
        "test_differs_in_having_kernels_for_every_type",
        "test_8_bit_floats_are_moved",
    ],
    "a narrow index type": [
        "test_a_narrow_index_works_on_a_long_axis",
        "test_an_int32_index_may_be_expanded_across_rows",
    ],
    "a 0-d operand": ["test_a_0_d_operand_takes_a_batch_of_updates"],
    "broadcasts a 1-D `b`": ["test_values_broadcast_over_an_index_of_higher_rank"],
    "int32 indices work": ["test_differs_in_taking_int32_indices"],
    "an unsorted index": [
        "test_differs_in_reducing_an_unsorted_coo_index",
        "test_differs_in_gathering_by_an_unsorted_coo_index",
    ],
    "`quant_scatter` also takes": ["test_quant_scatter_adds_the_zero_point_before_it_rounds"],
    "the keys of": ["test_keys_may_be_strided_and_unlike_the_values"],
    "-0 is below +0": [
        "test_minus_zero_is_below_zero_whichever_comes_first",
        "test_differs_in_the_sign_of_a_zero",
    ],
    "a complex product": ["test_complex_quotients_agree_but_for_the_last_bits"],
    "subnormal numbers": ["test_subnormals_are_kept"],
    "a count is not kept": [
        "test_segment_counts_do_not_wrap",
        "test_differs_in_counting_past_a_narrow_type",
    ],
    "never fused": ["test_differs_in_never_fusing_alpha"],
    "whose sum overflows": ["test_a_mean_whose_sum_overflows_is_infinite"],
    "the first segment": ["test_differs_in_starting_the_first_coo_segment_from_its_own_out"],
    "never stale": ["test_differs_in_leaving_no_stale_arg"],
    "of only -inf": ["test_logsumexp_of_only_minus_infinity_is_minus_infinity"],
    "an index of length 1": ["test_differs_in_counting_a_broadcast_index_in_full"],
    "`exp` and `log`": ["test_softmax_rounds_each_of_the_packages_steps"],
    "arithmetic on 8-bit floats": ["test_differs_in_refusing_arithmetic_on_8_bit_floats"],
    "`scatter_apply`": ["test_apply_power_and_complex_extremes_are_refused"],
    "integer division": [
        "test_complex_extremes_are_refused",
        "test_computations_that_no_op_expresses_are_refused",
    ],
    "casts at each step": ["test_casts_that_would_change_a_value_are_refused"],
    "`longdouble`": ["test_arrays_that_the_core_cannot_update_are_refused"],
    "objects, and strings": ["test_strings_are_moved_only_at_a_fixed_width"],
    "an `out` of another shape": ["test_differs_in_never_resizing_out"],
}
