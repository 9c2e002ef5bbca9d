// Package leader elects one replica to hold a role.
//
// An [Elector] campaigns for the role's lock on a [Backend] and publishes
// [OnGranted] and [OnRevoked] on a bus. Each grant is one term, a [Context].
// A [Candidate] holds the latest.
//
// It promises that:
//   - a leader that cannot renew stops leading, and its held work is cancelled,
//     before another leadcron replica may lead, if clocks run at about one rate;
//   - a planned handover overlaps nothing: held work ends, then the lock is released;
//   - a role's terms only rise, so a term is a fencing token;
//   - a subscriber sees OnGranted and OnRevoked strictly alternate.
//
// A process can freeze between its last check and its next step. Where that
// matters, pass [Context.Term] to the system that is written to.
package leader
