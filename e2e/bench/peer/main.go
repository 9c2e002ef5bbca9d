// Peer is what people assemble without leadcron: client-go's elector with the
// timings of its documentation, a leader flag and robfig/cron.
package main

import (
	"context"
	"flag"
	"log"
	"log/slog"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/robfig/cron/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

func main() {
	kubeconfig, identity := flag.String("kubeconfig", "", "a file"), flag.String("identity", "", "this replica's name")
	expression := flag.String("schedule", "", "the job's, with seconds")
	flag.Parse()
	slog.SetDefault(slog.New(slog.NewJSONHandler(os.Stderr, nil)))
	if err := run(*kubeconfig, *identity, *expression); err != nil {
		log.Fatal(err)
	}
}

func run(kubeconfig, identity, expression string) error {
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(&clientcmd.ClientConfigLoadingRules{ExplicitPath: kubeconfig}, nil)
	config, err := loader.ClientConfig()
	if err != nil {
		return err
	}
	namespace, _, err := loader.Namespace()
	if err != nil {
		return err
	}
	config.Timeout = 5 * time.Second // half the renew deadline, as resourcelock.NewFromKubeconfig has it

	var leading atomic.Bool
	jobs := cron.New(cron.WithSeconds())
	if _, err := jobs.AddFunc(expression, func() {
		if leading.Load() {
			slog.Info("ran", "tick", time.Now().Truncate(time.Second))
		}
	}); err != nil {
		return err
	}
	jobs.Start()

	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	leaderelection.RunOrDie(ctx, leaderelection.LeaderElectionConfig{
		Lock: &resourcelock.LeaseLock{
			LeaseMeta: metav1.ObjectMeta{Namespace: namespace, Name: "leaders-bench"}, LockConfig: resourcelock.ResourceLockConfig{Identity: identity},
			Client: kubernetes.NewForConfigOrDie(config).CoordinationV1(),
		},
		LeaseDuration: 15 * time.Second, RenewDeadline: 10 * time.Second, RetryPeriod: 2 * time.Second, ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(context.Context) { leading.Store(true); slog.Info("OnGranted") },
			OnStoppedLeading: func() { leading.Store(false) },
			OnNewLeader:      func(string) { slog.Info("OnNewLeader") },
		},
	})
	return nil
}
