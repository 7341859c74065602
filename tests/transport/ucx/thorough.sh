#!/bin/bash
# The UCX module keeps the backend's contract over many rounds, and whatever the user tunes.
. "$TEST_SOURCE/tests/transport/ucx/lib.sh"

# Not `sizes`, for a packet of every size would add up to 34 GB.
check_contract --thorough --checks-keys flood sleep replies offsets remap many-transfers reconnect \
    garbage

# Here no large message is short, and UCX cuts it into fragments.
UCX_TCP_TX_SEG_SIZE=8K UCX_ZCOPY_THRESH=1K UCX_RNDV_THRESH=1K check_contract "${over_tcp[@]}"

# A user who asks for UCX's log gets it from UCX.
UCX_LOG_LEVEL=info expect_success "$TEST_BUILD/tests/transport/backend/check-backend" "$module" sleep
expect_match stdout 'UCX +INFO'
