package gvisor_test

import (
	"path/filepath"
	"testing"

	"github.com/fumehood/fumehood/internal/driver"
	"github.com/fumehood/fumehood/internal/driver/drivertest"
	"github.com/fumehood/fumehood/internal/driver/gvisor"
	"github.com/fumehood/fumehood/internal/driver/keeper"
)

func TestMain(m *testing.M) { drivertest.Main(m) }

func TestContract(t *testing.T) {
	drivertest.Run(t, func(client *keeper.Client, programs string) driver.Driver {
		return &gvisor.Driver{Keeper: client, Candidates: []string{filepath.Join(programs, "runsc")}}
	})
}
