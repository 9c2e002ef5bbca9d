package file

import (
	"fmt"
	"os"
	"testing"

	"go.uber.org/goleak"
)

// children are what the test binary does when a test starts it as a replica.
var children map[string]func(dir string, args []string) error

func TestMain(m *testing.M) {
	if name := os.Getenv("FILE_TEST_CHILD"); name != "" {
		fmt.Println("result:", children[name](os.Args[1], os.Args[2:]))
		return
	}
	goleak.VerifyTestMain(m)
}
