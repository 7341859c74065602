if HAVE_HWLOC
if HAVE_CMOCKA
check_PROGRAMS += %D%/plans
TESTS += %D%/plans
%C%_plans_SOURCES = %D%/plans.c %D%/dump.c %D%/dump.h
%C%_plans_CPPFLAGS = $(AM_CPPFLAGS) $(HWLOC_CFLAGS)
%C%_plans_LDADD = libplait-transport.la $(HWLOC_LIBS) $(CMOCKA_LIBS)
endif
endif

EXTRA_DIST += %D%/two-sockets.xml
