// Package mailbox carries requests to the leader, which alone writes the ledger's entries.
//
//	sender: posts a letter ─────────────────────────────► reads the answer in the head
//	leader:    sees it ─► applies it, and writes the ─► removes ─► drops the answer
//	                      answer in the same write      the letter
//
// A request is applied once, because whoever finds its letter also finds its answer:
//
//  1. The letter is removed only after the write with the answer was acknowledged.
//  2. The answer is dropped only after that removal was acknowledged, and a watch that
//     began later has reported. An older watch could still show the letter.
//  3. A leader reads the mailbox before it plans. So a request holds once its sender
//     has seen the answer, even if a failover of the database undoes that write.
//
// # With no answer
//
// Every reader lays the waiting requests over the entries ([Client.Get]), by the function with which
// the leader applies them. So a sender can tell what the answer will be. If the head shows no
// leader, it refuses early, and posts the rest as promised. If a leader does not answer in time,
// it posts a further letter, its verdict, which promises or withdraws each request.
//
// That leader may be frozen, or its watch may lag. So after a verdict, or a request that stops a job:
//
//  4. The sender nudges: it writes the head, and changes no entry. The leader's next write
//     conflicts, and it reads the mailbox. It repeats the write unless a letter rules that out.
//  5. A sender that may not write the head waits for the answer, or until the term that it finds
//     after its post is over: released, followed by one that has written, or not renewed for a lease.
//
// tools/model checks these rules exhaustively.
//
// # Puts and deletes
//
// A service may make thousands of these a second, and their answers would swell the head.
// So where letters are rows, the write that applies one removes its letter, and only a
// refusal is answered. The sender sees the letter gone, and then finds no answer. The
// leader remembers the letter until a watch that began after that write has reported.
// If a caller wants to know what its put does, the sender works that out from a read just before its post.
//
// A bulk load has up to a thousand puts in each letter, which the leader applies in one write. Only a
// leader answers such a letter, so no reader lays it over the entries.
package mailbox
