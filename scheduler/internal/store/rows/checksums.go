package rows

import (
	"fmt"
	"hash/crc32"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/scheduler/internal/store/head"
)

// checksums is what a leader keeps of each row.
type checksums struct {
	total head.RowSum
	ofRow map[string]uint32
}

func newChecksums(rows int) *checksums { return &checksums{ofRow: make(map[string]uint32, rows)} }

func checksum(name string, entry []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE([]byte(name)), crc32.IEEETable, entry)
}

// check fails unless rows are all that the head says.
func check(rows backend.Entries, want head.RowSum) (*checksums, error) {
	c := newChecksums(len(rows))
	c.commit(rows)
	switch {
	case c.total.Count != want.Count:
		return nil, head.Unreadable(fmt.Errorf("its base has %d rows, and its head says %d", c.total.Count, want.Count))
	case c.total != want:
		return nil, head.Unreadable(fmt.Errorf("one of the %d rows of its base is not as its leader wrote it", want.Count))
	}
	return c, nil
}

func (c *checksums) totalAfter(changes backend.Entries) head.RowSum {
	total := c.total
	for name, entry := range changes {
		if old, found := c.ofRow[name]; found {
			total.Count--
			total.Sum -= old
		}
		if entry != nil {
			total.Count++
			total.Sum += checksum(name, entry)
		}
	}
	return total
}

// commit takes in changes that were written.
func (c *checksums) commit(changes backend.Entries) {
	c.total = c.totalAfter(changes)
	for name, entry := range changes {
		if entry == nil {
			delete(c.ofRow, name)
		} else {
			c.ofRow[name] = checksum(name, entry)
		}
	}
}
