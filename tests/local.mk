include %D%/transport/local.mk
if RUNTIME
include %D%/runtime/world/local.mk
include %D%/runtime/group/local.mk
include %D%/runtime/mesh/local.mk
include %D%/runtime/kernel/local.mk
include %D%/runtime/collective/local.mk
include %D%/runtime/cli/local.mk
include %D%/bench/local.mk
endif
