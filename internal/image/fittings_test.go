package image

import (
	"testing"

	"github.com/fumehood/fumehood/internal/store/storetest"
)

func TestImagesShareTheirFittings(t *testing.T) {
	f := newFixture(t, Config{})
	for _, entries := range []string{"a", "etc/, etc/resolv.conf->/run/resolver, proc/"} {
		equal(t, f.add(plainImage(t, entries)).Layers[1:], fittingsID)
	}
	wantAmong(t, storetest.List(t, f.Path(fittingsID)), "dev/", "proc/", "sys/", "etc/hostname=sandbox\n")
}

func TestFittingsLeaveAnUnusualEtcAsItIs(t *testing.T) {
	f := newFixture(t, Config{})
	wantAmong(t, f.files(f.add(plainImage(t, "etc/ 775 0:7"))), "etc/ 775 0:7", "etc/hostname=sandbox\n", "proc/")
	wantAmong(t, f.files(f.add(plainImage(t, "conf/, etc->conf"))), "etc->conf", "conf/hostname=sandbox\n")
}
