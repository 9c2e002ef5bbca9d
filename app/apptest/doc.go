// Package apptest runs your application as several replicas in fake time, so
// that a test can take its leader away and see what ran.
//
//	func TestNightlyRunsOnce(t *testing.T) {
//		synctest.Test(t, func(t *testing.T) {
//			apptest.SleepUntil(t, "01:59:00")
//			fleet := apptest.Start(t, 3, app.Module, app.JobFunc("nightly", "0 2 * * *", nightly))
//			apptest.SleepUntil(t, "01:59:59")
//			fleet.Leader().Kill()
//			time.Sleep(time.Minute)
//			if runs := fleet.Runs("nightly"); len(runs) != 1 {
//				t.Errorf("want one run, got %v", runs)
//			}
//		})
//	}
//
// Each replica is an fx application with the real election and scheduler. They
// share one backend in memory, whatever the config names. leadcron opens no
// socket, watches no file and handles no signal. It logs to the test's output
// unless the options provide a *slog.Logger. A run that would be a Kubernetes Job is
// recorded, and succeeds at once.
//
// # Time
//
// Use the package inside [testing/synctest.Test], from the test's goroutine. The
// clock starts at midnight UTC on 1 January 2000, and [time.Sleep] moves it. It
// stands still while any goroutine waits for real I/O, so replace your own
// servers and connections with fakes. Replicas renew and poll through each fake
// second, so skip idle hours before [Start].
//
// Every method first lets the replicas finish what they are doing at that
// instant, and those that act also wait for the immediate effects.
package apptest
