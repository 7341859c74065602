check_PROGRAMS += %D%/init_with %D%/life
%C%_life_CPPFLAGS = $(AM_CPPFLAGS) $(PMIX_CFLAGS)
%C%_life_LDADD = $(LDADD) $(PMIX_LIBS)

if HAVE_MPI
check_PROGRAMS += %D%/with_mpi
%C%_with_mpi_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CFLAGS)
%C%_with_mpi_LDADD = $(LDADD) $(MPI_LIBS)
endif

WORLD_TESTS = %D%/alone.sh %D%/mpi.sh %D%/plait-run.sh
WORLD_SLOW_TESTS = \
	%D%/many-launches.sh \
	%D%/mpi-orders.sh \
	%D%/mpich.sh \
	%D%/mpirun.sh \
	%D%/slurm.sh

TESTS += %D%/init_with $(WORLD_TESTS)
SLOW_TESTS += $(WORLD_SLOW_TESTS)
EXTRA_DIST += $(WORLD_TESTS) $(WORLD_SLOW_TESTS) %D%/lib.sh %D%/meet.h tests/lab/slurm.sh

check_PROGRAMS += %D%/places
TESTS += %D%/places.sh
EXTRA_DIST += %D%/places.sh
