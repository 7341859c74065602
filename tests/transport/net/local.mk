# The layer between the core and a network's module, over a module with faults.
if HAVE_CMOCKA
check_LTLIBRARIES += %D%/faulty.la
%C%_faulty_la_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)
%C%_faulty_la_LDFLAGS = $(MODULE_LINKING) -rpath /nowhere

check_PROGRAMS += %D%/callers %D%/fabrics %D%/silences
TESTS += %D%/callers %D%/fabrics %D%/silences

%C%_callers_SOURCES = %D%/callers.c %D%/clock.c %D%/clock.h %D%/couple.c %D%/couple.h \
	transport/core/address.c transport/net/hardware.c transport/net/ip.c transport/net/siphash.c
%C%_callers_CPPFLAGS = $(INTERNAL_CPPFLAGS) -I$(srcdir)
%C%_callers_LDFLAGS = $(AM_LDFLAGS) -Wl,--wrap=getifaddrs,--wrap=freeifaddrs
%C%_callers_LDADD = $(CONFORMANCE_LIBS)
%C%_fabrics_SOURCES = %D%/fabrics.c %D%/couple.c %D%/couple.h
%C%_fabrics_LDADD = $(CONFORMANCE_LIBS)
%C%_silences_SOURCES = %D%/silences.c %D%/clock.c %D%/clock.h %D%/couple.c %D%/couple.h
%C%_silences_CPPFLAGS = $(INTERNAL_CPPFLAGS) -I$(srcdir)
%C%_silences_LDADD = $(CONFORMANCE_LIBS)
endif
