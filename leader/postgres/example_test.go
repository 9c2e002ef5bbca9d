package postgres_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/leadcron/leadcron/leader/postgres"
	"github.com/leadcron/leadcron/scheduler"
	"github.com/leadcron/leadcron/scheduler/schedule"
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

// Credentials that expire, such as a cloud provider's tokens, are fetched for
// each connection. In an application, pass options.New to app.Postgres.
func ExampleOptions() {
	options := postgres.Options{
		Schema: "cron",
		Credentials: func(context.Context, string) (user, password string, err error) {
			token, err := os.ReadFile("/run/secrets/database-token")
			return "", strings.TrimSpace(string(token)), err
		},
	}
	b, err := options.New("postgres://billing@db1.example.com,db2.example.com/billing", "billing")
	if err != nil {
		log.Fatal(err)
	}
	defer b.Close()
	fmt.Println(b.Role())
	// Output: billing
}

// The customer and the job that ends the trial are stored together, or not at all.
func ExamplePutTx() {
	signUp := func(ctx context.Context, tx pgx.Tx, customer string) error {
		err := postgres.PutTx(ctx, tx, "billing", scheduler.Spec{
			Name: "trial-" + customer, Task: "end-trial", Schedule: schedule.At(time.Now().AddDate(0, 0, 14)), Payload: customer,
		})
		if err != nil {
			return err
		}
		_, err = tx.Exec(ctx, "INSERT INTO customers (name) VALUES ($1)", customer)
		return err
	}

	// A program calls signUp in pgx.BeginFunc. This example has no database, so it
	// shows only that a wrong spec is refused before the transaction is used.
	err := signUp(context.Background(), nil, "not a name")
	fmt.Println(errors.Is(err, scheduler.ErrBadSpec))
	// Output: true
}
