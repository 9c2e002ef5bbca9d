package resident

import (
	"slices"
	"testing"
)

func TestOnlyTheProgramsUnchangedPagesAreUnmapped(t *testing.T) {
	const smaps = `1000-2000 r-xp 0 fe:00 7   /bin/my program
Anonymous: 0 kB
Swap: 0 kB
2000-3000 r--p 0 fe:00 7   /bin/my program
Anonymous: 4 kB
Swap: 0 kB
3000-4000 r--p 0 fe:00 7   /bin/my program
Anonymous: 0 kB
Swap: 4 kB
4000-5000 rw-p 0 fe:00 7   /bin/my program
Anonymous: 0 kB
Swap: 0 kB
5000-6000 r-xp 0 fe:00 8   /lib/libc.so
Anonymous: 0 kB
Swap: 0 kB
`
	if got := unchangedMappings(smaps, "/bin/my program"); !slices.Equal(got, []mapping{{0x1000, 0x2000}}) {
		t.Errorf("got %x", got)
	}
	if err := UnmapProgram(); err != nil {
		t.Error(err)
	}
}
