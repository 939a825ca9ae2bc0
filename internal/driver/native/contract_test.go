package native_test

import (
	"testing"

	"github.com/fumehood/fumehood/internal/driver"
	"github.com/fumehood/fumehood/internal/driver/drivertest"
	"github.com/fumehood/fumehood/internal/driver/keeper"
	"github.com/fumehood/fumehood/internal/driver/native"
)

func TestMain(m *testing.M) { drivertest.Main(m) }

func TestContract(t *testing.T) {
	drivertest.Run(t, func(client *keeper.Client, _ string) driver.Driver { return native.Driver{Keeper: client} })
}
