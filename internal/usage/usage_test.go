package usage

import (
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/state"
)

func TestAmountsAddUpByTenantAndHour(t *testing.T) {
	db, err := state.Open(filepath.Join(t.TempDir(), "db"))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	ledger, err := Open(db)
	if err != nil {
		t.Fatal(err)
	}
	noon := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	times := func(n float64, tenant string, after time.Duration) api.Usage {
		return api.Usage{Tenant: tenant, Hour: noon.Add(after), Created: int64(n), Seconds: 2 * n, PooledSeconds: 3 * n, CPUSeconds: 4 * n, MemoryGiBSeconds: 5 * n, LimitGiBSeconds: 6 * n}
	}
	reads := func(tenant string, since, until time.Time, want ...api.Usage) {
		t.Helper()
		if got, err := ledger.Read(tenant, since, until); err != nil || !slices.Equal(got, want) {
			t.Errorf("got %+v, %v\nwant %+v", got, err, want)
		}
	}
	ledger.Add(times(1, "a", time.Minute))
	ledger.Add(times(1, "a", 2*time.Minute))
	reads("a", time.Time{}, time.Time{}, times(2, "a", 0))
	ledger.Add(times(1, "a", 59*time.Minute))
	ledger.Add(times(1, "a", time.Hour))
	ledger.Add(times(1, "b", 0))
	reads(api.EveryTenant, noon.Add(time.Minute), noon.Add(time.Hour), times(3, "a", 0), times(1, "b", 0))
	reads("a", noon.Add(time.Hour), time.Time{}, times(1, "a", time.Hour))
}
