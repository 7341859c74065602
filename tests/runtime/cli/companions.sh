#!/bin/bash
# `plait bench` finds its program from wherever the command lies, and hands it everything.
. "$TEST_SOURCE/tests/support/lib.sh"

mkdir tree links
cp "$TEST_BUILD/plait" tree
ln -s ../tree/plait links/plait

expect_status 127 links/plait bench latency
expect_match stderr '^plait: plait-bench is neither beside'

cat >tree/plait-bench <<'END'
#!/bin/sh
echo "${0##*/} $PLAIT_COMMAND $# $*"
exit 9
END
chmod +x tree/plait-bench
command=$(realpath tree/plait)
expect_status 9 links/plait bench latency 'two words' mpi --against
expect_equal "$(cat stdout)" "plait-bench $command 4 latency two words mpi --against"

expect_status 127 links/plait bench --against mpi
expect_match stderr "install Open MPI's development files"

cp tree/plait-bench tree/plait-bench-mpi
expect_status 9 links/plait bench barrier --against mpi
expect_equal "$(cat stdout)" "plait-bench-mpi $command 3 barrier --against mpi"
expect_status 9 links/plait bench --against=mpi
expect_equal "$(cat stdout)" "plait-bench-mpi $command 1 --against=mpi"
