check_PROGRAMS += %D%/conformance %D%/scenes
%C%_conformance_SOURCES = \
	%D%/algorithms.c \
	%D%/buffer.c \
	%D%/buffer.h \
	%D%/call.c \
	%D%/call.h \
	%D%/choices.c \
	%D%/concurrency.c \
	%D%/loss.c \
	%D%/main.c \
	%D%/mismatch.c \
	%D%/refusals.c \
	%D%/resources.c \
	%D%/results.c \
	%D%/rounding.c \
	%D%/spec.c \
	%D%/spec.h \
	%D%/suite.h \
	%D%/team.c \
	%D%/withdrawal.c
%C%_conformance_LDADD = tests/runtime/kernel/libreference.la $(LDADD)

QUICK_COLLECTIVE_TESTS = \
	%D%/one-host.sh \
	%D%/several-hosts.sh \
	%D%/algorithms.sh \
	%D%/concurrency.sh \
	%D%/errors.sh \
	%D%/loss.sh \
	%D%/scenes.sh \
	%D%/resources.sh
SLOW_COLLECTIVE_TESTS = %D%/thorough.sh %D%/many-ranks.sh %D%/beyond-4-gib.sh

TESTS += $(QUICK_COLLECTIVE_TESTS)
SLOW_TESTS += $(SLOW_COLLECTIVE_TESTS)
EXTRA_DIST += $(QUICK_COLLECTIVE_TESTS) $(SLOW_COLLECTIVE_TESTS) %D%/lib.sh
