noinst_PROGRAMS += %D%/hello
TESTS += %D%/hello.sh
EXTRA_DIST += %D%/hello.sh
