package kube_test

import (
	"os"
	"testing"

	"github.com/leadcron/leadcron/e2e/internal/cluster"
)

func TestMain(m *testing.M) { os.Exit(cluster.Run(m)) }
