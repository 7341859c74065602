pkglib_LTLIBRARIES += plait-ucx.la
plait_ucx_la_SOURCES = \
	%D%/api.h \
	%D%/config.c \
	%D%/device.c \
	%D%/directory.h \
	%D%/lanes.c \
	%D%/log.c \
	%D%/module.c \
	%D%/open.c \
	%D%/open.h \
	%D%/packet.c \
	%D%/peer.c \
	%D%/rail.h \
	%D%/rdma.c \
	%D%/seal.h \
	%D%/stream.c \
	%D%/transfer.c
plait_ucx_la_CPPFLAGS = $(MODULE_INCLUDES) $(UCX_CFLAGS)
plait_ucx_la_CFLAGS = $(LIBRARY_CFLAGS)
plait_ucx_la_LIBADD = $(UCX_LIBS)
# UCX keeps our log handler, and patches the C library with jumps to itself: neither may be unloaded.
plait_ucx_la_LDFLAGS = $(MODULE_LINKING) -Wl,-z,nodelete
