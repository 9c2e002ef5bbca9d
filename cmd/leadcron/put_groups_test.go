package main

import "testing"

func TestPutTakesTheRoleOfItsTasksGroupFromTheConfig(t *testing.T) {
	s := newService(t)
	s.write(`
leader: {backend: file, role: a, roles: b}
groups: {db: {max-concurrent: 1, role: b}}
tasks: {report: {command: "true", group: db}}
`)
	s.want(2, `^$`, `group is in role "b"`, "put", "one", "--task", "report", "--schedule", "@yearly", "--role", "a")
	s.want(0, `^stored one`, ``, "put", "one", "--task", "report", "--schedule", "@yearly")
	replica := s.build()
	if err := replica.Start(t.Context()); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = replica.Stop(t.Context()) }() // only the put is under test
	s.await(`(?m)^b +one +report`, "list")
}
