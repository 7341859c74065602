# The conformance suite over each network.
QUICK_NETWORK_TESTS = %D%/strict.sh %D%/tcp.sh %D%/ucx.sh
SLOW_NETWORK_TESTS = \
	%D%/whole-cxi.sh \
	%D%/whole-direct.sh \
	%D%/whole-efa.sh \
	%D%/whole-net.sh \
	%D%/whole-rxm.sh \
	%D%/whole-ucx.sh \
	%D%/whole-verbs.sh

if HAVE_CMOCKA
TESTS += $(QUICK_NETWORK_TESTS)
SLOW_TESTS += $(SLOW_NETWORK_TESTS)
endif
if RUNTIME
SLOW_TESTS += %D%/runtime.sh
endif

EXTRA_DIST += %D%/lib.sh %D%/runtime.sh $(QUICK_NETWORK_TESTS) $(SLOW_NETWORK_TESTS)
