#!/bin/bash
# Automake runs a slow test only by way of a script.
exec "$TEST_BUILD/tests/transport/net/silences"
