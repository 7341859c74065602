# The collectives' tests use the reference too.
check_LTLIBRARIES += %D%/libreference.la
%C%_libreference_la_SOURCES = %D%/reference.c %D%/reference.h
%C%_libreference_la_LIBADD = -lm

check_PROGRAMS += %D%/kernels
TESTS += %D%/kernels
%C%_kernels_CPPFLAGS = $(INTERNAL_CPPFLAGS)
%C%_kernels_LDADD = %D%/libreference.la runtime/collective/kernel/libkernel.la $(CMOCKA_LIBS)
