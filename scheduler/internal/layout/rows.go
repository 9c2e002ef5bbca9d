package layout

import (
	"fmt"
	"hash/crc32"

	"github.com/leadcron/leadcron/internal/backend"
)

// rowSum is what the head says of the rows.
type rowSum struct {
	Count int `json:"count"`
	// Sum adds up the checksums of all rows.
	Sum uint32 `json:"sum"`
}

// rowBase is what a leader knows of the rows.
type rowBase struct {
	sum       rowSum
	checksums map[string]uint32
}

func checksum(name string, entry []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE([]byte(name)), crc32.IEEETable, entry)
}

// checkRows fails unless rows are all that the head says.
func checkRows(rows backend.Entries, want rowSum) (*rowBase, error) {
	b := &rowBase{checksums: make(map[string]uint32, len(rows))}
	b.commit(rows)
	switch {
	case b.sum.Count != want.Count:
		return nil, unreadable(fmt.Errorf("its base has %d rows, and its head says %d", b.sum.Count, want.Count))
	case b.sum != want:
		return nil, unreadable(fmt.Errorf("one of the %d rows of its base is not as its leader wrote it", want.Count))
	}
	return b, nil
}

func (b *rowBase) sumAfter(rows backend.Entries) rowSum {
	sum := b.sum
	for name, entry := range rows {
		if old, found := b.checksums[name]; found {
			sum.Count--
			sum.Sum -= old
		}
		if entry != nil {
			sum.Count++
			sum.Sum += checksum(name, entry)
		}
	}
	return sum
}

// commit takes in rows that were written.
func (b *rowBase) commit(rows backend.Entries) {
	b.sum = b.sumAfter(rows)
	for name, entry := range rows {
		if entry == nil {
			delete(b.checksums, name)
		} else {
			b.checksums[name] = checksum(name, entry)
		}
	}
}
