#!/usr/bin/env bash
# Runs the whole contract, and the tests that e2e has for every tier, on emulated
# microVMs. RUN narrows both as "go test -run" does.
source "$(dirname "$0")/../lib.sh"

export FUMEHOOD_TEST_TIER=microvm
scripts/test.sh ./internal/driver/microvm ./e2e
