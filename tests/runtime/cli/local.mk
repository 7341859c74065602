check_PROGRAMS += %D%/probe
%C%_probe_CPPFLAGS = $(AM_CPPFLAGS) $(PMIX_CFLAGS)
%C%_probe_LDADD = $(PMIX_LIBS)

CLI_TESTS = \
	%D%/companions.sh \
	%D%/endings.sh \
	%D%/info-placement.sh \
	%D%/info.sh \
	%D%/placement.sh \
	%D%/streams.sh \
	%D%/usage.sh \
	%D%/withheld-gpus.sh
TESTS += $(CLI_TESTS)
EXTRA_DIST += $(CLI_TESTS)
