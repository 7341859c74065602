if HAVE_UCX
if HAVE_CMOCKA
check_PROGRAMS += %D%/quirks
%C%_quirks_SOURCES = %D%/churn.c %D%/opening.c %D%/peers.c %D%/quirks.c %D%/quirks.h
%C%_quirks_LDADD = $(CMOCKA_LIBS) -ldl
endif
endif

TESTS += %D%/tcp.sh
SLOW_TESTS += %D%/thorough.sh
# The labs run soft-roce.sh, in the guest that they have booted.
EXTRA_DIST += %D%/lib.sh %D%/soft-roce.sh %D%/tcp.sh %D%/thorough.sh
