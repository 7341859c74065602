# The path makes libtool build a shared module, though none is installed.
noinst_LTLIBRARIES += %D%/datagram.la
%C%_datagram_la_CPPFLAGS = $(PUBLIC_CPPFLAGS)
%C%_datagram_la_LDFLAGS = $(MODULE_LINKING) -rpath /nowhere
