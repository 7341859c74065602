#!/bin/bash
# The UCX module keeps the backend's contract at every size, and whatever the user tunes.
. "$TEST_SOURCE/tests/transport/ucx/lib.sh"

check_tcp --thorough

# Here no large message is short, and UCX cuts it into fragments.
UCX_TCP_TX_SEG_SIZE=8K UCX_ZCOPY_THRESH=1K UCX_RNDV_THRESH=1K check_tcp

# A user who asks for UCX's log gets it from UCX.
UCX_LOG_LEVEL=info expect_success "$TEST_BUILD/tests/transport/backend/check-backend" "$module" sleep
expect_match stdout 'UCX +INFO'
