#!/bin/bash
# Memory stays flat over thousands of groups, and when senders run ahead.
. "$TEST_SOURCE/tests/runtime/collective/lib.sh"

conform -n 3 -- group_churn running_ahead
conform -n 3 --hosts 2 -- group_churn running_ahead
