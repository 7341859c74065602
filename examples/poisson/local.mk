noinst_PROGRAMS += %D%/poisson
TESTS += %D%/poisson.sh
EXTRA_DIST += %D%/poisson.sh
