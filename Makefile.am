# One non-recursive build. Each folder lists its own files in a local.mk.
ACLOCAL_AMFLAGS = -I m4

PUBLIC_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/transport/include -I$(srcdir)/runtime/include
AM_CPPFLAGS = $(PUBLIC_CPPFLAGS) -I$(srcdir)/tests $(CMOCKA_CFLAGS)
AM_CFLAGS = -std=c11 -pthread $(SANITIZER_FLAGS) $(WARNINGS) -Wstrict-prototypes -Wmissing-prototypes
AM_CXXFLAGS = -std=c++17 -pthread $(SANITIZER_FLAGS) $(WARNINGS)
LIBRARY_CFLAGS = $(AM_CFLAGS) -fvisibility=hidden -fno-plt -fno-semantic-interposition

# By default a program runs from the build tree, without a libtool wrapper. One that is installed
# sets its _LDFLAGS to $(RELOCATABLE).
AM_LDFLAGS = -no-install
RELOCATABLE =
if RUNTIME
LDADD = $(PLAIT_LIBS) -lm
else
LDADD = libplait-transport.la -lm
endif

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
