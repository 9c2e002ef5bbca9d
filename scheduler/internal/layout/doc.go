// Package layout spreads a ledger's entries over its head and its base, and puts
// them together again. The head is the only commit point: an entry has changed
// once a write of the head says so.
//
// # With no base
//
// The head holds every entry, so each write costs as much as all jobs together.
// A small ledger stays that way, unless the backend has rows.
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
// # With rows
//
// The leader writes the head and the changed rows in one transaction. The head has
// the number of rows and a checksum, which show if rows were lost or put back.
//
// tools/model checks these rules exhaustively.
package layout
