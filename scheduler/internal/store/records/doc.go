// Package records is the Store of a backend that has only records with compare-and-swap. The entries
// are in the head and in shards, the mailbox is one record, and so is the history. Each
// is paced to its share of the write budget.
//
// # With no base
//
// The head holds every entry, so each write costs as much as all jobs together.
// A small ledger stays that way, and no shard is read or written for it.
//
// # With shards
//
// The head holds the entries that changed lately, and a stamp for each of 16 shards.
// A shard holds all entries whose names hash to it, as they were at its stamp.
//
//	write: entry ──► head        copy: entries ──► shard        a later write: the head
//	                                                            names the new stamp, and
//	                                                            leaves those entries out
//
// A reader takes the head first and the shards after it. An entry in the head wins,
// and so does the null that stands there for a dropped one. Three rules make that safe:
//
//  1. A copy holds only what an acknowledged write has committed.
//  2. The head leaves out an entry only after a copy with it was acknowledged.
//  3. A shard is replaced by compare-and-swap, at a version that was read before the
//     head last showed the copier's term. So a deposed leader's late copy cannot
//     replace a later leader's.
//
// A shard may thus be newer than the head says, but never older.
//
// tools/model checks these rules exhaustively.
//
// A shard that is lost or older all the same, or that has no head, is damage (salvage.go). The
// leader goes on with what it can read, and replaces no shard before the head records the loss.
package records
