EXTRA_DIST += \
	%D%/README.md \
	%D%/hosts.sh \
	%D%/kernel.sh \
	%D%/lib.sh \
	%D%/vm.sh
