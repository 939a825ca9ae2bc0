// Package drivertest is the contract of a [driver.Driver], as tests. A tier's
// package calls [Main] from TestMain and [Run] from a test.
//
// The tests start real sandboxes on the host image, as whoever runs them. They
// take Fumehood's programs from the folder that FUMEHOOD_TEST_BIN names, which
// "make test" prepares.
package drivertest

import (
	"slices"
	"testing"

	"github.com/fumehood/fumehood/internal/driver"
	"github.com/fumehood/fumehood/internal/driver/keeper"
)

// NewDriver returns the driver under test. programs is the folder that holds
// Fumehood's own and runsc.
type NewDriver func(keeper *keeper.Client, programs string) driver.Driver

var contract = []struct {
	name  string
	check func(*host)
}{
	{"Features", featuresMatchTheHost},

	{"Exec", commandsRun},
	{"RootByDefault", rootCanBeTheDefaultUser},
	{"Reconnect", jobsOutliveConnections},
	{"Recover", machinesOutliveTheDaemon},
	{"StopAndStart", filesOutliveTheMachine},
	{"Freeze", frozenProcessesGetNoTime},
	{"Writes", theHostCanReadWrites},
	{"ReadOnlyRoot", aReadOnlyRootHolds},

	{"NothingInherited", nothingIsInherited},
	{"Namespaces", namespacesAreItsOwn},
	{"OnlyLoopback", theNetworkIsItsOwn},
	{"MaskedKernel", procAndSysAreMasked},
	{"PowerlessRoot", rootInsideIsPowerless},
	{"PrivateUsr", privateFilesOfUsrStayPrivate},
	{"BlockedCalls", denialsBelongToTheirJob},

	{"NetworkConnections", connectionsAreCaptured},
	{"NetworkQueries", queriesAreAnsweredFromWhereTheyWent},
	{"NetworkRefusals", otherPacketsAreRefused},
	{"NetworkInside", ownTrafficStaysInside},
	{"NetworkRecover", trafficWaitsForTheNextDaemon},
	{"NetworkShortage", aTapOutlastsAShortageOfDescriptors},
	{"NetworkPowerlessRoot", rootCannotUndoTheCapture},
	{"NetworkNone", withNoNetworkAllFailsAtOnce},
	{"NetworkHost", theHostsNetworkCanBeShared},
	{"NetworkLeftovers", aCaptureLeavesNothing},
	{"NetworkOwner", socketsBelongToTheirJob},
	{"Post", postsAreReadableAndNotWrites},
	{"Forward", serversCanBeReached},

	{"ReadOnlyMount", readOnlyMountsAreSoThroughout},
	{"MountOwner", newFilesBelongToTheCaller},
	{"MountPrivileges", mountsGetNoPrivilegedFile},
	{"MountSockets", socketsInMountsAreUnusable},

	{"Bases", basesLieAboveTheImage},
	{"CowMount", aCowMountIsAVolume},
	{"Hidden", hiddenPathsAreCovered},
	{"OpenWrites", writesOpenWithNoMachine},
	{"FrozenFiles", aFrozenSandboxHasAllOnTheHost},

	{"Checkpoint", processesSurviveACheckpoint},
	{"CheckpointClones", clonesRunBesideTheOriginal},
	{"CheckpointStreams", streamsGoOnAfterACheckpoint},
	{"CheckpointFailure", aFailedCheckpointLeavesItRunning},

	{"MemoryLimit", memoryIsLimited},
	{"SoftMemoryLimit", softMemoryIsSet},
	{"PidsLimit", processesAreLimited},
	{"CPULimit", processorTimeIsLimited},
	{"IOWeight", ioWeightIsSet},
	{"DiskLimit", diskIsLimited},

	{"FailedStart", aFailedStartLeavesNothing},
	{"KilledGuest", aKilledGuestLeavesNothing},
	{"KilledKeeper", aKilledKeeperLeavesNothing},
}

// Run checks the contract. Each case has a keeper of its own, and ends by
// checking that nothing of its sandboxes is left. If any are named, only those run.
func Run(t *testing.T, newDriver NewDriver, only ...string) {
	site, found := newSite(t, newDriver), 0
	for _, c := range contract {
		if len(only) == 0 || slices.Contains(only, c.name) {
			found++
			t.Run(c.name, func(t *testing.T) { c.check(newHost(t, site)) })
		}
	}
	if found < len(only) {
		t.Errorf("the contract has only %d of %q", found, only)
	}
}
