package postgres_test

import (
	"fmt"
	"log"

	"github.com/leadcron/leadcron/leader/postgres"
)

func ExampleNew() {
	b, err := postgres.New("postgres://billing@db.example.com/billing?sslmode=verify-full", "billing")
	if err != nil {
		log.Fatal(err)
	}
	defer b.Close()
	fmt.Println(b.Role()) // nothing has connected yet
	// Output: billing
}
