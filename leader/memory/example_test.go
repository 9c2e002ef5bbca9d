package memory_test

import (
	"fmt"

	"github.com/leadcron/leadcron/leader/memory"
)

func ExampleNew() {
	shared := memory.New("billing") // give this one value to every elector of the test
	defer shared.Close()
	fmt.Println(shared.Role())
	// Output: billing
}
