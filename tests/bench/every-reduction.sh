#!/bin/bash
# For every type and op, the benchmark expects the very bits that plait gives.
. "$TEST_SOURCE/tests/bench/lib.sh"

for type in {int,uint}{8,16,32,64} float16 bfloat16 float32 float64; do
    for op in sum prod min max avg band bor bxor; do
        [[ $type != *float* || $op != b* ]] || continue
        bench allreduce exscan reduce_scatterv -n 5 --sizes 20000 --type "$type" --op "$op"
        expect_equal "$(column wrong)" '0 0 0'
    done
done

# Ranks on several hosts have no memory in common, and start each sample from a barrier.
expect_success plait run -n 4 --hosts 2 plait bench all --sizes 64,9000 --time 1ms --save saved.json
expect_equal "$(column wrong | tr -d '0 ')" ''
expect_match saved.json '"synchronization": "barrier"'
