package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"
)

// startControllers starts kube-controller-manager with its default rate limits, and
// waits until it runs its controllers.
func (c *Cluster) startControllers(assets string) error {
	program, err := exec.LookPath(filepath.Join(assets, "kube-controller-manager"))
	if err != nil {
		return errors.Join(ErrNoBinaries, err)
	}
	kubeconfig := filepath.Join(c.dir, "controllers.kubeconfig")
	if err := writeKubeconfig(kubeconfig, c.admin, "default"); err != nil {
		return err
	}
	manager := exec.Command(program, "--kubeconfig", kubeconfig, "--secure-port=0", "--leader-elect=false",
		"--controllers=job,cronjob,ttl-after-finished,garbagecollector,resourcequota,serviceaccount")
	manager.Stdout, manager.Stderr = c.log, c.log
	if err := manager.Start(); err != nil {
		return err
	}
	go func() { _ = manager.Wait() }() // it ends only when the reaper kills it
	if err := os.WriteFile(filepath.Join(c.dir, "controllers.pid"), []byte(strconv.Itoa(manager.Process.Pid)), 0o600); err != nil {
		return errors.Join(err, manager.Process.Kill())
	}

	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	for ctx.Err() == nil {
		account := c.Client.CoreV1().RESTClient().Get().Namespace("default").Resource("serviceaccounts").Name("default")
		if account.Do(ctx).Error() == nil {
			return nil
		}
		time.Sleep(100 * time.Millisecond)
	}
	return fmt.Errorf("the controllers made no ServiceAccount within %v", patience)
}
