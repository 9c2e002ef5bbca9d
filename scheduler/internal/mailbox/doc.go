// Package mailbox carries operators' requests to the leader, so that the ledger's
// head has one writer however many requests there are.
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
// If no leader reads the mailbox, or none answers in time, the sender applies all
// waiting letters itself, by compare-and-swap of the head. It reads the head first
// and the mailbox after it, so a letter with no answer has not been applied.
//
// tools/model checks these rules exhaustively.
//
// # Puts and deletes
//
// A service may make thousands of these a second, and their answers would swell the head.
// So where letters are rows, the write that applies one removes its letter, and only a
// refusal is answered. The sender sees the letter gone, and then finds no answer. The
// leader remembers the letter until a watch that began after that write has reported.
package mailbox
