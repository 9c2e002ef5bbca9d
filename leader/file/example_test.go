package file_test

import (
	"fmt"
	"log"

	"github.com/leadcron/leadcron/leader/file"
)

func ExampleNew() {
	b, err := file.New(file.Config{Dir: "/var/lib/billing", Role: "billing"})
	if err != nil {
		log.Fatal(err)
	}
	defer b.Close()
	fmt.Println(b.Role()) // no file is made until an elector writes
	// Output: billing
}
