#!/bin/bash
# Messages, their requests, and the arguments that they refuse.
. "$TEST_SOURCE/tests/support/lib.sh"

on_ranks 3 tests/runtime/group/job misuse messages regions requests
