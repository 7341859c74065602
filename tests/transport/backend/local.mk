# The checker for any module. It links nothing of plait.
check_PROGRAMS += %D%/check-backend
%C%_check_backend_SOURCES = \
	%D%/checker.h \
	%D%/losses.c \
	%D%/main.c \
	%D%/packets.c \
	%D%/partner.c \
	%D%/side.c \
	%D%/sockets.c \
	%D%/transfers.c
%C%_check_backend_LDADD = -ldl

TESTS += %D%/ofi.sh
SLOW_TESTS += %D%/ofi-providers.sh
EXTRA_DIST += %D%/README.md %D%/lib.sh %D%/ofi.sh %D%/ofi-providers.sh
