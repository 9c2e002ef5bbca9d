// Package sim runs the real Elector, bus and scheduler as a fleet in fake time,
// under faults, and has package check judge what happened. It consists of tests.
//
//	go test ./internal/testkit/sim                        # 100 seeds
//	go test ./internal/testkit/sim -seeds 2000 -v         # -v prints the totals
//	go test ./internal/testkit/sim -soak -v -timeout 4h   # 50,000 seeds, 1,000 terms and 1,000,000 runs
//
// Stories play Kubernetes Jobs and checkpoints, with a fault at every step and under seeded storms:
//
//	go test ./internal/testkit/sim -run 'Stories/checkpoints' -v
//
// A seed fixes the fleet, its jobs and the plan of faults. It does not fix the
// order in which Go runs goroutines, nor the random part of a backoff, so a
// failure prints its whole history, and to see it again may take a few tries:
//
//	go test ./internal/testkit/sim -seeds 2000 -run 'Simulation/^1234$' -count 100 -failfast
package sim
