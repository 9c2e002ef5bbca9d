package rows

import (
	"fmt"
	"maps"

	"github.com/leadcron/leadcron/internal/backend"
	"github.com/leadcron/leadcron/scheduler/internal/jobstate"
	"github.com/leadcron/leadcron/scheduler/internal/store/head"
)

// checksums is what a leader keeps of each held entry's row.
type checksums struct {
	total head.RowSum
	ofRow map[string]uint32
	// damaged names the rows that cannot be decoded.
	damaged map[string]bool
}

func checksumsOf(rows backend.Entries) *checksums {
	c := &checksums{ofRow: make(map[string]uint32, len(rows)), damaged: map[string]bool{}}
	c.commit(rows)
	return c
}

// noteDamaged takes the jobs whose rows cannot be decoded.
func (c *checksums) noteDamaged(jobs []string) {
	for _, job := range jobs {
		c.damaged[job] = true
	}
	c.total.Damaged = len(c.damaged)
}

// compare returns nil if the rows are all that the head says. The sum cannot tell which row
// differs, but one that could be decoded before and now cannot accounts for it.
func (c *checksums) compare(want head.RowSum) *jobstate.Damage {
	switch {
	case c.total.Count != want.Count:
		return head.AllOutdated(fmt.Sprintf("its base has %d rows, and its head says %d", c.total.Count, want.Count))
	case c.total.Sum != want.Sum && c.total.Damaged <= want.Damaged:
		return head.AllOutdated(fmt.Sprintf("one of the %d rows of its base is not as its leader wrote it", want.Count))
	}
	return nil
}

// changesToHeld has nil for each entry that was held, and now rests.
func (c *checksums) changesToHeld(changes *backend.RowChanges) backend.Entries {
	held := maps.Clone(changes.Entries)
	for _, row := range changes.Resting.Rows {
		if _, wasHeld := c.ofRow[row.Name]; wasHeld {
			held[row.Name] = nil
		}
	}
	return held
}

func (c *checksums) totalAfter(changes backend.Entries) head.RowSum {
	total := c.total
	for name, entry := range changes {
		if old, found := c.ofRow[name]; found {
			total.Count--
			total.Sum -= old
		}
		if c.damaged[name] {
			total.Damaged--
		}
		if entry != nil {
			total.Count++
			total.Sum += jobstate.Checksum(name, entry)
		}
	}
	return total
}

// commit takes in changes that were written.
func (c *checksums) commit(changes backend.Entries) {
	c.total = c.totalAfter(changes)
	for name, entry := range changes {
		delete(c.damaged, name)
		if entry == nil {
			delete(c.ofRow, name)
		} else {
			c.ofRow[name] = jobstate.Checksum(name, entry)
		}
	}
}
