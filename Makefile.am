# One non-recursive build. Each folder lists its own files in a local.mk.
ACLOCAL_AMFLAGS = -I m4

PUBLIC_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/transport/include -I$(srcdir)/runtime/include
AM_CPPFLAGS = $(PUBLIC_CPPFLAGS)
AM_CFLAGS = -std=c11 -pthread $(WARNINGS) -Wstrict-prototypes -Wmissing-prototypes
AM_CXXFLAGS = -std=c++17 -pthread $(WARNINGS)
LIBRARY_CFLAGS = $(AM_CFLAGS) -fvisibility=hidden -fno-plt -fno-semantic-interposition

plaitincludedir = $(includedir)/plait
plaitinclude_HEADERS =
lib_LTLIBRARIES =
noinst_LTLIBRARIES =
check_LTLIBRARIES =
bin_PROGRAMS =
pkglibexec_PROGRAMS =
noinst_PROGRAMS =
check_PROGRAMS =
pkgconfig_DATA =
TESTS =
EXTRA_DIST =
CLEANFILES =

include transport/local.mk
if RUNTIME
include runtime/local.mk
include bench/local.mk
endif
include examples/local.mk
include tests/local.mk
